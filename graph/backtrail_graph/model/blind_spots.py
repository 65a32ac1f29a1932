"""What a log can lack that bears on nearly every answer drawn from it. A run's notes begin with these words."""

from collections.abc import Iterable

NO_PROGRAM_STARTS = "no program starts were logged"
NO_FILES = "no opens, reads or writes of files were logged"
SOME_FILES = "only some files seem to have been watched"
NO_NETWORK = "no network calls were logged"
NO_ACCEPTS = "no accepted connections were logged"

GRAVE = (NO_PROGRAM_STARTS, NO_FILES, SOME_FILES, NO_NETWORK, NO_ACCEPTS)


def with_sources(note: str, sources: Iterable[str | None]) -> str:
    """Returns a note with the kinds of log of which it holds, as in "no forks were logged (audit, sysmon)"."""
    names = sorted({source for source in sources if source and source != "collector"})
    said = ", ".join(names)
    return note if not names or note.endswith(f" ({said})") else f"{note} ({said})"  # the last release stored them so
