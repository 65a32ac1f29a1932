"""Measures the alert queue with 200,000 alerts, beside 2,000.

Usage: python -m bench.alert_queue

Each alert is a storm of its own, which is the worst case. The figures are the CPU time that one answer takes in
SQLite, with its JSON: the best of five.
"""

import json
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from backtrail_api.alerts import queue, search
from backtrail_api.alerts.parser import Reading, read_alerts
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.database import Database, open_database
from backtrail_api.settings import Settings

_SIZES = (2_000, 200_000)
_POST = 500
_OPEN: dict[str, object] = {"status": ["new", "investigating"]}
_QUERIES: dict[str, dict[str, object]] = {
    "the open alerts": _OPEN,
    "critical": _OPEN | {"severity": ["critical"]},
    "one host": _OPEN | {"host": "WEB7"},
    "a common word": _OPEN | {"q": "beacon"},
    "one address": _OPEN | {"q": "198.51.3.7:443"},
    "the closed, of which there are none": {"status": ["closed"]},
}


def record(number: int) -> dict[str, object]:
    peer = f"198.51.{number // 250 % 250}.{number % 250}"
    return {
        "rule": f"Beacon {number % 300}",
        "message": f"A connection to {peer} fits a signature of a known command-and-control framework",
        "time": 1_800_000_000 + 400 * number,
        "severity": "critical" if number % 20 == 0 else "low",
        "host": f"web{number % 20}",
        "flow": {"src_ip": "10.0.0.5", "src_port": 1024 + number % 60_000, "dst_ip": peer, "dst_port": 443},
    }


def fill(database: Database, numbers: range) -> None:
    for start in numbers[::_POST]:
        body = "\n".join(json.dumps(record(number)) for number in range(start, start + _POST))
        store_alerts(database, [one for one in read_alerts(body.encode()) if isinstance(one, Reading)])
    search.index_all(database)


def milliseconds(answer: Callable[[], BaseModel]) -> float:
    return min(timeit.repeat(lambda: answer().model_dump_json(), timer=time.process_time, number=1, repeat=5)) * 1e3


def measure(database: Database) -> dict[str, float]:
    queries = {name: queue.AlertQuery.model_validate(query) for name, query in _QUERIES.items()}
    times = {name: milliseconds(partial(queue.listing, database, query)) for name, query in queries.items()}
    return times | {"the filters' values": milliseconds(partial(queue.filters, database))}


def main() -> None:
    few, many = _SIZES
    with TemporaryDirectory() as folder, open_database(Settings(data=Path(folder))) as database:
        fill(database, range(few))
        small = measure(database)
        fill(database, range(few, many))
        large = measure(database)
    print(f"{'ms of CPU':36}{few:>9,}{many:>9,}  ratio")
    for name, before in small.items():
        print(f"{name:36}{before:9.1f}{large[name]:9.1f}{large[name] / before:7.1f}")


if __name__ == "__main__":
    main()
