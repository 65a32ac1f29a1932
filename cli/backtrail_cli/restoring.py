"""Restores what a trace needs from the archive, and says how far that has come."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from backtrail_cli.output.terminal import say, warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_query.history.restore import restore
from backtrail_query.history.schemas import RestoreStatus


def restore_for(reader: Reader, question: Question, location: str | None, most_hours: int) -> Reader:
    """Returns a new reader with the same limits, since the old one's time has run while the hours were loaded."""
    if not location:
        raise BadInputError("say where the archive is, with --archive or BACKTRAIL_ARCHIVE")
    console, announced = Console(stderr=True), 0
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("")

        def tell(status: RestoreStatus) -> None:
            nonlocal announced
            bar.update(task, description=f"{status.phase}…", completed=100 * (status.fraction or 0))
            for hour in status.hours[announced:]:
                say(f"restored {hour.host}, {hour.hour[:10]} {hour.hour[11:16]}")
            announced = len(status.hours)

        status = restore(reader, open_archive_storage(location), question, most_hours, tell)
    for warning in status.warnings:
        warn(warning)
    if status.hours_left:
        warn(f"the trace needs at least {status.hours_left:,} more hours; run this again, or raise --max-hours")
    elif not status.hours:
        say("the archive holds nothing more that this trace needs")
    if status.hours_passed_over:
        say(f"passed over {status.hours_passed_over:,} hours of nodes that are always busy; --all loads those too")
    return Reader(reader.store, Deadline(reader.deadline.seconds))
