"""A real OpenID provider: the npm package oidc-provider, with its development sign-in page."""

import fcntl
import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx
from platformdirs import user_cache_path

from tools.services.server import Server

_PACKAGE = "oidc-provider@8.8.1"


def _modules() -> Path:
    folder = user_cache_path("backtrail") / _PACKAGE
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "package-lock.json").exists():
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run(["npm", "install", "--prefix", str(folder), *options, _PACKAGE], check=True)
    return folder / "node_modules"


class OidcProvider(Server):
    CLIENT_ID = "backtrail"
    CLIENT_SECRET = "a-client-secret-for-the-tests-only"

    def __init__(self, folder: Path, callback: str, people: Mapping[str, Mapping[str, object]]) -> None:
        """Configures the provider. `people` maps each login to its claims."""
        super().__init__(folder)
        self.issuer = f"http://127.0.0.1:{self.port}"
        client = {"client_id": self.CLIENT_ID, "client_secret": self.CLIENT_SECRET, "redirect_uris": [callback]}
        (folder / "settings.json").write_text(json.dumps({"port": self.port, "client": client, "people": people}))
        (folder / "node_modules").symlink_to(_modules())
        shutil.copy(Path(__file__).with_suffix(".mjs"), folder)

    def command(self) -> Sequence[str]:
        return ["node", "oidc.mjs", "settings.json"]

    def answers(self) -> bool:
        try:
            return httpx.get(f"{self.issuer}/.well-known/openid-configuration", trust_env=False).is_success
        except httpx.TransportError:
            return False
