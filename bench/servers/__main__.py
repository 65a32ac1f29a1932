"""Usage: python -m bench.servers record FOLDER SCENARIO... | score FOLDER... [--verbose]

`record` plays scenarios with real servers in the guest, and `score` prints the tables for what was recorded.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.stores import open_store
from bench.servers import scoring
from bench.servers.guest.__main__ import LOADS, STORIES
from bench.servers.recorder import record
from bench.servers.scoring import Outcome


def _row(name: str, outcomes: list[Outcome]) -> str:
    counts = [
        sum(it.first for it in outcomes),
        sum(it.in_view for it in outcomes),
        sum(not (it.missing or it.extra) for it in outcomes),
        sum(bool(it.missing) for it in outcomes),
        sum(it.innocent_named_surely for it in outcomes),
    ]
    return f"| {name} | {len(outcomes)} | {' | '.join(map(str, counts))} |"


def _score_stories(folders: list[Path], verbose: bool) -> None:
    print(
        "| Scenario | Tries | First | In view | Exact leftovers | One missing | Innocent, no doubt |\n"
        + "|---" * 7
        + "|"
    )
    scored: dict[str, list[Outcome]] = {}
    for folder in filter(scoring.tries_in, folders):
        with TemporaryDirectory() as data, open_store(Path(data)) as store:
            scoring.load_hosts(store, folder)
            for name, tries in scoring.tries_in(folder).items():
                for attempt in tries:
                    scored.setdefault(name, []).append(it := scoring.outcome(store, attempt))
                    if verbose and it != scoring.RIGHT:
                        print(folder.name, name, attempt, it)
    for name, outcomes in {**scored, "all": [it for own in scored.values() for it in own]}.items():
        print(_row(name, outcomes))


def _score_loads(folders: list[Path]) -> None:
    print("\n| Load | Units | Events | Edges | Bytes in the stream | In SQLite |\n" + "|---" * 6 + "|")
    for name, it in (cost for folder in folders for cost in scoring.costs(folder)):
        sizes = f"{it.stream_bytes:.0f} | {it.stored_bytes:.0f}"
        print(f"| {name} | {it.units} | {it.events:.2f} | {it.edges:.2f} | {sizes} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record")
    recording.add_argument("folder", type=Path)
    recording.add_argument("scenarios", nargs="+", choices=[*STORIES, *LOADS])
    recording.add_argument("--seed", type=int, default=1)
    recording.add_argument("--tries", type=int, default=3, help="of each kind: fresh or reused, starved or not")
    recording.add_argument("--kernel", default="6.1")
    score = commands.add_parser("score")
    score.add_argument("folders", nargs="+", type=Path)
    score.add_argument("--verbose", action="store_true", help="print each try that went wrong")
    options = parser.parse_args()
    if options.command == "record":
        record(options.folder, options.scenarios, options.seed, options.tries, options.kernel)
    else:
        _score_stories(options.folders, options.verbose)
        _score_loads(options.folders)


if __name__ == "__main__":
    main()
