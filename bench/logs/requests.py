"""Measures what a long access log adds to the store, and whether the one hostile request in it is found.

Usage: python -m bench.logs.requests [REQUESTS] [CLIENTS]
"""

import random
import resource
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.model.types import TIME_MAX, Direction
from backtrail_graph.store import Scan
from backtrail_graph.stores import open_store
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from bench.logs.writer import UNSET, AuditWriter, Task

_PER_SECOND = 50
_AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def write_logs(folder: Path, requests: int, clients: int) -> None:
    chance = random.Random(1)
    with (folder / "audit.log").open("w") as audit, (folder / "access.log").open("w") as access:
        writer = AuditWriter(audit.write, {"execve"})
        writer.spawn(Task(200, exe="/usr/sbin/apache2", uid=33, session=UNSET), 300, "/usr/bin/id")
        for n in range(requests):
            when = datetime.fromtimestamp(writer.time // 1000 + (n - requests // 2) // _PER_SECOND, UTC)
            number, page = chance.randrange(clients), chance.randrange(500)
            client = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
            line = chance.choice((f"GET /img/{page}.png", f"GET /item.php?id={n}", "GET /", "POST /cart.php"))
            if n == requests // 2:
                client, line = "203.0.113.66", "POST /uploads/x.php"
            access.write(f'{client} - - [{when:%d/%b/%Y:%H:%M:%S %z}] "{line} HTTP/1.1" 200 {page} "-" "{_AGENT}"\n')


def main(requests: str = "1000000", clients: str = "20000") -> None:
    with TemporaryDirectory() as logs, TemporaryDirectory() as data:
        write_logs(Path(logs), int(requests), int(clients))
        with open_store(Path(data)) as store:
            began = time.process_time()
            ImportJob(sources_of([Path(logs)]), Options(host="web1")).into_store(store, "requests")
            print(f"{time.process_time() - began:.1f} s of CPU, {len(store.scan(Scan(), TIME_MAX)):,} nodes")
            answer = trace(Reader(store), Question(parse_selector("exe:/usr/bin/id"), Direction.BACKWARD))
            assert answer.story
            print(f"the trace shows {len(answer.nodes)} nodes: {answer.story.entries[0].reason}")
        sizes = [sum(file.stat().st_size for file in Path(folder).iterdir()) >> 20 for folder in (logs, data)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{sizes[0]} MiB of logs, {sizes[1]} MiB in the store, {peak} MiB of memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
