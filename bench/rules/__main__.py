"""Measures what rules, levels and monitors cost, and prints the results as tables.

Usage: python -m bench.rules [monitors] [blocking] [adaptive] [profiles] [rings] [outputs] [intrusion]
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import create_topics
from backtrail_ingest.stream.events import Decision
from backtrail_ingest.stream.frames import Frame, read_frames
from bench.collector.overhead import ROOT, lay_out
from bench.rules.harness import Figures
from bench.rules.intrusion import trace_intrusion
from tools.services.kafka import Kafka

UNDER_ONE_COLLECTOR = ["monitors", "blocking", "adaptive", "profiles"]
PARTS = [*UNDER_ONE_COLLECTOR, "rings", "outputs", "intrusion"]

Rows = Iterator[Sequence[str]]


def more(figure: float, base: float) -> str:
    return f"{figure / base - 1:+.1%}"


def over_none(figures: Figures, heading: str) -> Rows:
    yield heading, "Instructions", "More"
    for name, figure in figures.items():
        yield name, f"{figure:,.0f}", "" if name == "none" else more(figure, figures["none"])


def count_decisions(recording: Path) -> Counter[tuple[str, str]]:
    with recording.open("rb") as file:
        events = (event for frame in read_frames(file) if isinstance(frame, Frame) for event in frame.batch.events)
        return Counter((event.rule, event.outcome) for event in events if isinstance(event, Decision))


def blocking(figures: Figures, recording: Path) -> Rows:
    logged = count_decisions(recording)
    yield "Attempts", "Per second", "Tried", "Refused", "Decisions in the recording"
    for name, key, rule, outcome in (
        ("creations, reported", "unsafe false", "unsafe-modes", "would_deny"),
        ("creations, denied", "unsafe true", "unsafe-modes", "denied"),
        ("connections, denied", "pivot true", "pivots", "denied"),
    ):
        run = figures[key]
        yield name, f"{run['rate']:,.0f}", f"{run['tried']:,}", f"{run['refused']:,}", f"{logged[rule, outcome]:,}"
    print(f"Lost: {figures['lost']}. CPU-bound work: {figures['compute'] / figures['none'] - 1:+.2%}.\n")


def profiles(figures: Figures) -> Rows:
    none = figures.pop("none")
    yield "Operation", "No collector", *figures
    for name, base in none.items():
        yield name, f"{base:,.0f}", *(more(each[name], base) for each in figures.values())


def outputs(figures: Figures) -> Rows:
    typical = {name: {key: median(run[key] for run in runs) for key in runs[0]} for name, runs in figures.items()}
    yield "Ring and output", "The system's work", "The daemon's", "Records", "Lost"
    for name, run in typical.items():
        times = (f"{run[key] / typical['8MiB, disk'][key]:.2f}" for key in ("system", "daemon"))
        yield name, *times, f"{run['produced']:,}", f"{run['lost']:,}"


def show(rows: Iterable[Sequence[str]]) -> None:
    heading, *rest = rows
    for row in heading, ["---"] * len(heading), *rest:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def in_guest(folder: Path, options: list[str], arguments: list[str]) -> None:
    inside = ["/usr/bin/python3", "-m", "bench.rules.inside", *arguments]
    subprocess.run([ROOT / "tools/guest", *options, "-t", "1200", folder, *inside], check=True)


def measure(folder: Path, parts: list[str]) -> None:
    if together := [part for part in UNDER_ONE_COLLECTOR if part in parts]:
        in_guest(folder, ["-i"], together)
    if "rings" in parts:
        in_guest(folder, ["-i"], ["rings"])
    if "outputs" in parts:
        with tempfile.TemporaryDirectory() as name, Kafka(Path(name)) as broker:
            create_topics(KafkaSettings(broker.address))
            in_guest(folder, ["-f", str(broker.port)], ["outputs", broker.address])
    if "intrusion" in parts:
        (folder / "intrusion.json").write_text(json.dumps(trace_intrusion(folder)))


def table_of(part: str, folder: Path) -> Iterable[Sequence[str]]:
    figures = json.loads((folder / f"{part}.json").read_text())
    match part:
        case "monitors":
            return over_none(figures, "Monitor")
        case "adaptive":
            return over_none(figures, "Collector")
        case "blocking":
            return blocking(figures, folder / "rules.btr")
        case "profiles":
            return profiles(figures)
        case "rings" | "outputs":
            return outputs(figures)
        case _:
            return [("The trace reaches", ""), *((name, "yes" if met else "NO") for name, met in figures.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parts = parser.parse_args().parts
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part called {min(unknown)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lay_out(folder)
        subprocess.run(
            ["gcc", "-O2", "-static", ROOT / "bench/rules/operations.c", "-o", folder / "operations"], check=True
        )
        for package in "bench/collector", "bench/rules":
            shutil.copytree(ROOT / package, folder / package)
        shutil.copytree(ROOT / "ingest/backtrail_ingest/rules/profiles", folder / "profiles")
        measure(folder, parts)
        for part in parts:
            show(table_of(part, folder))


if __name__ == "__main__":
    main()
