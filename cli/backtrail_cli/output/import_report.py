"""What `backtrail import` prints while it runs and when it is done."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from backtrail_cli.output.terminal import say, warn
from backtrail_graph.model.times import format_time
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.report import Report

_QUIET_SECONDS = 2
_MOST_HOSTS_NAMED = 5


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Shows the progress of an import. A terminal gets one line that is written over, and anything else a few."""
    live, due = sys.stderr.isatty(), time.monotonic() + _QUIET_SECONDS

    def show(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            share = "" if progress.fraction is None else f": {progress.fraction:.0%}"
            text = "waiting for another import" if progress.phase == "waiting" else progress.phase + share
            print(text, end="\x1b[K\r" if live else "\n", file=sys.stderr, flush=True)
            due = time.monotonic() + (0.2 if live else 10)

    try:
        yield Progress(show)
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _places(examples: list[str]) -> str:
    """Lists places, and leaves out the folder where it is that of the place before."""
    folders = [place.rpartition("/")[0] for place in examples]
    places = zip(examples, folders, ["", *folders], strict=False)
    return ", ".join(
        place.removeprefix(f"{folder}/") if folder == before != "" else place for place, folder, before in places
    )


def print_report(report: Report, destination: str) -> None:
    lines = f"{_count(report.lines, 'line')} in " if report.lines else ""
    say(f"Read {lines}{_count(report.files, 'file')}: {', '.join(report.formats)}")
    if report.earlier_files:
        say(f"  replayed with {_count(report.earlier_files, 'file')} from earlier imports of the same hosts")
    say(f"  {_count(report.events, 'event')} gave {_count(report.flows, 'flow')}, for {destination}")
    if report.alerts:
        say(f"  {_count(report.alerts, 'alert')} went to the alert queue, where `backtrail serve` traces them")
    if report.batches and not report.lines:
        say(f"  {report.batches:,} batches, {report.new_batches:,} of them new")
    if report.hosts:
        more = len(report.hosts) - _MOST_HOSTS_NAMED
        hosts = ", ".join(report.hosts[:_MOST_HOSTS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        span = f", from {format_time(report.first)[:19]}Z to {format_time(report.last)[:19]}Z" if report.last else ""
        say(f"  on {hosts}{span}")
    if report.skipped:
        say("Skipped")
    for skipped in report.skipped.values():
        more_places = ", …" if skipped.count > len(skipped.examples) else ""
        say(f"  {skipped.count:,}: {skipped.reason} ({_places(skipped.examples)}{more_places})")
    if report.blind or report.lost:
        say("Cannot show")
    for sentence in report.blind_spots:
        say(f"  {sentence}")
    if report.lost:
        say(f"  the source lost or left out {_count(report.lost, 'event')}")
    for message in report.warnings:
        warn(message)
