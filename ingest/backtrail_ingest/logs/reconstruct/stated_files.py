"""Reports what a command line says of files, unless the log shows it, would have shown it, or shows that it failed."""

import posixpath
import stat
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.calls import FileRef
from backtrail_ingest.logs.commands.intent import UNKNOWN, Effect, Redirect, Use, base_name, within
from backtrail_ingest.logs.commands.system import OWN_NAME
from backtrail_ingest.logs.reconstruct.agenda import Agenda
from backtrail_ingest.logs.reconstruct.claims import Claim
from backtrail_ingest.logs.reconstruct.command_records import file_name
from backtrail_ingest.logs.reconstruct.files import Files
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import File, Process
from backtrail_ingest.logs.reconstruct.users import Users
from backtrail_ingest.reduction import Reducer

_INSTALLED = (
    b"/usr/bin/",
    b"/usr/sbin/",
    b"/usr/lib",
    b"/usr/share/",
    b"/bin/",
    b"/sbin/",
    b"/lib",
    b"/etc/",
    b"/snap/",
)
_USUAL_FOLDERS = frozenset(
    b"/ /tmp /var/tmp /dev/shm /run /etc /opt /srv /mnt /home /root /var /var/www /var/www/html /var/log /var/lib /bin "
    b"/sbin /lib /lib64 /usr /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/share /usr/local /usr/local/bin "
    b"/usr/local/sbin /usr/local/lib /etc/cron.hourly /etc/cron.daily /etc/cron.weekly /etc/cron.monthly "
    b"/etc/systemd/system /lib/systemd/system /usr/lib/systemd/system".split()
)
_NOT_FILES = (b"/dev/std", b"/dev/fd/", b"/dev/tty", b"/dev/pts/", b"/dev/console", b"/proc/self/fd/")
_INPUTS = (Use.READ, Use.LOAD, Use.RENAME, Use.LINK)
_NO_FOLDER = -1
_MAX_PATH = 4096
_MAX_BELOW = 1000
_MAX_UNCONFIRMED = 10
_MAX_AWAITED = 10_000
_MAX_UNPACKED = 1000
_USED_SOON_AFTER = 3600 * SECOND


def is_installed(path: bytes | None) -> bool:
    return bool(path and path.startswith(_INSTALLED))


class StatedFiles:
    def __init__(self, reducer: Reducer, coverage: LogCoverage, files: Files, users: Users, agenda: Agenda) -> None:
        self._describe, self._coverage, self._files, self._agenda = reducer.batcher.describe, coverage, files, agenda
        self._users = users
        self._unpacked: dict[tuple[str | None, bytes], Claim] = {}  # by container and folder
        self._awaited: deque[tuple[File, Claim]] = deque()

    def known(self, claim: Claim, text: str) -> File | None:
        """Returns the file that a command's path names now."""
        path = self._resolve(claim, text)
        return self._files.known(claim.process, path) if path else None

    def runs_stray(self, process: Process) -> bool:
        """Returns whether the process runs a program that the system did not come with."""
        program = self._files.known(process, process.exe) if process.exe else None
        return bool(program and program.is_planted) or not is_installed(process.exe)

    def lacks_input(self, claim: Claim, effects: Sequence[Effect]) -> bool:
        """Returns whether the log shows the command being refused all of the files that it starts from."""
        if not any(record.failed for record in claim.records.calls):
            return False
        inputs = [(it.use, self._resolve(claim, it.source or it.path)) for it in effects if it.use in _INPUTS]
        return bool(inputs) and all(path and self._was_refused(claim, use, path) for use, path in inputs)

    def saved_elsewhere(self, claim: Claim, effects: Sequence[Effect]) -> bool:
        """Returns whether the log shows a download being saved under a name that its command line does not give."""
        stated = {
            base_name(name).encode(errors="surrogateescape") for it in effects for name in (it.path, it.member or "")
        }
        saved = {name for name, ref in claim.records.done(Use.WRITE).items() if ref.created}
        return any(name and not name.startswith(b".") for name in saved - stated)

    def apply(self, claim: Claim, effect: Effect) -> None:
        path = self._target(claim, effect)
        if not path:
            return
        if effect.use is Use.UNPACK or (effect.use is Use.WRITE and effect.recursive):
            self._note_unpacking(claim, path)
        if effect.use is Use.LOAD:
            self._load(claim, path)
        elif effect.source:
            self._rename_or_link(claim, effect, path)
        elif effect.use is not Use.UNPACK:
            below = islice(self._files.below(claim.process, path), _MAX_BELOW) if effect.recursive else ()
            # What is written into a folder is new, and not the files that it held.
            for each in [path] if effect.use is Use.WRITE else [path, *below]:
                if self._is_unlogged(claim, effect.use, each):
                    self._use(claim, effect, each)

    def redirect(self, claim: Claim, redirect: Redirect, use: Use, *, opened: bool) -> None:
        """Reports a redirection. It is certain if the command ran, since the shell had `opened` it by then."""
        path = self._resolve(claim, redirect.path)
        if path and (opened or self._is_unlogged(claim, use, path)):
            holds = claim.process.holds.values()
            known = self._files.known(claim.process, path)
            if not (known and any(known.sink in (hold.source, hold.sink) for hold in holds)):
                self._use(claim, Effect(use, redirect.path), path, certain=opened)

    def _use(self, claim: Claim, effect: Effect, path: bytes, *, certain: bool = False) -> None:
        process, use = claim.process, effect.use
        is_new = not self._files.known(process, path) and not self._files.is_folder(process, path)
        if use is Use.CREATE and not is_new and effect.member is None:
            return  # `touch` and `mkdir -p` leave what exists
        file = self._find(claim, path)
        if not file or not file.source or not file.sink:
            return
        if use is Use.READ:
            claim.sources += file.unconfirmed
            claim.flow("read", file.source, claim.node, certain=certain)
        elif use in (Use.WRITE, Use.CREATE):
            claim.flow(use.value, claim.node, file.sink, note=effect.detail, certain=certain)
            file.stated, file.changed, file.has_origin = claim.until, claim.until, True
            file.is_planted = True
            if not claim.confirmed and (file.unconfirmed or (is_new and not is_installed(path))):
                self._await_run(file, claim)
        else:
            if use is Use.CHMOD:
                self._explain(claim.process, file, claim.call.time)
            claim.flow(use.value, claim.node, file.sink, at=claim.until, note=effect.detail)
            if file.unconfirmed:
                self._await_run(file, claim)
            if use is Use.UNLINK:
                self._agenda.add(claim.until, partial(self._files.remove_as_stated, process, file, path, claim.until))

    def _load(self, claim: Claim, path: bytes) -> None:
        """Reports a script or program that another runs. A log shows that only as a read, which then confirms it."""
        process, time = claim.process, claim.call.time
        started = claim.records.calls[0].loaded if claim.records.calls else None
        if self._was_refused(claim, Use.READ, path) or file_name(path) in [file_name(it.path) for it in started or ()]:
            return
        read = claim.records.done(Use.READ).get(file_name(path))
        if not read and self._coverage.would_show(Use.READ, path, claim.call.actor):
            return
        file = self._files.find(process, FileRef(path, read.inode, read.mode) if read else FileRef(path), claim.call)
        if file and file.source:
            ran = claim.confirmed or read is not None
            claim.flow("load", file.source, claim.node, at=time, certain=ran)
            claim.sources += file.unconfirmed
            if ran:
                self.note_run(process, file, time)
            else:
                self._explain(process, file, time)

    def _rename_or_link(self, claim: Claim, effect: Effect, new: bytes) -> None:
        process, old = claim.process, self._resolve(claim, effect.source or "")
        if not old or not self._is_unlogged(claim, effect.use, old):
            return
        if file_name(new) in claim.records.done(Use.WRITE):
            # mv copies between file systems, and only the target is watched.
            self.apply(claim, Effect(Use.READ, effect.source or ""))
            self.apply(claim, Effect(Use.UNLINK, effect.source or ""))
        elif (file := self._find(claim, old)) and file.sink:
            self._explain(process, file, claim.call.time)
            claim.flow(effect.use.value, claim.node, file.sink, at=claim.until)
            file.stated = claim.until
            file.is_planted |= not is_installed(old)
            if not claim.confirmed and (file.unconfirmed or not is_installed(new)):
                self._await_run(file, claim)
            kept = None if effect.use is Use.LINK else old
            file.links += kept is None
            self._agenda.add(claim.until, partial(self._files.move, process, file, kept, new, claim.until))

    def note_run(self, process: Process, file: File, at: int) -> None:
        """Notes that a file was run, which confirms the commands that put it there."""
        if self._unpacked:
            self._explain(process, file, at)
        for claim in file.unconfirmed:
            claim.confirm()
        file.unconfirmed = ()

    def _await_run(self, file: File, claim: Claim) -> None:
        """Lets a run of the file confirm the claim. The oldest claims are given up, and stay attempted."""
        file.unconfirmed = (*file.unconfirmed[-_MAX_UNCONFIRMED:], claim)
        self._awaited.append((file, claim))
        if len(self._awaited) > _MAX_AWAITED:
            old_file, old = self._awaited.popleft()
            old_file.unconfirmed = tuple(it for it in old_file.unconfirmed if it is not old)
            old.sources = []

    def _note_unpacking(self, claim: Claim, folder: bytes) -> None:
        if not is_installed(folder + b"/") and not self._coverage.paths.logs_every_open(claim.call.actor):
            if len(self._unpacked) >= _MAX_UNPACKED:
                del self._unpacked[next(iter(self._unpacked))]
            self._unpacked[claim.process.container, folder] = claim

    def _explain(self, process: Process, file: File, at: int) -> None:
        """Credits a file of no known origin, which is about to be run, to what was just unpacked around it."""
        folder = b"" if file.has_origin or is_installed(file.path) else file.path or b""
        while file.sink and (folder := folder.rpartition(b"/")[0]):
            claim = self._unpacked.get((process.container, folder))
            if claim and claim.call.time <= file.since and at - claim.until < _USED_SOON_AFTER:
                claim.flow("write", claim.node, file.sink, note="it lies where this unpacked files")
                file.has_origin = True
                self._await_run(file, claim)
                return

    def _is_unlogged(self, claim: Claim, use: Use, path: bytes) -> bool:
        """Returns whether the log is silent on this use, and would be silent had it happened."""
        if self._coverage.would_show(use, path, claim.call.actor) or file_name(path) in claim.records.done(use):
            return False
        return not self._was_refused(claim, use, path)

    def _was_refused(self, claim: Claim, use: Use, path: bytes) -> bool:
        refused = claim.records.refused(use).get(name := file_name(path))
        is_same = refused is not None and self._files.path_of(claim.process, refused) == path
        return is_same and name not in claim.records.done(use)

    def _find(self, claim: Claim, path: bytes) -> File | None:
        file = self._files.find(claim.process, FileRef(path, directory=_NO_FOLDER), claim.call)
        if file and file.sink and file.mode is None and self._files.is_folder(claim.process, path):
            file.mode = stat.S_IFDIR
            self._describe(file.sink, claim.call.time, Facts(mode=stat.S_IFDIR))
        return file

    def _target(self, claim: Claim, effect: Effect) -> bytes | None:
        """Returns the path that an effect is on, which is within the one that it names if that is a folder."""
        path = self._resolve(claim, effect.path)
        if path is None or effect.member is None:
            return path
        is_usual = (
            path in _USUAL_FOLDERS or path.endswith((b".d", b"/.ssh")) or path == self._users.home(claim.call.actor)
        )
        is_folder = effect.path.rpartition("/")[2] in ("", ".", "..") or self._files.is_folder(claim.process, path)
        if not is_usual and not is_folder:
            return path
        return self._resolve(claim, f"{effect.path}/{effect.member}") if effect.member else None

    def _resolve(self, claim: Claim, text: str) -> bytes | None:
        """Returns a path as the log's records would give it, or None if it is no file or only the shell knew it."""
        actor = claim.call.actor
        home = self._users.home(actor)
        path = within(claim.folder, text).encode(errors="surrogateescape")
        if OWN_NAME in text:
            name = self._users.name(actor) or (home and posixpath.basename(home))
            if not name and claim.records.done(Use.WRITE):
                return None  # that record has the name
            path = path.replace(OWN_NAME.encode(), name or b"uid-%d" % (actor.uid or 0))
        if (
            not text
            or UNKNOWN.encode() in path
            or b"\n" in path
            or len(path) > _MAX_PATH
            or path.startswith(_NOT_FILES)
        ):
            return None
        if path.startswith(b"~/"):
            return posixpath.normpath((home or b"~") + path[1:])
        return self._files.path_of(claim.process, FileRef(path))
