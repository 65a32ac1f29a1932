"""Tracee's JSON: the flat events of versions up to 0.23, and the `v1beta1` events since."""

from copy import copy
from typing import Any

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs import calls
from backtrail_ingest.logs.calls import Action, Actor, Call, FileRef
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.tracee_calls import HANDLERS, RESULT
from backtrail_ingest.logs.formats.values import (
    Document,
    absolute_path,
    as_bytes,
    as_text,
    checked_time,
    decimal_time,
    dig,
    identifier,
    integer,
    iso_time,
)
from backtrail_ingest.logs.report import Report

_MOST_THREADS = 10_000


class Tracee(Format):
    name = "tracee"
    title = "Tracee"

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._opened: dict[int, FileRef] = {}  # by thread

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if "eventName" in document and "processId" in document:
            name, actor, thread = document["eventName"], _flat_actor(document), document.get("hostThreadId")
            args = _arguments(document.get("args")) | {RESULT: document.get(RESULT, 0)}
            # In a container, hostName is the container's.
            host = (None if actor.container else as_text(document.get("hostName"))) or host
        elif isinstance(process := dig(document, "workload", "process"), dict):
            name, actor = document["name"], _workload_actor(document["workload"])
            args, thread = _arguments(document.get("data")), _unwrapped(dig(process, "thread", "host_tid"))
        else:
            return False
        origin = f"{self.file}:{number}"
        if not actor.pid:
            self.report.skip("Tracee events that name no process", origin)
            return True
        call = Call(Action.SEEN, _time(document["timestamp"]), actor, origin, host, thread=identifier(thread) or 0)
        result = args[RESULT] = integer(args.get(RESULT, 0))
        if name in HANDLERS and (result >= 0 or result == -calls.EINPROGRESS):
            HANDLERS[name](call, args)
            self._join_open(call, name)
        if name.startswith("net_packet") and not call.ends:
            self.report.skip("Tracee packets that give no ports or no direction; trace net_tcp_connect too", origin)
        self.entries.append(call)
        return True

    def _join_open(self, call: Call, name: str) -> None:
        """Joins the LSM hook's event, which has the full path, to the system call's, which has the descriptor."""
        if len(self._opened) > _MOST_THREADS:
            self._opened.clear()
        if call.action is not Action.OPEN or not call.file or not call.file.path:
            return
        if name == "security_file_open":
            self._opened[call.thread] = call.file
            return
        hooked = self._opened.pop(call.thread, None)
        if hooked and (hooked.path or b"").endswith(call.file.path.rpartition(b"/")[2]):
            call.file = copy(hooked)


def _time(value: Any) -> int:
    """Parses a timestamp in any of Tracee's forms. The first versions count seconds since the boot."""
    if isinstance(value, dict):
        return checked_time(int(value.get("seconds", 0)) * SECOND + int(value.get("nanos", 0)))
    if isinstance(value, float) and value < 2**32:
        return decimal_time(f"{value:.6f}")
    return iso_time(value) if isinstance(value, str) and not value.isdigit() else checked_time(int(value))


def _unwrapped(value: Any) -> Any:
    return value.get("value", 0) if isinstance(value, dict) and value.keys() <= {"value"} else value


def _arguments(listed: Any) -> Document:
    """Returns arguments by name. Each has its value under `value`, or under the name of its type."""
    if isinstance(listed, dict):
        return listed
    return {
        arg["name"]: _unwrapped(next((value for key, value in arg.items() if key not in ("name", "type")), None))
        for arg in listed or ()
    }


def _flat_actor(event: Document) -> Actor:
    own, pid = identifier(event["processId"]), identifier(event.get("hostProcessId"))
    return Actor(
        pid or own or 0,
        identifier(event.get("hostParentProcessId" if pid else "parentProcessId")),
        absolute_path(dig(event, "executable", "path")),
        as_bytes(event.get("processName")),
        identifier(event.get("userId")),
        ns_pid=own if pid and own != pid else None,
        container=as_text(event.get("containerId") or dig(event, "container", "id")),
        image=as_text(event.get("containerImage") or dig(event, "container", "image")),
        pod=as_text(event.get("podName") or dig(event, "kubernetes", "podName")),
        pod_namespace=as_text(event.get("podNamespace") or dig(event, "kubernetes", "podNamespace")),
    )


def _workload_actor(workload: Document) -> Actor:
    process = workload["process"]
    parent = (process.get("ancestors") or [{}])[0]
    own, pid = (identifier(_unwrapped(process.get(key))) for key in ("pid", "host_pid"))
    return Actor(
        pid or own or 0,
        identifier(_unwrapped(parent.get("host_pid") or parent.get("pid"))),
        absolute_path(dig(process, "executable", "path")),
        as_bytes(dig(process, "thread", "name")),
        identifier(_unwrapped(dig(process, "real_user", "id"))),
        ns_pid=own if pid and own != pid else None,
        container=as_text(dig(workload, "container", "id")),
        image=as_text(dig(workload, "container", "image", "name")),
        pod=as_text(dig(workload, "k8s", "pod", "name")),
        pod_namespace=as_text(dig(workload, "k8s", "namespace", "name")),
    )
