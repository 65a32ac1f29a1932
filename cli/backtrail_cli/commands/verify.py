"""`backtrail verify` checks the seals of recordings."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli import options as o
from backtrail_graph.model.text import escape_controls
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_ingest.integrity.verification import VerificationReport

_MAX_PRINTED_FAULTS = 10


def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    key: Annotated[
        list[str] | None, typer.Option(metavar="HEX|FILE", help="Pin a host's key. Give it once for each host.")
    ] = None,
    enrolled: Annotated[bool, typer.Option("--enrolled", help="Pin the keys that the graph's hosts enrolled.")] = False,
    excerpt: Annotated[bool, typer.Option("--excerpt", help="Frames may be missing, as in a case's export.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Check that recordings are what their collectors sealed. Exits 0 only if every byte is accounted for."""
    from backtrail_ingest.integrity import enrolment, verification

    given = [enrolment.parse_key(text) for text in key or ()]
    own: dict[str, str] = {}
    if enrolled:
        with open_store(data, neo4j) as store:
            own = {host: it.key for host, it in enrolment.enrolments(store.metadata).items()}
    pins = (lambda host: [*given, own.get(host, "")]) if given or enrolled else None
    report = verification.verify(files, pins, excerpt=excerpt)
    if as_json:
        listed = {"runs": [run._asdict() for run in report.runs], "faults": [it._asdict() for it in report.faults]}
        print(json.dumps({"verified": not report.faults} | vars(report) | listed, indent=2))
    else:
        print("\n".join(map(escape_controls, _report_lines(report))))
    raise typer.Exit(1 if report.faults else 0)


def _report_lines(report: "VerificationReport") -> Iterator[str]:
    for run in report.runs:
        end = "excerpt" if report.excerpt else "clean end" if run.clean_end else "cut end"
        frames = f"{run.frames:,} frame{'s' * (run.frames != 1)}"
        yield f"{run.host}, run {run.run[:8]}: {frames}, {run.first[:19]}Z to {run.last[:19]}Z, {end}"
        yield f"  key {run.key}" if run.key else "  no valid seal"
    for fault in report.faults[:_MAX_PRINTED_FAULTS]:
        yield f"{fault.kind.replace('_', ' ')}: {fault.file} at offset {fault.offset}: {fault.message}"
    if len(report.faults) > _MAX_PRINTED_FAULTS:
        yield f"and {len(report.faults) - _MAX_PRINTED_FAULTS:,} more; --json lists them all"
    if report.faults:
        yield "NOT VERIFIED"
        return
    yield f"Verified: all {report.size:,} bytes are accounted for."
    if report.excerpt:
        yield "As an excerpt, it does not show that nothing was left out."
    if not report.pinned:
        yield "The key came from the recording, so this shows integrity but not origin. Pin it with --key."
