"""The operations that an edge can stand for: which end acts, what class it belongs to, and how to say it.

The UI reads a copy of the table. Regenerate it with
`python -m backtrail_graph.model.operations > web/src/api/operations.json`.
"""

import json
from enum import StrEnum
from typing import NamedTuple


class Actor(StrEnum):
    """The end of an edge that performs the operation. The edge itself points the way that information flows."""

    SOURCE = "source"
    TARGET = "target"
    PROCESS = "process"  # whichever end is a process


class OperationClass(StrEnum):
    LINEAGE = "lineage"  # starts a process image
    DATA = "data"  # moves bytes
    CONNECTION = "connection"  # opens a connection
    NAMING = "naming"  # gives a file a name
    METADATA = "metadata"  # changes a file, and adds nothing to its contents
    CONTROL = "control"  # acts on another process
    STATE = "state"  # changes the process itself or the kernel; the edge is a loop
    DECISION = "decision"  # a rule matched an attempt, or the kernel refused it; the edge carries nothing


class Operation(NamedTuple):
    actor: Actor
    category: OperationClass
    active: str  # as in "curl wrote run.sh"
    passive: str  # as in "run.sh, written by curl"


SPAWN = "spawn"
"""The name for a fork and the exec after it, where a view draws the two as one edge. No stored edge has this `op`."""

OPERATIONS = {
    "fork": Operation(Actor.SOURCE, OperationClass.LINEAGE, "forked", "forked by"),
    "exec": Operation(Actor.SOURCE, OperationClass.LINEAGE, "executed", "started from"),
    SPAWN: Operation(Actor.SOURCE, OperationClass.LINEAGE, "started", "started by"),
    "load": Operation(Actor.TARGET, OperationClass.DATA, "loaded", "loaded by"),
    "read": Operation(Actor.TARGET, OperationClass.DATA, "read", "read by"),
    "write": Operation(Actor.SOURCE, OperationClass.DATA, "wrote", "written by"),
    "map": Operation(Actor.PROCESS, OperationClass.DATA, "mapped", "mapped by"),
    "send": Operation(Actor.SOURCE, OperationClass.DATA, "sent to", "sent by"),
    "receive": Operation(Actor.TARGET, OperationClass.DATA, "received from", "received by"),
    "transfer": Operation(Actor.SOURCE, OperationClass.DATA, "carried data to", "carried data from"),
    "copy_up": Operation(Actor.SOURCE, OperationClass.DATA, "was copied up to", "copied up from"),
    "connect": Operation(Actor.SOURCE, OperationClass.CONNECTION, "connected to", "opened by"),
    "accept": Operation(Actor.TARGET, OperationClass.CONNECTION, "accepted", "accepted by"),
    "login": Operation(Actor.SOURCE, OperationClass.CONNECTION, "signed in to", "signed in from"),
    "login_failed": Operation(
        Actor.SOURCE, OperationClass.CONNECTION, "failed to sign in to", "refused a sign-in from"
    ),
    "create": Operation(Actor.SOURCE, OperationClass.NAMING, "created", "created by"),
    "rename": Operation(Actor.SOURCE, OperationClass.NAMING, "renamed", "renamed by"),
    "link": Operation(Actor.SOURCE, OperationClass.NAMING, "linked", "linked by"),
    "unlink": Operation(Actor.SOURCE, OperationClass.METADATA, "deleted", "deleted by"),
    "truncate": Operation(Actor.SOURCE, OperationClass.METADATA, "truncated", "truncated by"),
    "chmod": Operation(Actor.SOURCE, OperationClass.METADATA, "changed the mode of", "mode changed by"),
    "chown": Operation(Actor.SOURCE, OperationClass.METADATA, "changed the owner of", "owner changed by"),
    "setxattr": Operation(Actor.SOURCE, OperationClass.METADATA, "set an attribute of", "attribute set by"),
    "mount": Operation(Actor.SOURCE, OperationClass.METADATA, "mounted", "mounted by"),
    "signal": Operation(Actor.SOURCE, OperationClass.CONTROL, "signalled", "signalled by"),
    "ptrace": Operation(Actor.SOURCE, OperationClass.CONTROL, "traced", "traced by"),
    "setuid": Operation(Actor.SOURCE, OperationClass.STATE, "changed user", "changed user"),
    "capabilities": Operation(Actor.SOURCE, OperationClass.STATE, "changed capabilities", "changed capabilities"),
    "namespace": Operation(Actor.SOURCE, OperationClass.STATE, "changed namespace", "changed namespace"),
    "module": Operation(Actor.SOURCE, OperationClass.STATE, "loaded a kernel module", "loaded a kernel module"),
    "bpf": Operation(Actor.SOURCE, OperationClass.STATE, "loaded a BPF program", "loaded a BPF program"),
    "clock": Operation(Actor.SOURCE, OperationClass.STATE, "set the clock", "set the clock"),
    "level": Operation(Actor.SOURCE, OperationClass.STATE, "was recorded in full", "was recorded in full"),
    "refused": Operation(Actor.SOURCE, OperationClass.DECISION, "was refused access to", "tried by"),
    "denied": Operation(Actor.SOURCE, OperationClass.DECISION, "was denied access to", "tried by"),
    "would_deny": Operation(Actor.SOURCE, OperationClass.DECISION, "would be denied access to", "tried by"),
    "alert": Operation(Actor.SOURCE, OperationClass.DECISION, "raised an alert on", "tried by"),
    "escalated": Operation(Actor.SOURCE, OperationClass.DECISION, "was escalated over", "tried by"),
    "recorded": Operation(Actor.SOURCE, OperationClass.DECISION, "matched a rule on", "tried by"),
}


def _stored_in(category: OperationClass) -> frozenset[str]:
    return frozenset(op for op, operation in OPERATIONS.items() if operation.category is category and op != SPAWN)


LINEAGE = _stored_in(OperationClass.LINEAGE)
NAMING = _stored_in(OperationClass.NAMING)
METADATA = _stored_in(OperationClass.METADATA)
DECISIONS = _stored_in(OperationClass.DECISION)
ATTEMPTS = DECISIONS | {"login_failed"}
SIGN_INS = frozenset({"login", "login_failed"})


def operation_of(op: str, *, then_exec: bool | None = None) -> Operation:
    """Return the table's row for an edge. An `op` from a newer writer is described by its own name."""
    unknown = Operation(Actor.SOURCE, OperationClass.DATA, op, f"{op} by")
    return OPERATIONS.get(SPAWN if then_exec else op, unknown)


def target_acts(operation: Operation, source_kind: str) -> bool:
    """Return whether the edge's target performs the operation, as a reader does."""
    return operation.actor is Actor.TARGET or (operation.actor is Actor.PROCESS and source_kind != "process")


def table_as_json() -> str:
    """Return the table in the form that the UI reads."""
    return json.dumps({op: operation._asdict() for op, operation in OPERATIONS.items()}, indent=2)


if __name__ == "__main__":
    print(table_as_json())
