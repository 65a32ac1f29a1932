"""An APT repository in the outside world."""

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from bench.stories.guest.machine import put, sh
from bench.stories.guest.stage import Stage


class Package(NamedTuple):
    name: str
    install_script: str
    files: dict[str, bytes]
    version: str = "1.0"
    depends: str = ""


def open_registry(stage: Stage, files: dict[str, bytes]) -> str:
    """Points the hosts' APT at a repository of these files, and returns its address."""
    stage.world.files |= files
    put("/etc/apt/sources.list", "deb [trusted=yes] http://packages.example/ ./\n")
    put("/var/lib/dpkg/status", "")
    sh("""
        mkdir -p /etc/apt/apt.conf.d /etc/apt/preferences.d /var/lib/apt/lists/partial /var/log/apt
        mkdir -p /var/cache/apt/archives/partial /var/lib/dpkg/info /var/lib/dpkg/updates
    """)
    return stage.world.name("packages", stage.address())


def published(*packages: Package) -> dict[str, bytes]:
    """Returns a repository's files by name, its index among them."""
    files, index = {}, ""
    for package in packages:
        name, tree = package.name, Path("/run/packages", f"{package.name}_{package.version}")
        control = f"Package: {name}\nVersion: {package.version}\nArchitecture: all\nMaintainer: nobody\n"
        control += f"Description: {name}\n" + (f"Depends: {package.depends}\n" if package.depends else "")
        put(tree / "DEBIAN/control", control)
        put(tree / "DEBIAN/postinst", f"#!/bin/sh\n{package.install_script}\n", 0o755)
        for path, content in package.files.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(content)
        sh(f"dpkg-deb -Zgzip --build {tree} >/dev/null")
        files[f"{tree.name}.deb"] = built = Path(f"{tree}.deb").read_bytes()
        index += f"{control}Filename: {tree.name}.deb\nSize: {len(built)}\nSHA256: {sha256(built).hexdigest()}\n\n"
    return files | {"Packages": index.encode()}
