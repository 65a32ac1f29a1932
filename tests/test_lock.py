"""The lock must keep up with pyproject.toml, since tools/setup installs nothing that it lacks."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_every_dependency_is_locked_with_hashes_at_a_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lock = "".join((ROOT / "tools" / name).read_text() for name in ("constraints.txt", "uv.txt"))
    versions = dict(re.findall(r"^([\w.-]+)==(\S+) .*\\\n +--hash=sha256:", lock, re.MULTILINE))

    for group in project["project"]["dependencies"], *project["dependency-groups"].values():
        for wanted in map(Requirement, group):
            version = versions.get(canonicalize_name(wanted.name))
            assert version, f"{wanted} is not locked; run tools/lock"
            assert version in wanted.specifier, f"{wanted} is locked at {version}; run tools/lock"
    assert "/" not in lock.replace("tools/lock", ""), "the lock names a registry or a path"
