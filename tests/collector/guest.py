"""Runs a script of inside/ in the guest, and asks questions of what it recorded."""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from backtrail_graph.stores import open_store
from backtrail_graph.tracking.find import find
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.builder import build
from backtrail_ingest.rules.profiles import profiles
from backtrail_ingest.stream.frames import read_frames
from tests.support.scene import ask

ROOT = Path(__file__).parents[2]
INSIDE = Path(__file__).with_name("inside")
COLLECTOR = ROOT / "build/backtrail-collector"
WITHOUT_LSM = "-a", "lsm=landlock,yama"
KERNELS = {
    "6.1": ("-k", "6.1"),
    "6.12": ("-k", "6.12"),
    "6.18": ("-k", "6.18"),
    "newest": ("-k", "newest"),
    "6.1-without-lsm": ("-k", "6.1", *WITHOUT_LSM),
    "newest-without-lsm": ("-k", "newest", *WITHOUT_LSM),
}
ARM64 = pytest.param(("-k", "6.12", "-A"), id="arm64", marks=pytest.mark.long)


def kernels(*usual):
    """Every kernel as a fixture's parameter. Those that are not named run only among the long tests."""
    return [pytest.param(it, id=name, marks=() if name in usual else pytest.mark.long) for name, it in KERNELS.items()]


def make(*arguments):
    subprocess.run(["make", "--silent", "-C", ROOT, *arguments], check=True)


def build_natively():
    """Returns the collector, and the command that compiles for the same machine."""
    make("collector")
    return COLLECTOR, ["gcc"]


def arm64_variables():
    """Returns what makes `make` build for arm64."""
    if not all(map(shutil.which, ["mmdebstrap", "qemu-system-aarch64", "ld.lld-19"])):
        pytest.skip("it needs the packages mmdebstrap, qemu-system-arm and lld-19")
    root = subprocess.check_output([ROOT / "tools/guest.d/fetch-arm64-root"], text=True).strip()
    return "MACHINE=aarch64", f"SYSROOT={root}", "BUILD=build/arm64"


def build_for_arm64():
    variables = arm64_variables()
    make("collector", *variables)
    compiler = ["clang-19", "--target=aarch64-linux-gnu", variables[1].replace("SYSROOT", "--sysroot"), "-fuse-ld=lld"]
    return ROOT / "build/arm64/backtrail-collector", compiler


class Boot:
    """One boot of the guest, with `folder` shared."""

    def __init__(self, folder, script, *options, init=None):
        """`init` is a line for the guest's first process to run, with {} for the script."""
        shutil.copytree(INSIDE, folder, dirs_exist_ok=True)
        collector, compiler = build_for_arm64() if "-A" in options else build_natively()
        shutil.copy(collector, folder)
        for profile in profiles().values():
            (folder / f"{profile.name}.yaml").write_text(profile.text)
        helper = ["-O1", "-static", INSIDE / "helper.c", "-luring", "-o", folder / "helper"]
        subprocess.run([*compiler, *helper], check=True)
        self.folder, self.has_lsm = folder, WITHOUT_LSM[1] not in options
        with (folder / "log").open("w") as log:
            python = ["/usr/bin/python3", "-BS", *script]
            inside = ["eval", init.format(shlex.join(python))] if init else python
            command = [ROOT / "tools/guest", "-t", "800", *options, folder, *inside]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def finish(self):
        assert self.process.wait() == 0, self.log
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def notes(self, scene):
        path = self.folder / "notes" / f"{scene}.json"
        assert path.exists(), f"the scene did not get to its end:\n{self.log}"
        return json.loads(path.read_text())

    def recording(self, name):
        with (self.folder / f"{name}.btr").open("rb") as file:
            return Recording(
                Path(tempfile.mkdtemp(dir=self.folder, suffix=".data")), [frame.batch for frame in read_frames(file)]
            )


class Recording:
    def __init__(self, folder, batches):
        self.folder, self.batches = folder, batches
        self.updates = [build(batch) for batch in batches]
        self.edges = {edge.key: edge for update in self.updates for edge in update.edges}.values()
        with open_store(folder) as store:
            store.apply(self.updates, "recording")

    def trace(self, direction, selector, **question):
        with open_store(self.folder) as store:
            return ask(store, direction, selector, exact=True, **question)

    def find(self, selector):
        with open_store(self.folder) as store:
            return find(Reader(store), parse_selector(selector), 1000).nodes

    def node(self, selector):
        (only,) = self.find(selector)
        return only

    def images(self, pid):
        return sorted(self.find(f"pid:{pid}"), key=lambda image: image.facts.started)

    def edges_into(self, node):
        return sorted((edge for edge in self.edges if edge.target == node.id), key=lambda edge: edge.first)

    def edges_from(self, node):
        return sorted((edge for edge in self.edges if edge.source == node.id), key=lambda edge: edge.first)

    def events(self, kind):
        return [event for batch in self.batches for event in batch.events if isinstance(event, kind)]

    def lost(self):
        return [loss for batch in self.batches for loss in batch.envelope.lost]

    def avoidably_lost(self):
        """From 6.18 on, Debian's kernel can preempt a task within a hook, and then skips that hook."""
        preempts = [int(part) for part in re.findall(r"\d+", self.batches[0].envelope.kernel)] >= [6, 18]
        return [loss for loss in self.lost() if not (preempts and loss.reason == "hook_skipped")]


def paths_in(trace):
    return {name.path for node in trace.nodes for name in node.names}


def leak_in(recording, scene):
    """The nodes and operations on the ways from a scene's secret to its `out`; none if there is no way."""
    forward = recording.trace("forward", f"file:/srv/{scene}/secret")
    backward = recording.trace("backward", f"file:/srv/{scene}/out")
    reached = {node.id for node in forward.nodes}
    between = [node for node in backward.nodes if node.id in reached]
    assert (backward.start.id in reached) == (forward.start in backward.nodes), "the two directions disagree"
    if backward.start.id not in reached:
        return [], set()
    return between, {edge.op for edge in set(forward.edges) & set(backward.edges)}
