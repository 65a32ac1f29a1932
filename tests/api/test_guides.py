"""Runs what the guides on sensors, access and cases tell the reader to run."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest
import yaml

from backtrail_api.settings import Settings
from backtrail_graph.model.types import SECOND
from tests.api.support import PASSWORD, Intrusion, eve, falco, fast, lines, notice, wazuh
from tests.support.commands import TOKEN, eventually

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs/guides"
EXAMPLE = "https://backtrail.example.org"
UPLOAD = ("10.0.0.5", 50000), ("198.51.100.23", 80)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


@pytest.fixture
def scene(api):
    scene = Intrusion()
    scene.into(api.store)
    return scene


@pytest.fixture
def shell(api, tmp_path):
    def run(script, *arguments, **options):
        env = {"BACKTRAIL_DATA": str(tmp_path / "data"), "BACKTRAIL_URL": api.origin, "BACKTRAIL_TOKEN": TOKEN}
        env |= {"ADMIN_TOKEN": TOKEN, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        command = ["bash", "-eo", "pipefail", "-c", script, "script", *arguments]
        result = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def matched(api):
    return [row["match"]["node"] for row in api.ok("GET", "alerts", quality="exact")["alerts"]]


def test_the_first_alert_and_the_webhook(api, scene, shell):
    setup, first, *_, webhook = blocks("ids.md", "sh")
    printed = shell(setup.replace("http://127.0.0.1:8750", api.origin) + first)
    assert re.search(r'"name": "203\.0\.113\.66:40000".*Entry points', printed, re.S)
    assert shell(webhook.replace("https://soar.example.org", api.origin)).startswith("whsec_")


def test_falco_and_falcosidekick(api, scene, shell):
    config = yaml.safe_load(blocks("ids.md", "yaml")[0])
    assert {"suggested_output": True} in config["append_output"]  # the list replaces Falco's own
    known = {
        "proc.pid": scene.shell.pid,
        "proc.pid.ts": scene.now,
        "proc.exepath": "/usr/bin/dash",
        "container.id": "host",
    }
    fields = {name: (known | {"evt.type": "execve"})[name] for name in config["append_output"][-1]["extra_fields"]}
    url = config["http_output"]["url"].replace(
        "https://falco:TOKEN@backtrail.example.org", api.origin.replace("//", f"//falco:{TOKEN}@")
    )
    shell('curl -fsS -d "$1" "$2"', json.dumps(falco(scene.now, **fields)), url)  # Falco posts with libcurl
    sidekick = dict(line.split("=", 1) for line in blocks("ids.md", "ini")[0].splitlines())
    header = sidekick["WEBHOOK_CUSTOMHEADERS"].replace("TOKEN", TOKEN).split(":")
    record = falco(scene.now, rule="Through the sidekick", **fields) | {"uuid": "1"}
    api.as_().post(sidekick["WEBHOOK_ADDRESS"].replace(EXAMPLE, api.origin), json=record, headers=[header])
    eventually(lambda: matched(api) == [scene.id(scene.shell)] * 2)


def test_suricata_and_zeek(api, scene, backtrail, tmp_path):
    backtrail.env = {"BACKTRAIL_URL": api.origin, "BACKTRAIL_TOKEN": TOKEN}
    records = {
        "eve.json": eve(scene.now, *UPLOAD, "From EVE"),
        "fast.log": fast(scene.now, *UPLOAD, ZoneInfo("Europe/Oslo")),
        "notice.log": notice(scene.now, *UPLOAD),
    }
    commands = [shlex.split(block) for block in blocks("ids.md", "sh") if "forward --follow" in block]
    for number, (_, *words) in enumerate(commands, 1):
        log = tmp_path / Path(words[3]).name
        log.write_text(lines(records.pop(log.name)))
        with backtrail.running(*words[:3], log, *words[4:]):
            eventually(lambda number=number: matched(api) == [scene.id(scene.upload)] * number)
    assert not records


def test_wazuh_and_the_own_format(api, scene, shell, tmp_path):
    config = {element.tag: element.text for element in ElementTree.fromstring(blocks("ids.md", "xml")[0])}
    (script,) = [block for block in blocks("ids.md", "sh") if block.startswith("#!")]
    (tmp_path / "alert").write_text(lines(wazuh(scene.now + SECOND, syscheck={"path": "/tmp/run.sh"})))
    shell(script, "alert", config["api_key"].replace("TOKEN", TOKEN), config["hook_url"].replace(EXAMPLE, api.origin))
    api.submit(blocks("ids.md", "json")[0])
    eventually(lambda: matched(api) == [scene.id(scene.shell), scene.id(scene.dropped)])


def test_cases(scene, shell, tmp_path):
    digest = shell("".join(blocks("cases.md", "sh"))).split()[0]
    report = (tmp_path / "report.html").read_text()
    assert [text for text in (digest, "A request ran a shell.", "VPN login by [masked]") if text not in report] == []


def test_accounts_and_tokens(api, shell):
    token, listed = shell("".join(blocks("access.md", "sh")), input=f"{PASSWORD}\n").splitlines()[1:]
    assert api.as_().post("session", json={"username": "ann", "password": PASSWORD}).json()["role"] == "admin"
    assert api.as_(token).get("hosts").is_success
    shell(f"backtrail tokens revoke {listed.split()[0]}")
    assert api.as_(token).get("hosts").status_code == 401


def test_the_single_sign_on_example_is_whole(monkeypatch, tmp_path):
    for line in blocks("access.md", "ini")[0].splitlines():
        monkeypatch.setenv(*line.split("=", 1))
    assert Settings(data=tmp_path).oidc_roles["soc"] == "analyst"
