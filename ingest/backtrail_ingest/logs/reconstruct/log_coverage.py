"""Learns which calls a log records, from the calls so far and those just ahead."""

import ipaddress
from collections.abc import Iterator

from backtrail_graph.model.blind_spots import NO_ACCEPTS, NO_FILES, NO_NETWORK, NO_PROGRAM_STARTS, SOME_FILES
from backtrail_ingest.logs.calls import Action, Actor, Call
from backtrail_ingest.logs.commands.intent import Use
from backtrail_ingest.logs.reconstruct.path_coverage import PathCoverage

_NETWORK = (Action.CONNECT, Action.ACCEPT, Action.SEND, Action.RECEIVE)
_MAX_LOCAL_IPS = 10_000
_MAX_ADDRESSES = 64
_CALLS = {Use.RENAME: Action.RENAME, Use.LINK: Action.LINK, Use.UNLINK: Action.UNLINK, Use.CREATE: Action.CREATE}
_CALLS |= dict.fromkeys((Use.CHMOD, Use.CHOWN, Use.SETXATTR), Action.CHANGE)
_FILES = (Action.OPEN, Action.READ, Action.WRITE)


class LogCoverage:
    """The kinds of call that a log has been seen to record."""

    def __init__(self, addresses: tuple[str, ...] = ()) -> None:
        self._best: set[Action] = set()
        self._addresses = list(addresses)
        self._local_ips = set(addresses)
        self.forks_ahead: dict[int | None, Call] = {}  # by child
        self.evicted = False
        self.start_over()

    def start_over(self) -> None:
        """Forgets what the log records, since other rules may hold from here on."""
        # Rules often watch only those who have logged in, so each login is judged apart.
        self._seen: set[tuple[Action, int | None]] = set()
        self._actions: set[Action] = set()
        self.unknown_descriptors = False
        self.paths = PathCoverage()

    def note(self, calls: list[Call]) -> None:
        for action, login, redundant in {(c.action, c.actor.login_uid, c.redundant) for c in calls if not c.incidental}:
            self._seen.add((action, login))
            self._actions.add(action)
            if not redundant:
                self._best.add(action)
        self.paths.note(calls)
        fork = Action.FORK
        self.forks_ahead.update((call.target, call) for call in calls if call.action is fork and not call.redundant)
        if len(self._local_ips) < _MAX_LOCAL_IPS:
            for call in [call for call in calls if call.ends and not call.ends.side_unknown and not call.failed]:
                self._note_own_address(call)

    def _note_own_address(self, call: Call) -> None:
        own = call.ends and (call.ends.remote if call.action is Action.BIND else call.ends.local)
        if own and own.ip not in self._local_ips:
            self._local_ips.add(own.ip)
            parsed = ipaddress.ip_address(own.ip)
            # Container networks repeat the same addresses on every host.
            is_shared = call.actor.container or parsed.is_loopback or parsed.is_unspecified or parsed.is_multicast
            if not is_shared and not parsed.is_link_local and len(self._addresses) < _MAX_ADDRESSES:
                self._addresses.append(own.ip)

    def logs(self, action: Action, actor: Actor) -> bool:
        """Returns whether the log records this action for the actor's login."""
        return (action, actor.login_uid) in self._seen

    def would_show(self, use: Use, path: bytes, actor: Actor) -> bool:
        """Returns whether this use of this path by this actor would have left a record."""
        logs_all = self.paths.logs_every_open(actor) and (use not in _CALLS or self.logs(_CALLS[use], actor))
        return logs_all or self.paths.is_watched(use, path, actor)

    def has_better(self, action: Action) -> bool:
        """Returns whether the log has records of this action that are not marked redundant."""
        return action in self._best

    def is_local(self, ip: str) -> bool:
        return ip in self._local_ips

    def addresses(self) -> tuple[str, ...]:
        """Returns the host's own addresses: those that were given, and those that its sockets had."""
        return tuple(self._addresses)

    def blind_spots(self) -> Iterator[str]:
        """Yields a sentence for each kind of activity that the log cannot show."""
        seen = self._actions
        if Action.EXEC not in seen:
            yield NO_PROGRAM_STARTS
        if Action.FORK not in seen:
            yield "no forks were logged, so a process that left no record hides the link to its children"
        if seen.isdisjoint(_FILES):
            yield NO_FILES
        elif Action.READ not in seen and Action.WRITE not in seen and not self.paths.has_every_open:
            yield f"{SOME_FILES}, so the use of others shows only in command lines"
        elif Action.READ not in seen or Action.WRITE not in seen:
            missing = " or ".join(f"{a.name.lower()}s" for a in (Action.READ, Action.WRITE) if a not in seen)
            yield f"no {missing} were logged; those shown are inferred from how files were opened"
        if seen.isdisjoint(_NETWORK):
            yield NO_NETWORK
        elif Action.ACCEPT not in seen:
            yield NO_ACCEPTS
        if Action.PIPE not in seen:
            yield "no pipes were logged, so flows within a shell pipeline may be missing"
        if self.unknown_descriptors:
            yield "some reads and writes used descriptors whose opening was not logged"
        if self.evicted:
            yield "there were too many live objects to remember, so some long-idle ones appear as two nodes"
