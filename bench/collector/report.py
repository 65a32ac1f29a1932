"""Turns the benchmark's results, by setup, recorder and workload, into tables and a plot."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Results = dict[str, dict[str, dict[str, Any]]]

HEADLINE = "6.1-instructions"
WORKLOADS = {
    "open": "open + close",
    "io": "512-byte write + read",
    "byte": "1-byte read",
    "create": "create, write, close, unlink",
    "exec": "fork + exec + wait",
    "compile": "compiling a C project",
    "nginx": "nginx request",
}


def figure_of(results: Results, setup: str, recorder: str, workload: str, key: str = "") -> float | None:
    key = key or ("busy" if setup.endswith("instructions") else "elapsed")
    value: float | None = results[setup].get(recorder, {}).get(workload, {}).get(key)
    return value


def added_percent(results: Results, setup: str, recorder: str, workload: str) -> float | None:
    bare, recorded = (figure_of(results, setup, which, workload) for which in ("none", recorder))
    return 100 * (recorded / bare - 1) if bare and recorded else None


def formatted(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def markdown(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows))


def setup_table(results: Results, setup: str) -> str:
    rows = (
        [
            title,
            formatted(figure_of(results, setup, "none", workload), "{:,.0f}"),
            formatted(added_percent(results, setup, "collector", workload), "{:+,.1f}%"),
            formatted(added_percent(results, setup, "auditd", workload), "{:+,.1f}%"),
            formatted(figure_of(results, setup, "collector", workload, "bytes"), "{:,.1f}"),
            formatted(figure_of(results, setup, "auditd", workload, "bytes"), "{:,.0f}"),
        ]
        for workload, title in WORKLOADS.items()
    )
    head = [setup, "No recorder", "Collector", "auditd", "Collector's bytes", "auditd's bytes"]
    collector, auditd = (results[setup].get(recorder, {}) for recorder in ("collector", "auditd"))
    memory = collector.get("memory", 0) / 2**20
    footer = f"Collector: {memory:.1f} MiB, {collector.get('lost')} events lost. auditd: {auditd.get('lost')} lost."
    return f"{markdown(head, rows)}\n\n{footer}"


def tables(results: Results) -> str:
    return "\n\n".join(setup_table(results, setup) for setup in results)


def plot(results: Results, path: Path) -> None:
    if HEADLINE not in results:
        return
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for shift, recorder, label, colour in (
        (-0.19, "collector", "Backtrail", "#1f6feb"),
        (0.19, "auditd", "auditd", "#9aa4af"),
    ):
        added = [added_percent(results, HEADLINE, recorder, workload) or 0 for workload in WORKLOADS]
        bars = axes.barh([row + shift for row in range(len(added))], added, 0.36, label=label, color=colour)
        axes.bar_label(bars, [f"{value:+,.{1 if value < 100 else 0}f}%" for value in added], padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.set_xlim(0.01, 40_000)
    axes.set_yticks(range(len(WORKLOADS)), list(WORKLOADS.values()))
    axes.xaxis.set_major_formatter("{x:,g}%")
    axes.invert_yaxis()
    axes.set_xlabel("Instructions added, whole system, Linux 6.1 (logarithmic)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None})
