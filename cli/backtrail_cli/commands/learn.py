"""`backtrail learn` makes loop templates from recordings."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import NoMatchError

_GOOD_COVERAGE = 0.99


def learn(
    recordings: Annotated[list[Path], typer.Argument(metavar="RECORDING...")],
    program: Annotated[str | None, typer.Option(metavar="PATH", help="Learn only the threads of this program.")] = None,
    slack: Annotated[
        int, typer.Option(min=0, max=1000, metavar="PERCENT", help="Widen each time bound by this share of the period.")
    ] = 10,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Print a template of each periodic thread's loop, for the collector's loops.file."""
    from backtrail_cli.output.dry_run import replaying
    from backtrail_graph.model.text import byte_spellings, decode_escaped
    from backtrail_ingest.loops.iterations import MAX_STEPS, MIN_ITERATIONS
    from backtrail_ingest.loops.learn import MAX_LOOPS, as_templates, learn_loops

    with replaying(recordings) as replay:
        found = learn_loops(replay, slack / 100)
    loops = [it for it in found if not program or it.process.facts.exe in byte_spellings(program)]
    if found and not loops:
        others = ", ".join(sorted({decode_escaped(it.process.facts.exe or b"") for it in found}))
        raise NoMatchError(f"no thread of {program} loops; by their real paths, these programs do: {others}")
    if not loops:
        wanted = f"up to {MAX_STEPS} flows more than {MIN_ITERATIONS} times"
        raise NoMatchError(f"no thread repeats {wanted}; record with loops.learn set to the program's path")
    if len(loops) > MAX_LOOPS:
        warn(f"a collector takes {MAX_LOOPS} loops, so {len(loops) - MAX_LOOPS} are left out")
    for loop in loops[:MAX_LOOPS]:
        if loop.coverage < _GOOD_COVERAGE:
            warn(f"the template of thread {loop.thread} covers only {loop.coverage:.1%} of it; the rest will deviate")
    print(*as_templates(loops[:MAX_LOOPS]), sep="\n")
