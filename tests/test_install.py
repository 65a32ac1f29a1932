"""The two ways to install without a checkout. Both build what is committed."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def test_a_git_url_gives_a_wheel_that_serves_the_demo_with_its_ui(tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    # `pip install git+…` builds this same wheel and installs it; in two steps, one build tests both ways.
    run("uv", "venv", "--quiet", "--seed", "venv")
    run("venv/bin/pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}")
    (wheel,) = tmp_path.glob("backtrail-*.whl")
    run("uv", "pip", "install", "--quiet", "--python", "venv/bin/python", wheel)

    own_data = tmp_path / "own-data"
    command = ["venv/bin/backtrail", "demo", "--no-browser", "--listen", "127.0.0.1:0"]
    env = os.environ | {"BACKTRAIL_DATA": str(own_data)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            origin, page, token = re.search(
                r"(http://[\d.:]+)(/incidents/\w+)#token=(.*)", demo.stdout.readline()
            ).groups()
            with httpx.Client(
                base_url=origin, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
            ) as client:
                script = re.search(r'src="(/assets/[^"]+\.js)"', client.get(page).text)[1]
                assert "javascript" in client.get(script).headers["content-type"]
                assert client.get(f"/api/v1{page}").json()["entry_points"]
        finally:
            demo.terminate()
    assert not own_data.exists()
