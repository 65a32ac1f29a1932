"""Measures the alert queue with 200,000 alerts, beside 2,000.

Usage: python -m bench.alert_queue [--postgres] [--storms]

Each alert is a storm of its own, unless `--storms` puts them in storms of 200. The figures are the time that one answer
takes with its JSON, the best of 15 in which the two queues take turns: CPU time in SQLite, and wall time in
PostgreSQL, which works in another process.
"""

import argparse
import json
import time
import timeit
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from backtrail_api.alerts import queue, search
from backtrail_api.alerts.parser import Reading, read_alerts
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.database import Database, open_database
from backtrail_api.settings import Settings
from tools.services.postgres import Postgres

_SIZES = (2_000, 200_000)
_ROUNDS = 15
_POST = 500
_STORM = 200
_OPEN: dict[str, object] = {"status": ["new", "investigating"], "count_all": False}
_QUERIES: dict[str, dict[str, object]] = {
    "the open alerts": _OPEN,
    "critical": _OPEN | {"severity": ["critical"]},
    "one host": _OPEN | {"host": "WEB7"},
    "the closed, of which there are none": _OPEN | {"status": ["closed"]},
    "a common word": _OPEN | {"q": "beacon"},
    "a common word, critical": _OPEN | {"q": "beacon", "severity": ["critical"]},
    "one address": _OPEN | {"q": "198.51.3.7:443"},
    "a word that none has": _OPEN | {"q": "mimikatz"},
    "a common word, with count_all": _OPEN | {"q": "beacon", "count_all": True},
}


def record(number: int, storm_size: int) -> dict[str, object]:
    storm = number // storm_size
    peer = f"198.51.{number // 250 % 250}.{number % 250}"
    return {
        "rule": f"Beacon {storm % 300}",
        "message": f"A connection to {peer} fits a signature of a known command-and-control framework",
        "time": 1_800_000_000 + 400 * storm,
        "severity": "critical" if storm % 20 == 0 else "low",
        "host": f"web{storm % 20}",
        "flow": {"src_ip": "10.0.0.5", "src_port": 1024 + number % 60_000, "dst_ip": peer, "dst_port": 443},
    }


def fill(database: Database, numbers: range, storm_size: int) -> None:
    for start in numbers[::_POST]:
        body = "\n".join(json.dumps(record(number, storm_size)) for number in range(start, start + _POST))
        store_alerts(database, [one for one in read_alerts(body.encode()) if isinstance(one, Reading)])
    search.index_all(database)


def filled(stack: ExitStack, size: int, storm_size: int, postgres: Postgres | None) -> Database:
    folder = stack.enter_context(TemporaryDirectory())
    settings = Settings.model_validate({"data": folder, "database": postgres and postgres.new_database()})
    database = stack.enter_context(open_database(settings))
    fill(database, range(size), storm_size)
    if postgres:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")  # as the server does by itself, within a minute
    return database


def milliseconds(database: Database, answer: Callable[[Database], BaseModel]) -> float:
    timer = time.perf_counter if database.settings.database else time.process_time
    return timeit.timeit(lambda: answer(database).model_dump_json(), timer=timer, number=1) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--storms", action="store_true")
    options = parser.parse_args()
    answers: dict[str, Callable[[Database], BaseModel]] = {
        name: partial(queue.listing, query=queue.AlertQuery.model_validate(query)) for name, query in _QUERIES.items()
    }
    answers["the filters' values"] = queue.filters
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(folder / "postgres")) if options.postgres else None
        databases = [filled(stack, size, _STORM if options.storms else 1, postgres) for size in _SIZES]
        print(f"{'ms':36}{_SIZES[0]:>9,}{_SIZES[1]:>9,}  ratio")
        for name, answer in answers.items():
            rounds = [[milliseconds(database, answer) for database in databases] for _ in range(_ROUNDS)]
            few, many = map(min, zip(*rounds, strict=True))
            print(f"{name:36}{few:9.1f}{many:9.1f}{many / few:7.1f}")


if __name__ == "__main__":
    main()
