"""The public JSON of nodes and traces, shared by REST and `--json`.

Times are RFC 3339 strings with nanoseconds. A field without a value is left out, except an edge's `last`.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field


def absent(description: str | None = None) -> Any:
    """A field that is left out of the JSON while it has no value."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Endpoint(BaseModel):
    ip: str
    port: int | None = absent()


class NodeView(BaseModel):
    id: str
    kind: str = Field(description="process, file, socket, pipe, memory, or group for a fold")
    host: str = Field(description="The host's name")
    host_id: str
    name: str
    first_seen: str | None = absent()
    last_seen: str | None = absent()
    placeholder: bool | None = absent("Its description has not arrived")
    truncated: bool | None = absent("A path or the arguments were cut")
    security_label: str | None = absent("The SELinux context of a process or a file")

    pid: int | None = absent()
    ppid: int | None = absent()
    ns_pid: int | None = absent()
    exe: str | None = absent()
    exe_base64: str | None = absent()
    argv: list[str] | None = absent()
    argv_base64: list[str] | None = absent()
    cwd: str | None = absent()
    cwd_base64: str | None = absent()
    uid: int | None = absent()
    euid: int | None = absent()
    gid: int | None = absent()
    egid: int | None = absent()
    user: str | None = absent()
    login_uid: int | None = absent()
    session: int | None = absent()
    started: str | None = absent()
    ended: str | None = absent()
    exit_code: int | None = absent()
    exit_signal: int | None = absent()
    preexisting: bool | None = absent()
    cgroup: str | None = absent()
    container: str | None = absent()
    image: str | None = absent()
    pod: str | None = absent()
    pod_namespace: str | None = absent()
    pod_labels: list[str] | None = absent("Each is NAME=VALUE")

    path: str | None = absent("The newest name")
    path_base64: str | None = absent()
    paths: list[str] | None = absent("Every name, oldest first")
    deleted: bool | None = absent()
    mode: int | None = absent()
    inode: int | None = absent()
    owner: int | None = absent()
    sha256: str | None = absent()
    measured: str | None = absent("How its hashing went: clean, open_for_writing, too_large or failed")
    code: Literal["known", "unknown", "changed", "bad"] | None = absent("What the hash sets say of its worst version")
    code_reason: str | None = absent()

    protocol: str | None = absent()
    role: str | None = absent()
    local: Endpoint | None = absent()
    remote: Endpoint | None = absent()
    nat_local: Endpoint | None = absent()
    nat_remote: Endpoint | None = absent()
    dns: str | None = absent()
    community_id: str | None = absent()
    account: str | None = absent("The account that a sign-in asked for")
    auth_method: str | None = absent()
    auth_key: str | None = absent("The type and fingerprint of the public key that signed in")
    request: str | None = absent("The method and target of a web request")
    http_status: int | None = absent()
    user_agent: str | None = absent()
    forwarded_for: list[str] | None = absent("The addresses that the request claimed to come from, unverified")
    bytes_sent: int | None = absent()
    bytes_received: int | None = absent()
    basis: str | None = absent("How facts from another log were joined to this node")
    blind_spot: bool | None = absent("The other end of this socket is not monitored")

    score: float | None = absent("Relevance to the start, from 0 to 1; absent with all=true")
    why: str | None = absent("Why it is in the view; absent with all=true")
    hidden: int | None = absent("How many of its neighbours the view neither shows nor folds")
    count: int | None = absent("How many nodes a group holds")
    partial: bool | None = absent("The group holds more than were counted")
    period_seconds: float | None = absent("The usual time between a group's runs, if they are regular")
    member_kind: str | None = absent("The kind of a group's members")


class EdgeView(BaseModel):
    source: str
    target: str
    op: str
    first: str
    last: str | None = Field(description="Null while the flow lasts")
    count: int = Field(description="A lower bound, since repeats are dropped")
    thread: int | None = absent()
    inferred: bool | None = absent("Deduced, not seen")
    from_command: bool | None = absent("Deduced from a command line")
    attempted: bool | None = absent("Nothing confirms that it succeeded")
    interval: bool | None = absent("It stands for routine flows at any times within its span, so a path may be false")
    likely: bool | None = absent("The best of several possible causes")
    then_exec: bool | None = absent("This `fork` also stands for the exec that followed it")
    detail: str | None = absent("A mode, a signal, the basis of a join, or a rule and what was tried")
    origin: str | None = absent("The batch or log record that reported it")


class EntryPointView(BaseModel):
    node: str
    name: str
    score: float
    reason: str


class ImpactView(BaseModel):
    node: str = Field(description="It need not be in the view: a secret flows into the story, not out of it")
    name: str
    host: str
    actor: str | None = absent("The process that did it")
    category: str = Field(
        description="secret_read, privilege_gained, persistence, damaged, data_sent, downloaded, code_run, "
        "file_left, process_alive or shared_state"
    )
    count: int | None = absent("The item stands for this many, of which `node` is one; all=true lists each")
    technique: str | None = absent("The ATT&CK technique of the place in which a file lies")
    inferred: bool | None = absent("Deduced, not seen")
    attempted: bool | None = absent("A command line states it, and nothing confirms it")
    reason: str


class OmittedView(BaseModel):
    reason: str
    count: int
    message: str
    host: str | None = absent()
    first: str | None = absent()
    last: str | None = absent()
    source: str | None = absent("The kind of log of which it holds")
    minor: bool | None = absent("It is unlikely to change this answer")


class SealView(BaseModel):
    host: str
    status: Literal["verified", "unsealed", "failed"]
    message: str
    key: str | None = absent("The host's key, which `backtrail verify --key` takes")


class NodeList(BaseModel):
    nodes: list[NodeView]
    partial: bool | None = absent("The search ran out of time, so there may be more")
    next_cursor: str | None = absent()


class ClockOffsetView(BaseModel):
    host: str
    host_id: str
    ahead_seconds: float = Field(description="Take this from the host's times to get those of the trace's first host")
    connections: int = Field(description="How many joined connections the estimate rests on")
    message: str


class TraceView(BaseModel):
    start: str
    starts: list[str] = Field(default=[], description="Every node from which the trace starts; some may be in groups")
    direction: str
    at: str | None = absent()
    other_matches: int = Field(description="How many nodes the selector matched besides the starts")
    nodes: list[NodeView]
    edges: list[EdgeView]
    entry_points: list[EntryPointView] = Field(description="Those in the view, best first")
    further_entry_points: list[EntryPointView] = Field(
        default=[], description="Raise `entries` to bring these into the view"
    )
    impact: list[ImpactView]
    omitted: list[OmittedView]
    evidence: list[SealView] = Field(default=[], description="For each host, whether what it reported was sealed")
    clock_offsets: list[ClockOffsetView] = Field(
        default=[], description="The hosts whose clocks seem to differ; all times are as each host recorded them"
    )
    restorable: bool | None = absent("It reaches the end of retention, and there is an archive in which it may go on")

    def offer_restore(self) -> None:
        self.restorable = any(omission.reason == "retention" for omission in self.omitted) or None


class Subgraph(BaseModel):
    nodes: list[NodeView]
    edges: list[EdgeView]
    omitted: list[OmittedView] = []
    next_cursor: str | None = absent()


class HopCount(BaseModel):
    op: str
    kind: str
    count: int


class HopCounts(BaseModel):
    node: NodeView
    counts: list[HopCount]
    partial: bool = Field(description="Only the nearest 5,000 edges were counted")


class Occurrence(BaseModel):
    host: str
    host_id: str
    count: int
    first: str
    last: str


class PrevalenceView(BaseModel):
    hosts: list[Occurrence]
    known_hosts: int = Field(description="How many hosts the graph has in all")


class AttestationView(BaseModel):
    status: Literal["trusted", "untrusted", "unattested"]
    detail: str | None = absent("For an untrusted host, the offending entry")
    at: str | None = absent()


class HostRules(BaseModel):
    version: str
    level: str = Field(description="vital, standard or full, after the CPU budget")
    enforce: bool
    source: str = Field(description="file, or published")
    refused: str | None = absent("Why the host did not take the latest document")


class HostView(BaseModel):
    id: str
    name: str
    site: str
    source: str
    version: str
    kernel: str
    first_seen: str
    last_seen: str
    live: bool = Field(description="Its batches arrive through Kafka")
    lag_seconds: float | None = absent("How long its newest batch took to reach the graph")
    lost_events: int
    missing_batches: int
    gaps: list[OmittedView] = Field(default=[], description="Every known hole in its record, one entry for each cause")
    blind_spots: list[str] = Field(default=[], description="What its newest collector or log cannot show")
    seal_key: str | None = absent("The key under which its newest batches were sealed")
    attestation: AttestationView
    rules: HostRules | None = absent("Absent while the host has no rules and records everything")
    groups: list[str] | None = absent("Absent unless the host listens to the control topic")


class HostList(BaseModel):
    hosts: list[HostView]
