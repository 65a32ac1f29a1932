"""Decides which true steps a source holds, or a command line in it states, without asking Backtrail's importer.

The collector and the shipped audit rules hold every step. A log of execve holds who started whom and who logged in from
where, and its command lines state pipes, files and peers. Watches add the changes to the files that they watch.
"""

import lzma
import re
from fnmatch import fnmatchcase

import networkx as nx

from backtrail_query.schemas import NodeView
from bench.stories.evidence import Evidence, peer_names, program
from bench.stories.rule_sets import audit_events
from bench.stories.runs import Run, Source
from bench.stories.truth import Step, Trace

_IMPLIED_FILES = {"crontab": "/var/spool/cron/crontabs/*", "useradd": "/etc/passwd"}
_SSH_PORT = 22


class Holdings:
    def __init__(self, run: Run, source: Source, evidence: Evidence) -> None:
        self._evidence = evidence
        self._holds_all = source in (Source.COLLECTOR, Source.FULL)
        self._watched = _watched_changes(run) if source is Source.WATCHES else set()

    def starts(self, trace: Trace) -> set[str]:
        """Returns the roles that the trace's selector names, if the source holds a step of theirs."""
        kind, _, value = trace.select.partition(":")
        near_ends = {_near_end(trace, step) for step in trace.steps if self.holds(step)}
        roles = self._evidence.truth.roles
        return {
            name
            for name in near_ends
            if (roles[name].remote_ip == value if kind == "ip" else fnmatchcase(value, roles[name].path or ""))
            or any(value in (player.paths or []) for player in self._evidence.players(name))
        }

    def steps(self, trace: Trace) -> list[Step]:
        """Returns the held steps that other held steps connect to the trace's start."""
        if self._holds_all:
            return trace.steps
        held = [step for step in trace.steps if self.holds(step)]
        graph = nx.DiGraph([(step.source, step.target) for step in held if not self._is_deletion(step)])
        beyond = nx.ancestors if trace.direction == "backward" else nx.descendants
        starts = (self.starts(trace) or {trace.fallback or ""}) & graph.nodes
        reached = starts.union(*(beyond(graph, start) for start in starts))
        return [step for step in held if _near_end(trace, step) in reached]

    def holds(self, step: Step) -> bool:
        nodes, graph = self._evidence.nodes, self._evidence.graph
        return self._holds_all or any(
            self._holds_link(nodes[source], nodes[target], step) for source, target in self._evidence.links(graph, step)
        )

    def _is_deletion(self, step: Step) -> bool:
        """A deletion comes last, so nothing lies beyond it."""
        return any(program(player) == "rm" for player in self._evidence.players(step.source))

    def _holds_link(self, source: NodeView, target: NodeView, step: Step) -> bool:
        process, other = (source, target) if source.kind == "process" else (target, source)
        if process.kind != "process":
            return any(end and end.port == _SSH_PORT for end in (source.local, source.remote))
        text = self._command_lines(process)
        if other.kind == "process":
            return nx.has_path(self._evidence.lineage, source.id, target.id) or "|" in text
        if other.kind == "socket":
            return "sshd" in step.through or any(_has_word(text, name) for name in peer_names(other))
        return (other is target and (process.pid, other.inode) in self._watched) or any(
            _has_word(text, path.rpartition("/")[2]) or fnmatchcase(path, _IMPLIED_FILES.get(program(process), ""))
            for path in other.paths or []
        )

    def _command_lines(self, process: NodeView) -> str:
        """Returns the process's logged command line, with that of a `sh -c` that started it."""
        if process.preexisting:
            return ""
        nodes, lineage = self._evidence.nodes, self._evidence.lineage
        parents = (nodes[kin].argv or [] for kin in lineage.predecessors(process.id))
        scripts = (argv[2] for argv in parents if argv[1:2] == ["-c"])
        return " ".join([process.exe or "", *(process.argv or []), *scripts])


def _near_end(trace: Trace, step: Step) -> str:
    return step.target if trace.direction == "backward" else step.source


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", text))


def _watched_changes(run: Run) -> set[tuple[int, int]]:
    """Returns the pid and inode of each change that a watch reported."""
    lines = (
        line for path in run.files(Source.WATCHES) for line in lzma.decompress(path.read_bytes()).decode().split("\n")
    )
    watched = (event for event in audit_events(f"{line}\n" for line in lines) if event.is_watched)
    return {(int(event.values("pid")[0]), int(inode)) for event in watched for inode in event.values("inode")}
