"""What the log itself shows of one command, against which its command line is checked."""

from collections.abc import Sequence

from backtrail_ingest.logs.calls import Call, FileRef
from backtrail_ingest.logs.commands.intent import Use
from backtrail_ingest.logs.reconstruct.path_coverage import as_recorded, uses_of

_Files = dict[tuple[Use, bool], dict[bytes, FileRef]]  # by use, whether it was refused, and base name


class CommandRecords:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.calls = calls
        self._by_use: _Files | None = None

    def _files(self) -> _Files:
        if self._by_use is None:
            files: _Files = {}
            for call in self.calls:
                for use, ref in uses_of(call) if call.file else ():
                    files.setdefault((use, call.failed is not None), {})[file_name(ref.path)] = ref
            self._by_use = files
        return self._by_use

    def done(self, use: Use) -> dict[bytes, FileRef]:
        """Returns the files that the command used in this way, by base name, since folders have many spellings."""
        return files.get((as_recorded(use), False), {}) if (files := self._files()) else {}

    def refused(self, use: Use) -> dict[bytes, FileRef]:
        return files.get((as_recorded(use), True), {}) if (files := self._files()) else {}


NO_RECORDS = CommandRecords(())


def file_name(path: bytes | None) -> bytes:
    return (path or b"").rstrip(b"/").rpartition(b"/")[2]
