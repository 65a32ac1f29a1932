"""The container engine as a service."""

from pathlib import Path

from bench.stories.guest import engine
from bench.stories.guest.machine import put, wait_until
from bench.stories.guest.stage import Stage
from bench.stories.truth import process

ENGINE = process("python3*", "*/engined *")
ENGINE_FOLDER = "/run/docker"
ENGINE_SOCKET = f"{ENGINE_FOLDER}/docker.sock"


def start_engine(stage: Stage, host: str) -> None:
    put("/usr/local/bin/engined", Path(engine.__file__).read_text())
    stage.start(host, f"/usr/bin/python3 -IS /usr/local/bin/engined {ENGINE_SOCKET}")
    wait_until(Path(ENGINE_SOCKET).exists, "the engine", seconds=600)
