"""Writes a root file system as an image of one layer, in the form that `docker load` and `ctr images import` read."""

import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

_LEFT_OUT_OF_SLIM_IMAGES = ("doc", "info", "locale", "man")


def own_architecture() -> str:
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def write_image(archive: Path, root: Path, config: dict[str, Any], tag: str, architecture: str) -> None:
    """`config` has the keys of the OCI image configuration, such as Entrypoint and Env."""
    unwanted = ["--exclude=./dev/*", *(f"--exclude=./usr/share/{name}" for name in _LEFT_OUT_OF_SLIM_IMAGES)]
    with NamedTemporaryFile() as layer, tarfile.open(archive, "w") as tar:
        subprocess.run(["tar", "--create", "--numeric-owner", *unwanted, "-f", layer.name, "-C", root, "."], check=True)
        tar.add(layer.name, "layer.tar")
        with Path(layer.name).open("rb") as content:
            layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"]}
        documents = {
            "config.json": {"architecture": architecture, "os": "linux", "config": config, "rootfs": layers},
            "manifest.json": [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}],
        }
        for name, document in documents.items():
            text, member = json.dumps(document).encode(), tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
