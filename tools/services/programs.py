"""Programs from conda-forge and Debian, fetched on first use."""

import fcntl
import shutil
import socket
import subprocess
from pathlib import Path
from unittest import SkipTest

from platformdirs import user_cache_path


def _from_conda(package: str, folder: Path) -> None:
    if not shutil.which("micromamba"):
        raise SkipTest(f"{package} comes from conda-forge; install micromamba to fetch it")
    create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", str(folder), package], check=True)


def _from_debian(package: str, folder: Path) -> None:
    """Unpacks the package without installing it, since installing would start its server."""
    folder.mkdir()
    subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True, capture_output=True)
    subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder], check=True)
    (folder / "bin").symlink_to("usr/bin")


_SOURCES = {
    "kube-apiserver": (_from_conda, "kubernetes-server=1.34.3"),
    "kube-controller-manager": (_from_conda, "kubernetes-server=1.34.3"),
    "kube-scheduler": (_from_conda, "kubernetes-server=1.34.3"),
    "kubelet": (_from_conda, "kubernetes-node=1.34.3"),
    "kubectl": (_from_conda, "kubernetes-client=1.34.3"),
    "etcd": (_from_conda, "etcd=3.4.16"),
    "docker-compose": (_from_conda, "docker-compose=5.5.1"),
    "rclone": (_from_conda, "rclone=1.73.3"),
    "promtool": (_from_debian, "prometheus"),
    "containerd": (_from_debian, "containerd"),
    "runc": (_from_debian, "runc"),
    "bridge": (_from_debian, "containernetworking-plugins"),
}


def program(name: str) -> Path:
    fetch, package = _SOURCES[name]
    folder = user_cache_path("backtrail", ensure_exists=True) / package.replace("=", "-")
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fetch(package, folder)
            (folder / "complete").touch()
    return next(path for place in ("bin", "usr/sbin", "usr/lib/cni") if (path := folder / place / name).exists())


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
