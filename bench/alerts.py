"""Measures whether a storm of alerts loses any, and how much it slows an analyst's traces.

Usage: python -m bench.alerts [ALERTS]

A real server holds 120,000 edges. One client asks for default traces without a pause: before each storm, during it
(until the last alert is resolved), and after it. Another process sends the storm.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, quantiles
from tempfile import TemporaryDirectory

import httpx

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.times import format_time
from backtrail_graph.stores import open_store
from backtrail_ingest.loading import Loader
from bench.workload import BusyHost

_EDGES = 120_000
_TOKEN = "a-token-for-the-benchmark"
_QUIET_SECONDS = 4
_STORMS = {"in one post": (1_000_000, 1), "singly, by 8 senders": (1, 8)}


def fill(folder: Path) -> tuple[list[str], list[dict[str, object]]]:
    """Returns the files to trace, and a Suricata or Falco record for each connection and each tool that ran."""
    host = BusyHost("web1")
    with open_store(folder) as store:
        loader = Loader(store, "bench")
        for batch in host.batches(_EDGES):
            loader.add(batch)
        loader.flush()
        peers = store.lookup(Key.IP, [f"198.51.100.{n}" for n in range(1, 255)], 8_000)
        tools = store.lookup(Key.EXE, [f"/usr/bin/tool{n}" for n in range(40)], 2_000)
        nodes = store.nodes([match.id for match in peers + tools]).values()
    records: list[dict[str, object]] = []
    for node in nodes:
        facts, at = node.facts, format_time(node.last_seen)
        if facts.exe and facts.argv:
            fields = {"proc.exepath": facts.exe.decode(), "proc.cmdline": b" ".join(facts.argv).decode()}
            records.append({"time": at, "hostname": "web1", "output_fields": fields})
        else:
            ends = {
                "src_ip": facts.remote_ip,
                "src_port": facts.remote_port,
                "dest_ip": facts.local_ip,
                "dest_port": 80,
            }
            records.append({"timestamp": at, "event_type": "alert", "proto": "TCP", **ends})
    return host.dropped[:10], records


@contextmanager
def server(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "backtrail_cli", "serve", "--listen", "127.0.0.1:0", "--data", str(folder)]
    with subprocess.Popen(command, env=os.environ | {"BACKTRAIL_TOKEN": _TOKEN}, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield re.findall(r"http://[\d.:]+", process.stdout.readline().decode())[0]
        finally:
            process.terminate()


def client(origin: str) -> httpx.Client:
    return httpx.Client(base_url=origin, headers={"Authorization": f"Bearer {_TOKEN}"}, timeout=600, trust_env=False)


def storm(origin: str, lines: list[str], per_post: int, senders: int) -> tuple[int, float, float]:
    """Sends the alerts, and returns how many ids came back and the seconds until all were stored and resolved."""
    began = time.perf_counter()
    with client(origin) as api, ThreadPoolExecutor(senders) as pool:
        bodies = ["\n".join(lines[start : start + per_post]) for start in range(0, len(lines), per_post)]
        answers = pool.map(lambda body: api.post("/api/v1/alerts", content=body).raise_for_status().json(), bodies)
        ids = {alert["id"] for answer in answers for alert in answer["alerts"]}
        stored = time.perf_counter() - began
        while "backtrail_alerts_due 0.0" not in api.get("/metrics").text:
            time.sleep(0.5)
    return len(ids), stored, time.perf_counter() - began


def trace_until(api: httpx.Client, starts: list[str], done: Callable[[], bool]) -> list[float]:
    """Times traces until told to stop, in whole rounds so that each phase asks the same mix."""
    seconds: list[float] = []
    while not done():
        for start in starts:
            began = time.perf_counter()
            api.get("/api/v1/trace/backward", params={"select": f"id:{start}"}).raise_for_status()
            seconds.append(time.perf_counter() - began)
    return seconds


def quiet(api: httpx.Client, starts: list[str]) -> list[float]:
    until = time.monotonic() + _QUIET_SECONDS
    return trace_until(api, starts, lambda: time.monotonic() > until)


def in_queue(api: httpx.Client, rule: str) -> tuple[int, int]:
    """Returns how many alerts the queue holds, and in how many rows."""
    counts, query = [], {"q": rule, "limit": "1000"}
    while True:
        page = api.get("/api/v1/alerts", params=query).json()
        counts += [alert["count"] for alert in page["alerts"]]
        if "next_cursor" not in page:
            return sum(counts), len(counts)
        query["cursor"] = page["next_cursor"]


def main(size: int) -> None:
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as sender:
        starts, records = sender.submit(fill, Path(folder)).result()
        random.Random(1).shuffle(records)
        with server(Path(folder)) as origin, client(origin) as api:
            quiet(api, starts)
            for name, (per_post, senders) in _STORMS.items():
                named = ({"rule": name} if "time" in one else {"alert": {"signature": name}} for one in records)
                lines = [json.dumps(one | rule) for one, rule in zip(records[:size], named, strict=False)]
                calm = quiet(api, starts)
                sending = sender.submit(storm, origin, lines, per_post, senders)
                stormy = trace_until(api, starts, sending.done)
                calm += quiet(api, starts)
                (accepted, stored, resolved), (kept, rows) = sending.result(), in_queue(api, name)
                print(f"{len(lines):,} alerts {name}: {accepted:,} accepted, {kept:,} kept, in {rows:,} rows")
                print(f"  stored after {stored:.1f} s, resolved after {resolved:.1f} s")
                for label, measure in (("mean", fmean), ("95th percentile", lambda all: quantiles(all, n=20)[-1])):
                    before, during = measure(calm) * 1e3, measure(stormy) * 1e3
                    print(f"  trace, {label}: {before:.1f} ms, in the storm {during:.1f} ms, {during / before:.2f}x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
