"""What the log itself shows of one command, against which its command line is checked."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from backtrail_ingest.logs.calls import Call, FileRef
from backtrail_ingest.logs.commands.intent import Use
from backtrail_ingest.logs.reconstruct.path_coverage import as_recorded, uses_of


class CommandRecords:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.calls = calls

    @cached_property
    def _files(self) -> dict[tuple[Use, bool], dict[bytes, FileRef]]:
        files: dict[tuple[Use, bool], dict[bytes, FileRef]] = defaultdict(dict)
        for call in self.calls:
            for use, ref in uses_of(call):
                files[use, call.failed is not None][file_name(ref.path)] = ref
        return files

    def done(self, use: Use) -> dict[bytes, FileRef]:
        """Returns the files that the command used in this way, by base name, since folders have many spellings."""
        return self._files.get((as_recorded(use), False), {})

    def refused(self, use: Use) -> dict[bytes, FileRef]:
        return self._files.get((as_recorded(use), True), {})


NO_RECORDS = CommandRecords(())


def file_name(path: bytes | None) -> bytes:
    return (path or b"").rstrip(b"/").rpartition(b"/")[2]
