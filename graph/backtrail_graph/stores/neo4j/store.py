"""The graph in Neo4j, for a fleet."""

import logging
import os
import random
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import msgspec
from neo4j import GraphDatabase, Query, Session
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

from backtrail_graph.errors import BadInputError, OutOfTimeError, RefusedError, UnreachableError
from backtrail_graph.model.index_keys import Key, Value, digest
from backtrail_graph.model.relays import RelayPack
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Facts, Finding, Gap, Kind, Move, Name, Node, Update
from backtrail_graph.store import Match, Occurrences, Prevalence, Scan, Store, TimeLimit, Window
from backtrail_graph.stores.connections.reading import WithPackedConnections
from backtrail_graph.stores.edge_rows import DEFAULTS, PROPERTIES, edge_of
from backtrail_graph.stores.finding import latest_matches
from backtrail_graph.stores.migrations import pending
from backtrail_graph.stores.neo4j import counters, datasets, write
from backtrail_graph.stores.neo4j.conditions import Wanted, having, passing
from backtrail_graph.stores.neo4j.metadata import Neo4jMetadata
from backtrail_graph.stores.neo4j.packs import Neo4jPackReader
from backtrail_graph.stores.neo4j.retention import Neo4jPruner
from backtrail_graph.stores.neo4j.search import Neo4jSearch
from backtrail_graph.stores.neo4j.summary import Neo4jSummary
from backtrail_graph.stores.neo4j.write import prefix
from backtrail_graph.stores.prevalence import prevalence_of

Record = TypeVar("Record")

_SIDES = {Direction.BACKWARD: ("target", "first"), Direction.FORWARD: ("source", "last")}
_READ_SECONDS = 60
_SHORTEST_READ = 0.5  # seconds; to Neo4j, 0 means no limit
_RETRY_SECONDS = 5
_DEADLOCK_PAUSE = 1
_READ_PAUSES = (0, 0.2, 0.4, 0.8, 1, 1)
_READ_RETRY_SECONDS = 4  # less than a readiness probe waits
_EDGE_PROPERTIES = ", ".join(f"coalesce(e.{name}, $defaults.{name})" for name in PROPERTIES)

# The server sends these when the database behind it is down, starting or changing leader, whatever was asked.
_UNAVAILABLE = (
    "DatabaseUnavailable",
    "DatabaseNotFound",
    "NotALeader",
    "ForbiddenOnReadOnlyDatabase",
    "NoThreadsAvailable",
    "Terminated",
)

# Where a program has set up no logging, Python would print each of the driver's retries before our own error.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class _RefusedLoginError(UnreachableError):
    """Trying again would not help, and would lock the account."""


def _in_window(direction: Direction) -> str:
    near, column = _SIDES[direction]
    return f"""MATCH (source)-[e:FLOW]->(target) USING INDEX e:FLOW({near}, {column})
        WHERE e.{near} = w[0] AND e.{column} >= w[1] AND e.{column} <= w[2]"""


def _window_rows(windows: Sequence[Window]) -> list[list[int]]:
    return [[prefix(window.node), window.low, window.high] for window in windows]


def _run_migration_step(session: Session, statement: str) -> None:
    """Runs a statement beside other processes that run the same one. A deadlock always lets one of them go on."""
    while True:
        try:
            session.run(statement).consume()
        except Neo4jError as error:
            if (error.code or "").endswith("DeadlockDetected"):
                time.sleep(random.uniform(0, _DEADLOCK_PAUSE))
                continue
            # IF NOT EXISTS does not cover a second process that defines the same schema just then.
            if not (error.code or "").endswith("AlreadyExists"):
                raise
        return


class _Graph(Store):
    def __init__(self, url: str) -> None:
        self.metadata = Neo4jMetadata(self._list, self._session)
        self.summary = Neo4jSummary(self._list, self._session)
        try:
            parts = urlsplit(url)
            self._address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
            user = unquote(parts.username or "") or os.environ.get("BACKTRAIL_NEO4J_USER", "neo4j")
            password = unquote(parts.password or "") or os.environ.get("BACKTRAIL_NEO4J_PASSWORD")
            self._database = parts.path.strip("/") or None  # the home database, which Aura does not call neo4j
            self._driver = GraphDatabase.driver(
                self._address,
                auth=(user, password) if password else None,
                connection_timeout=10,
                max_transaction_retry_time=_RETRY_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (ConfigurationError, ValueError) as error:
            raise BadInputError("the Neo4j URL must look like bolt://[USER:PASSWORD@]HOST:7687") from error
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        """Applies the missing migrations, and records each version only once its indexes can be used."""
        version = max(self._read(None, "MATCH (s:Schema) RETURN collect(s.version)", {}), default=0)
        for migration in pending(version, f"the graph at {self._address}"):
            finish = "CALL db.awaitIndexes()", f"MERGE (:Schema {{version: {migration.version}}})"
            with self._session() as session:
                for statement in chain(migration.neo4j, finish):
                    _run_migration_step(session, statement)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with self._driver.session(database=self._database) as session:
                yield session
        except AuthError as error:
            raise _RefusedLoginError(f"Neo4j at {self._address} refused the user or password") from error
        except Neo4jError as error:
            cause = str(error.message).partition("\n")[0]
            if "TransactionTimedOut" in (error.code or ""):
                raise OutOfTimeError(f"the search ran out of time in Neo4j at {self._address}; narrow it") from error
            if (error.code or "").endswith(_UNAVAILABLE):
                raise UnreachableError(f"Neo4j at {self._address} is unavailable: {cause}") from error
            raise RefusedError(f"Neo4j at {self._address} refused the request: {cause}") from error
        except (DriverError, OSError) as error:
            raise UnreachableError(f"cannot reach Neo4j at {self._address}; is it running?") from error

    def _list(self, query: str, **parameters: Any) -> list[Any]:
        """Runs a query that returns one list, which crosses the driver much faster than a record for each item."""
        return self._list_by(None, query, parameters)

    def _list_by(self, deadline: TimeLimit | None, query: str, parameters: dict[str, Any]) -> list[Any]:
        """Reads from the leader, which has every write, and tries again while a connection or the leader is lost."""
        give_up = time.monotonic() + min(_READ_RETRY_SECONDS, deadline.seconds_left if deadline else _READ_SECONDS)
        for pause in _READ_PAUSES:
            try:
                return self._read(deadline, query, parameters)
            except _RefusedLoginError:
                raise
            except UnreachableError:
                if pause and time.monotonic() + pause > give_up:
                    raise
            time.sleep(pause)
        return self._read(deadline, query, parameters)

    def _read(self, deadline: TimeLimit | None, query: str, parameters: dict[str, Any]) -> list[Any]:
        seconds = max(min(deadline.seconds_left, _READ_SECONDS), _SHORTEST_READ) if deadline else _READ_SECONDS
        with self._session() as session:
            result: list[Any] = session.run(Query(query, timeout=seconds), parameters).single(strict=True)[0]
            return result

    def _records(self, kind: type[Record], match: str, **parameters: Any) -> list[Record]:
        bodies = self._list(f"{match} RETURN collect(DISTINCT n.body)", **parameters)
        return [msgspec.json.decode(body, type=kind) for body in bodies]

    def apply(self, updates: Sequence[Update], dataset: str = LIVE) -> int:
        with self._session() as session:
            return session.execute_write(write.apply, self, updates, dataset)

    def delete_dataset(self, dataset: str, until: int = TIME_MAX) -> None:
        with self._session() as session:
            datasets.delete_dataset(session, dataset, until)

    def restore(self, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
        self._rewrite(write.restore, nodes, edges)

    def revise(self, ids: Collection[str], revised: Callable[[Node], Node]) -> None:
        self._rewrite(write.revise, self, ids, revised)

    def _rewrite(self, work: Callable[..., None], *arguments: object) -> None:
        with self._session() as session:
            session.execute_write(work, *arguments)
            for query in counters.RETIME:
                session.run(query).consume()

    def edges(
        self,
        direction: Direction,
        windows: Sequence[Window],
        limit: int,
        *,
        farthest: bool = False,
        ops: Collection[str] | None = None,
    ) -> list[list[Edge]]:
        near, column = _SIDES[direction]
        order = "DESC" if (direction is Direction.BACKWARD) != farthest else "ASC"
        # Sorting by both columns of the index lets it serve the order, so that the limit stops the scan.
        pages = self._list(
            f"""UNWIND $windows AS w CALL (w) {{
                {_in_window(direction)} AND ($ops IS NULL OR e.op IN $ops)
                WITH source, e, target ORDER BY e.{near} {order}, e.{column} {order} LIMIT $limit
                RETURN collect([source.id, target.id, {_EDGE_PROPERTIES}]) AS page
            }} RETURN collect(page)""",
            windows=_window_rows(windows),
            limit=limit,
            ops=None if ops is None else list(ops),
            defaults=DEFAULTS,
        )
        return [list(map(edge_of, page)) for page in pages]

    def caused(self, process: str, causes: Collection[int], limit: int) -> list[Edge]:
        rows = self._list(
            f"""MATCH (source)-[e:FLOW]->(target) USING INDEX e:FLOW(source, cause)
            WHERE e.source = $process AND e.cause IN $causes WITH source, e, target LIMIT $limit
            RETURN collect([source.id, target.id, {_EDGE_PROPERTIES}])""",
            process=prefix(process),
            causes=list(causes),
            limit=limit,
            defaults=DEFAULTS,
        )
        return list(map(edge_of, rows))

    def relays(self, process: str, low: int, high: int, limit: int) -> list[RelayPack]:
        query = """MATCH (n:Relays) WHERE n.process = $process AND n.first >= $low AND n.first <= $high
            WITH n ORDER BY n.process DESC, n.first DESC LIMIT $limit RETURN collect([n.first, n.last, n.packed])"""
        rows = self._list(query, process=process, low=low, high=high, limit=limit)
        return [RelayPack(process, first, last, bytes(packed)) for first, last, packed in rows]

    def degrees(self, direction: Direction, windows: Sequence[Window], cap: int) -> list[int]:
        return self._list(
            f"""UNWIND $windows AS w CALL (w) {{ {_in_window(direction)} WITH e LIMIT $cap RETURN count(*) AS degree }}
            RETURN collect(degree)""",
            windows=_window_rows(windows),
            cap=cap,
        )

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        rows = self._list(
            """UNWIND $ids AS id MATCH (n:Node {id: id})
            RETURN collect([properties(n), [(n)-[:NAMED]->(m) | [m.raw, m.namespace, m.since, m.seen, m.gone]]])""",
            ids=list(ids),
        )
        return {
            row["id"]: Node(
                row["id"],
                Kind(row["kind"]),
                row["host"],
                row["boot"],
                row["first_seen"],
                row["last_seen"],
                msgspec.convert(row, Facts),
                [Name(bytes(raw), *rest) for raw, *rest in names],
            )
            for row, names in rows
        }

    def lookup(
        self,
        key: Key,
        values: Collection[Value],
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        return self._matches(having(key, values), limit, hosts, born_by, after, deadline)

    def scan(
        self,
        scan: Scan,
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        return self._matches(passing(scan), limit, hosts, born_by, after, deadline)

    def _matches(
        self,
        wanted: Wanted,
        limit: int,
        hosts: Collection[str] | None,
        born_by: int,
        after: Match | None,
        deadline: TimeLimit | None,
    ) -> list[Match]:
        position = after or Match(TIME_MAX, "")
        search = Neo4jSearch(partial(self._list_by, deadline), wanted, hosts, born_by, position)
        return latest_matches(search, limit, position.last_seen, deadline)

    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        rows = self._list(
            f"""UNWIND $digests AS digest CALL (digest) {{
                MATCH (n:Node {{by_{key}: digest}}) WITH n LIMIT $cap
                RETURN count(n) AS nodes, coalesce(min(n.first_seen), {TIME_MAX}) AS earliest
            }} RETURN collect([nodes, earliest])""",
            digests=[digest(value) for value in values],
            cap=cap,
        )
        return [Occurrences(*row) for row in rows]

    def prevalence(
        self, key: Key, values: Collection[Value], deadline: TimeLimit | None = None, most: int = TIME_MAX
    ) -> list[Prevalence]:
        def from_nodes(limit: int) -> list[Prevalence]:
            wanted = having(key, values)
            query = f"""{wanted.source} LIMIT $most
                WITH n.host AS host, count(*) AS nodes, min(n.first_seen) AS first, max(n.last_seen) AS last
                RETURN collect([host, nodes, first, last])"""
            return [Prevalence(*row) for row in self._list_by(deadline, query, wanted.parameters | {"most": limit})]

        def from_counters() -> list[Prevalence]:
            return [Prevalence(*row) for row in self._list(counters.READ, **counters.prefixes_of(key, values))]

        return prevalence_of(key, most, from_nodes, from_counters)

    def moves(self, paths: Collection[bytes]) -> list[Move]:
        match = "MATCH (n:Move) WHERE n.old IN $digests OR n.new IN $digests"
        return self._records(Move, match, digests=[digest(path) for path in paths])

    def runs(self, hosts: Collection[str] | None = None) -> list[Run]:
        if hosts is None:
            return self._records(Run, "MATCH (n:Run)")
        return self._records(Run, "MATCH (n:Run) WHERE n.host IN $hosts", hosts=list(hosts))

    def gaps(self, hosts: Collection[str], first: int, last: int) -> list[Gap]:
        match = "MATCH (n:Gap) WHERE n.host IN $hosts AND n.last >= $first AND n.first <= $last"
        return self._records(Gap, match, hosts=list(hosts), first=first, last=last)

    def findings(self, noted_since: int) -> list[tuple[int, Finding]]:
        rows = self._list(
            "MATCH (n:Finding) WHERE n.noted >= $since WITH n ORDER BY n.noted RETURN collect([n.noted, n.body])",
            since=noted_since,
        )
        return [(noted, msgspec.json.decode(body, type=Finding)) for noted, body in rows]

    def pruner(self) -> Neo4jPruner:
        return Neo4jPruner(self._session)

    def close(self) -> None:
        self._driver.close()


class Neo4jStore(WithPackedConnections, _Graph):
    """A graph in Neo4j. Credentials come from the URL, or from BACKTRAIL_NEO4J_USER and BACKTRAIL_NEO4J_PASSWORD."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.packs = Neo4jPackReader(self._list_by)
