"""Mutated logs never crash an import, and what they give can always be stored. FUZZ_ROUNDS makes it longer."""

import os
import random
import re
import subprocess
from contextlib import suppress
from io import BytesIO

import pytest

from backtrail_graph.errors import BadInputError
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import Source
from backtrail_ingest.stream.frames import decode_frame, encode_frame
from bench.logs.workload import Workload
from tests.ingest.logs.examples import EXAMPLES

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
TOKEN = re.compile(rb'"[^"\n]*"|\w+|.', re.DOTALL)
ODD = [
    *(b"", b"0", b"1", b"-1", b"100", b"9" * 19, b"9" * 30, b"1e999", b"1.5", b"null", b"true", b"[]", b"{}", b'""'),
    *(b'"', b'"\\ud800"', b'"/"', b'".."', b"\xff", b"\0", b" ", b"\n", b"=", b"(", b"[[1]]", b'{"value":[1]}', b"FF"),
]


def mutated(log, rng):
    tokens = TOKEN.findall(log)
    for _ in range(rng.choice([1, 3, 10, 40])):
        tokens[rng.randrange(len(tokens))] = rng.choice(ODD if rng.random() < 0.6 else tokens)
    lines = b"".join(tokens).splitlines(keepends=True)
    return b"".join(rng.choices(lines, k=len(lines)) if rng.random() < 0.2 else lines)


@pytest.mark.parametrize(
    "name", [*(name for name in EXAMPLES if " in " not in name), "sysmon in sentinel", "day", "-i"]
)
def test_mutations(graph, log, lines, name):
    workload, rng = Workload(log), random.Random(name)
    for _ in range(5):
        workload.step()
    original = EXAMPLES.get(name, "".join(lines)).encode()
    if name == "-i":
        original = subprocess.run(["ausearch", "-i", "-if", graph.write(original)], capture_output=True).stdout
    loader = Loader(graph.store, "fuzz")
    for _ in range(ROUNDS):
        job = ImportJob([Source("log", stream=BytesIO(mutated(original, rng)))], Options(host="web1"))
        with suppress(BadInputError):
            job.into_stream(lambda batch: loader.add(framed(batch)))
    loader.flush()
    assert graph.find("exe:/usr/bin/curl") or graph.find("exe:/usr/sbin/nginx")


def framed(batch):
    """A frame's reader checks the type and range of every value."""
    decoded = decode_frame(encode_frame(batch))
    assert not decoded.unknown
    return decoded
