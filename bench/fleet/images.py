"""Runs the Dockerfiles' steps in a bootstrapped Debian, with no container engine, and then tries each result.

Usage, as root: python -m bench.fleet.images [server|collector]...

Each image is left in build/images/NAME.tar. It needs mmdebstrap and bubblewrap.
The steps use this machine's network, certificates and package mirrors.
"""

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

from bench.fleet.image_archive import write_image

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

    def save(self, archive: Path, tag: str) -> None:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        write_image(archive, self.root, {"Entrypoint": self.entrypoint, "Env": variables, "User": str(self.user)}, tag)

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


def bootstrapped(suite: str, folder: Path) -> Path:
    """Returns a base root file system of that suite, and makes it the first time."""
    if not (base := folder / suite).exists():
        mirror = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org")
        subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", suite, base, f"{mirror}/debian"], check=True)
    return base


def build(dockerfile: Path, context: Path, folder: Path) -> Stage:
    stages: dict[str, Stage] = {}
    for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
        instruction, _, rest = line.partition(" ")
        print(line, flush=True)
        match instruction, rest.split():
            case "FROM", [image, *name] if image.startswith("debian:"):
                base = bootstrapped(_SUITES[image.removeprefix("debian:").partition(".")[0]], folder)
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


def build_image(name: str) -> Path:
    """Returns the archive of an image, which is tagged as the manifests name it."""
    archive = _CHECKOUT / f"build/images/{name}.tar"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with materials() as (context, folder):
        version = tomllib.loads((context / "pyproject.toml").read_text())["project"]["version"]
        image = build(context / f"docker/{name}.Dockerfile", context, folder)
        image.trial(_TRIALS[name])
        image.save(archive, f"registry.example.com/{_REPOSITORIES[name]}:{version}")
    return archive


def main(*names: str) -> None:
    for name in names or _TRIALS:
        print(f"The steps of {name}.Dockerfile ran, and the result works. It is in {build_image(name)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
