import json
import re
from pathlib import Path

import pytest

from backtrail_graph.model.operations import LINEAGE, OPERATIONS, operation_of, table_as_json, target_acts

ROOT = Path(__file__).parents[3]


def test_the_ui_has_the_current_table():
    assert json.loads((ROOT / "web/src/api/operations.json").read_text()) == json.loads(table_as_json())


def test_every_operation_of_the_stream_format_has_a_row():
    (page,) = (ROOT / "docs").rglob("stream*.md")
    table = page.read_text().partition("| `op` | From → to |")[2].partition("\n\n")[0]
    documented = {op for row in table.splitlines()[2:] for op in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert LINEAGE < documented <= OPERATIONS.keys()


@pytest.mark.parametrize(
    ("op", "source_kind", "expected"),
    [("read", "file", True), ("write", "process", False), ("map", "file", True), ("map", "process", False)],
)
def test_the_process_acts_whichever_way_the_data_flows(op, source_kind, expected):
    assert target_acts(operation_of(op), source_kind) is expected


def test_a_fork_and_its_exec_read_as_one_start():
    assert operation_of("fork", then_exec=True).active == "started"


def test_an_unknown_operation_is_described_by_its_name():
    assert operation_of("splice").passive == "splice by"
