"""The first version of the Neo4j constraints and indexes. Later changes are in `stores/migrations.py`.

Neo4j chains a node's relationships by type and direction, not by time, so a time filter on a hub would walk them all.
Each FLOW therefore repeats a prefix of its two node ids, and composite indexes on (target, first) and (source, last)
serve both tracking and the upsert.
"""

_KEYS = ("sha256", "exe", "command", "pid", "parent", "session", "container")
_SOCKET_KEYS = ("ip", "peer", "dns", "community", "nat_community")
_LABELS = ("Run", "Move", "Gap", "Finding", "Frame", "Measurement")

FIRST_VERSION = (
    "CREATE CONSTRAINT node_id IF NOT EXISTS FOR (n:Node) REQUIRE n.id IS UNIQUE",
    *(f"CREATE CONSTRAINT key_of_{it} IF NOT EXISTS FOR (n:{it}) REQUIRE n.key IS UNIQUE" for it in _LABELS),
    *(f"CREATE INDEX by_{key} IF NOT EXISTS FOR (n:Node) ON (n.by_{key})" for key in _KEYS + _SOCKET_KEYS),
    "CREATE INDEX by_path IF NOT EXISTS FOR (n:Name) ON (n.by_path)",
    "CREATE INDEX by_target IF NOT EXISTS FOR ()-[e:FLOW]-() ON (e.target, e.first)",
    "CREATE INDEX by_source IF NOT EXISTS FOR ()-[e:FLOW]-() ON (e.source, e.last)",
    "CREATE INDEX runs_by_host IF NOT EXISTS FOR (n:Run) ON (n.host)",
    "CREATE INDEX moves_by_old IF NOT EXISTS FOR (n:Move) ON (n.old)",
    "CREATE INDEX moves_by_new IF NOT EXISTS FOR (n:Move) ON (n.new)",
    "CREATE INDEX gaps_by_host IF NOT EXISTS FOR (n:Gap) ON (n.host, n.last)",
    "CREATE INDEX findings_by_noted IF NOT EXISTS FOR (n:Finding) ON (n.noted)",
    "CREATE CONSTRAINT one_entry IF NOT EXISTS FOR (n:Entry) REQUIRE (n.key, n.shelf) IS UNIQUE",
    *(f"CREATE INDEX entries_by_{it} IF NOT EXISTS FOR (n:Entry) ON (n.{it})" for it in ("key", "shelf")),
    "CREATE INDEX frames_by_origin IF NOT EXISTS FOR (n:Frame) ON (n.origin)",
    "CREATE INDEX frames_by_time IF NOT EXISTS FOR (n:Frame) ON (n.host, n.last)",
    *(f"CREATE INDEX measured_{it} IF NOT EXISTS FOR (n:Measurement) ON (n.{it})" for it in ("node", "digest")),
)
