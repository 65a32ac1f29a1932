"""Runs the Dockerfiles' steps in a bootstrapped Debian, with no container engine, and then tries each result.

Usage, as root: python -m bench.fleet.images [--architecture amd64|arm64] [server|collector]...

Each image is left in build/images/NAME-ARCHITECTURE.tar. It needs mmdebstrap and bubblewrap, and for another
architecture arch-test, and qemu-user-static registered with binfmt_misc.
The steps use this machine's network, certificates and package mirrors.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.fleet.image_archive import own_architecture, write_image

_CHECKOUT = Path(__file__).parents[2]
_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/pip.conf", "/etc/npmrc")
_MIRROR_VARIABLES = ("PIP_", "NPM_", "npm_", "NODE_", "SSL_", "REQUESTS_", "UV_")
_SUITES = {"12": "bookworm", "13": "trixie"}
_REPOSITORIES = {"server": "backtrail", "collector": "backtrail-collector"}
_TRIALS = {
    "server": "backtrail import /opt/backtrail/lib/*/site-packages/backtrail_cli/demo.btr && backtrail doctor"
    " && test -s /opt/backtrail/lib/*/site-packages/backtrail_api/static/index.html"
    " && mkdir /tmp/secrets && make-secrets /tmp/secrets && backtrail ingest --help >/dev/null",
    "collector": "with-secrets backtrail-collector --version",
}


class Stage:
    def __init__(self, base: Path, root: Path) -> None:
        subprocess.run(["cp", "--archive", base, root], check=True)
        self.root = root
        self.user = 0
        self.entrypoint: list[str] = []
        self.environment = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}

    def run(self, script: str) -> None:
        mirrors = {name: value for name, value in os.environ.items() if name.startswith(_MIRROR_VARIABLES)}
        with TemporaryDirectory() as lent:
            # The steps may rewrite the root's own certificates, so the machine's are lent under another name.
            for name, value in mirrors.items():
                if value.startswith("/") and Path(value).is_file():
                    shutil.copy(value, Path(lent, name))
                    mirrors[name] = f"/run/lent/{name}"
            options = ["--bind", str(self.root), "/", "--ro-bind", lent, "/run/lent"]
            options += [word for path in _NETWORK for word in ("--ro-bind-try", path, path)]
            _bubblewrap([*options, "--cap-add", "ALL"], self.environment | mirrors, script)

    def trial(self, script: str) -> None:
        """Runs a script as the manifests run the image: with its own user, a read-only root and no network."""
        options = ["--ro-bind", str(self.root), "/", "--perms", "1777", "--tmpfs", "/tmp", "--unshare-net"]
        user = f"setpriv --reuid={self.user} --regid={self.user} --clear-groups"
        _bubblewrap([*options, "--cap-add", "ALL"], self.environment | {"TRIAL": script}, f'{user} sh -c "$TRIAL"')

    def save(self, archive: Path, tag: str, architecture: str) -> None:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        config = {"Entrypoint": self.entrypoint, "Env": variables, "User": str(self.user)}
        write_image(archive, self.root, config, tag, architecture)

    def copy(self, origin: Path, sources: list[str], target: str) -> None:
        destination = self.root / target.lstrip("/")
        for source in (origin / name.lstrip("/") for name in sources):
            if source.is_dir():
                shutil.copytree(source, destination, symlinks=True, dirs_exist_ok=True)
            else:
                (destination if target.endswith("/") else destination.parent).mkdir(parents=True, exist_ok=True)
                shutil.copy(source, destination)


def _bubblewrap(options: list[str], environment: dict[str, str], script: str) -> None:
    command = ["/usr/bin/bwrap", *options, "--dev", "/dev", "--proc", "/proc", "--chdir", "/", "sh", "-c", script]
    subprocess.run(command, env=environment, check=True)


def bootstrapped(suite: str, architecture: str, folder: Path) -> Path:
    """Returns a base root file system of that suite, and makes it the first time."""
    if not (base := folder / suite).exists():
        mirror = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org")
        options = ["--quiet", "--variant=minbase", f"--architectures={architecture}"]
        subprocess.run(["mmdebstrap", *options, suite, base, f"{mirror}/debian"], check=True)
    return base


def build(dockerfile: Path, context: Path, folder: Path, architecture: str) -> Stage:
    stages: dict[str, Stage] = {}
    for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
        instruction, _, rest = line.partition(" ")
        print(line, flush=True)
        match instruction, rest.split():
            case "FROM", [image, *name] if image.startswith("debian:"):
                base = bootstrapped(_SUITES[image.removeprefix("debian:").partition(".")[0]], architecture, folder)
                stage = stages[name[-1] if name else ""] = Stage(base, folder / f"{dockerfile.stem}-{len(stages)}")
            case "RUN", _:
                stage.run(rest)
            case "COPY", [option, *sources, target] if option.startswith("--from="):
                stage.copy(stages[option.removeprefix("--from=")].root, sources, target)
            case "COPY", [*sources, target]:
                stage.copy(context, sources, target)
            case "ENV", [setting]:
                stage.environment.update([setting.partition("=")[::2]])
            case "USER", [user]:
                stage.user = int(user.partition(":")[0])
            case "ENTRYPOINT", _:
                stage.entrypoint = json.loads(rest)
                stage.trial(f"command -v {stage.entrypoint[0]}")
            case (("" | "#"), _):
                pass
            case _:
                sys.exit(f"{dockerfile}: cannot run {line!r}")
    return stage


@contextmanager
def materials() -> Iterator[tuple[Path, Path]]:
    """Yields a clone of the committed files, and a folder to work in."""
    with TemporaryDirectory() as name:
        context = Path(name, "context")
        subprocess.run(["git", "clone", "--quiet", _CHECKOUT, context], check=True)
        yield context, Path(name)


def build_image(name: str, architecture: str) -> Path:
    """Returns the archive of an image, which is tagged as the manifests name it."""
    archive = _CHECKOUT / f"build/images/{name}-{architecture}.tar"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with materials() as (context, folder):
        version = tomllib.loads((context / "pyproject.toml").read_text())["project"]["version"]
        image = build(context / f"docker/{name}.Dockerfile", context, folder, architecture)
        image.trial(_TRIALS[name])
        image.save(archive, f"registry.example.com/{_REPOSITORIES[name]}:{version}", architecture)
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--architecture", choices=["amd64", "arm64"], default=own_architecture())
    parser.add_argument("names", nargs="*", default=list(_TRIALS))
    options = parser.parse_args()
    for name in options.names:
        archive = build_image(name, options.architecture)
        print(f"The steps of {name}.Dockerfile ran, and the result works. It is in {archive}.")


if __name__ == "__main__":
    main()
