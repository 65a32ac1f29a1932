"""Learns for which paths and programs a log has records. Most audit rules watch a few files, and not all."""

from collections.abc import Iterator

from backtrail_ingest.logs import calls as flags
from backtrail_ingest.logs.calls import AT_FDCWD, Action, Actor, Call, FileRef
from backtrail_ingest.logs.commands.intent import Use
from backtrail_ingest.logs.commands.programs import runs_others

_C_LIBRARY = (b"libc.so", b"libc-", b"ld-musl")
_USES = {Action.READ: Use.READ, Action.LOAD: Use.READ, Action.WRITE: Use.WRITE, Action.CREATE: Use.WRITE}
_USES |= {Action.UNLINK: Use.UNLINK, Action.RENAME: Use.RENAME, Action.LINK: Use.LINK}
_CHANGES = {"chmod": Use.CHMOD, "chown": Use.CHOWN, "setxattr": Use.SETXATTR, "truncate": Use.WRITE}
_SAME_RECORDS = {Use.LOAD: Use.READ, Use.TRUNCATE: Use.WRITE, Use.CREATE: Use.WRITE}
_NEVER_WATCHED = (b"/cat", b"/ls", b"/date", b"/sleep", b"/basename", b"/dirname", b"/cut", b"/head", b"/dircolors")
_FEWEST_FOR_A_FOLDER = 2
_MAX_REMEMBERED = 100_000

_Who = tuple[int | None, int | None]  # rules often choose by login and by effective user
_ANYONE = (None, None)


def as_recorded(use: Use) -> Use:
    """Returns the use that a record of this one shows: running a script, say, is logged as reading it."""
    return _SAME_RECORDS.get(use, use)


def uses_of(call: Call) -> Iterator[tuple[Use, FileRef]]:
    """Yields what a call did, or failed to do, to the files that it names."""
    action, file = call.failed or call.action, call.file
    if file is None:
        return
    if action is Action.OPEN:
        access = call.flags & flags.O_ACCMODE
        if access != flags.O_WRONLY and not call.flags & flags.O_PATH:
            yield Use.READ, file
        if access != flags.O_RDONLY or file.created:
            yield Use.WRITE, file
    elif use := _CHANGES.get(call.op) if action is Action.CHANGE else _USES.get(action):
        yield use, file
        if call.other_file:
            yield Use.WRITE, call.other_file


class PathCoverage:
    def __init__(self) -> None:
        self._complete: set[_Who] = set()
        self._paths: set[tuple[_Who, Use, bytes]] = set()
        self._created: dict[tuple[_Who, bytes], set[bytes]] = {}  # by folder
        self._all_programs: set[_Who] = set()
        self._general_keys: set[bytes | None] = {None}

    def note(self, calls: list[Call]) -> None:
        complete = self._complete
        for call in [call for call in calls if call.file and not call.failed and not call.incidental]:
            if (who := (call.actor.login_uid, call.actor.euid)) not in complete:
                self._note_file(call, who)
        execute = Action.EXEC
        starts = {(it.key, it.exe, it.login_uid, it.euid) for it in (c.actor for c in calls if c.action is execute)}
        for key, exe, login, user in starts:
            if exe and exe.endswith(_NEVER_WATCHED):
                self._all_programs.add((login, user))
            if key not in self._general_keys and exe and not runs_others(exe.decode(errors="surrogateescape")):
                self._general_keys.add(key)

    def _note_file(self, call: Call, who: _Who) -> None:
        for use, ref in uses_of(call):
            path = ref.path or b""
            if use is Use.READ and path.rpartition(b"/")[2].startswith(_C_LIBRARY):
                self._complete.add(who)
            if not path.startswith(b"/") and call.cwd and ref.directory == AT_FDCWD:
                path = call.cwd.rstrip(b"/") + b"/" + path.removeprefix(b"./")
            # A sensor that gives no inode may log a file's creation alone, and none of the later writes.
            if ref.inode and len(self._paths) < _MAX_REMEMBERED:
                self._paths.add((who, use, path))
                if ref.created and call.action is Action.OPEN:
                    names = self._created.setdefault((who, path.rpartition(b"/")[0]), set())
                    names.update([path] if len(names) < _FEWEST_FOR_A_FOLDER else [])

    @property
    def has_every_open(self) -> bool:
        """Returns whether the log has every open of any one user."""
        return bool(self._complete)

    def logs_every_open(self, actor: Actor) -> bool:
        """Returns whether the log shows the actor's programs opening their C library, which no one would watch."""
        return (actor.login_uid, actor.euid) in self._complete or _ANYONE in self._complete

    def is_watched(self, use: Use, path: bytes, actor: Actor) -> bool:
        """Returns whether the log shows this use of the path, or for a write, the making of others in its folder."""
        who, use, folder = (actor.login_uid, actor.euid), as_recorded(use), path.rpartition(b"/")[0]
        if (who, use, path) in self._paths:
            return True
        # Sites watch the files of /etc one by one.
        made = self._created.get((who, folder), ()) if use is Use.WRITE and folder != b"/etc" else ()
        return len(made) >= _FEWEST_FOR_A_FOLDER

    def logs_every_program(self, start: Call) -> bool:
        """Returns whether all children of a shell or wrapper would be logged. Some rules watch chosen programs."""
        actor = start.actor
        is_general = actor.key in self._general_keys or (actor.login_uid, actor.euid) in self._all_programs
        return start.action is Action.EXEC and is_general
