import csv
import io

from backtrail_graph.model.types import SECOND
from tests.api.support import serving
from tests.support.scene import EPOCH, Scene

CLIENT, SERVER = ("10.0.0.1", 5000), ("10.0.0.2", 80)


def test_a_timeline_is_ordered_by_the_estimated_offset_of_each_clock(tmp_path):
    client, server = Scene("client"), Scene("server", start=EPOCH - 3 * SECOND)
    curl, worker = client.process("/usr/bin/curl"), server.process("/usr/bin/worker")
    client.read(curl, client.file("/secret"))
    client.write(curl, client.connect(curl, CLIENT, SERVER))
    server.read(worker, server.accept(worker, SERVER, CLIENT))
    server.create(worker, "/got")
    with serving(tmp_path) as api:
        client.into(api.store)
        server.into(api.store)
        api.ok("POST", "cases", {"title": "Copy"})
        api.ok("POST", "cases/1/evidence", {"query": {"select": "file:/secret", "direction": "forward"}})
        table = api.get("cases/1/export", params={"format": "csv"}).text
    rows = list(csv.DictReader(io.StringIO(table)))
    kinds = [row["kind"] for row in rows]
    assert kinds.index("read") < kinds.index("clock") < kinds.index("create")
    assert "behind client's" in rows[kinds.index("clock")]["message"]
