"""Seals a scene's batches with the collector's own C code, at any time that a test chooses."""

import ctypes
import struct
import subprocess
from pathlib import Path

import google_crc32c

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.frames import encode_frame
from tests.support.scene import Scene

ROOT = Path(__file__).parents[2]
SEAL_SIZE = 516
PERIOD = 2**34


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("capacity", ctypes.c_size_t))


def build_library(folder):
    names = ("seal/seal", "seal/keys", "core/state", "core/host_files", "core/support", "core/buffer")
    sources = [ROOT / f"collector/src/{name}.c" for name in names]
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/collector/src", f"-I{ROOT}/collector/include"]
    subprocess.run(["gcc", *flags, *sources, "-lsodium", "-o", folder / "seal.so"], check=True)
    library = ctypes.CDLL(folder / "seal.so")
    library.seal_open.restype = ctypes.c_void_p
    assert library.sodium_init() >= 0
    return library


def with_checksum(frame):
    """The frame with a correct checksum, which anyone who edits it can compute."""
    return frame[:16] + struct.pack("<I", google_crc32c.value(frame[:16] + frame[20:])) + frame[20:]


class Sealer:
    """A collector's state folder."""

    def __init__(self, library, folder):
        self.library, self.folder = library, folder
        folder.mkdir(exist_ok=True)

    @property
    def key(self):
        return (self.folder / "seal-key").read_text().strip()

    def open(self, envelope):
        seal = self.library.seal_open(bytes(self.folder), envelope.host, ctypes.c_uint64(envelope.until))
        return seal and ctypes.c_void_p(seal)

    def seal(self, batches):
        """One run of the collector."""
        seal = self.open(batches[0].envelope)
        frames = [self._frame(seal, batch) for batch in batches]
        self.library.seal_free(seal)
        return frames

    def _frame(self, seal, batch):
        plain = encode_frame(batch)
        room = ctypes.create_string_buffer(plain[:6] + struct.pack("<H", SEAL_SIZE) + plain[8:], len(plain) + 1024)
        frame = Buffer(ctypes.addressof(room), len(plain), len(room))
        numbers = map(ctypes.c_uint64, (batch.envelope.seq, batch.envelope.until))
        self.library.seal_frame(seal, ctypes.byref(frame), *numbers)
        return with_checksum(room.raw[: frame.size])


def intrusion(frames=6, *, seconds=5, dropped="/tmp/dropped", **fields):
    """A run in which each frame holds one more file that the same shell wrote."""
    scene = Scene(**fields)
    shell = scene.process("/bin/sh")
    for seq in range(frames):
        scene.create(shell, f"{dropped}{seq}")
        scene.wait(seconds)
        scene.batcher.advance(scene.now)
        scene.cut(final=seq == frames - 1)
    return scene.batches


def after(batches, seconds):
    return batches[-1].envelope.until + seconds * SECOND
