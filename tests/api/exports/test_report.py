import hashlib
import json
import re
from html import unescape

import pytest

from backtrail_api.exports.caveats import caveats
from backtrail_api.exports.contents import contents_of_case
from backtrail_api.exports.story import Story
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents.service import incident_view
from backtrail_query.schemas import OmittedView
from bench.stories.runs import COMMITTED, Run
from tests.api.exports.ransomware import CLIENT, DOCUMENTS, MALWARE, SERVER, intrusion
from tests.api.support import serving
from tests.support.commands import Backtrail


@pytest.fixture(scope="module")
def backtrail(tmp_path_factory):
    backtrail = Backtrail(tmp_path_factory.mktemp("report"))
    backtrail.recording = intrusion().recording(backtrail.data / "web1.btr")
    backtrail.ending = backtrail("import", backtrail.recording).stderr
    return backtrail


def sections(page):
    """Returns each section's rows, list items and paragraphs as text, by its heading."""
    found = {}
    for heading, body in re.findall(
        r"<h2>(.*?)</h2>(.*?)</section>", page.replace("[.]", ".").replace("[:]", ":"), re.S
    ):
        lines = re.findall(r"<(?:tr|li|p|text)\b[^>]*>(?!<th)(.*?)</(?:tr|li|p|text)>", body)
        found[unescape(heading)] = [
            unescape(re.sub("<[^>]+>", "", it.replace("</td><td", "</td> | <td"))) for it in lines
        ]
    return found


@pytest.mark.parametrize("selector", ["incident", "file:/etc/cron.d/job"])
def test_a_report_tells_the_whole_story_from_any_part_of_it(backtrail, tmp_path, selector):
    if selector == "incident":
        selector = f"incident:{backtrail.json('incidents')['incidents'][0]['id']}"
    backtrail("report", selector, "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    report = sections(page)
    assert f"[{CLIENT}]:40000" in report["How they got in"][0]
    assert f"[{CLIENT}]:40000" in report["How one thing led to another"]
    assert "Full control (root) was gained on web1." in report["What was taken or changed"]
    assert {row.rpartition(" | ")[0] for row in report["Indicators"]} == {
        *(f"address | {CLIENT}", f"address | {SERVER}", "domain | evil.example", "url | hxxp://evil.example/x"),
        *("path | /tmp/x", "path | /etc/cron.d/job", f"sha256 | {MALWARE}"),
    }
    assert [re.sub(r" \(pid.*|\| web1 ", "", row.rpartition(" | ")[0]) for row in report["To clean up"]] == [
        *("Stop | x", "Remove | /etc/cron.d/job", "Remove | /tmp/x", "Undo the change | /etc/passwd"),
        "Replace the secret | /root/.ssh/id_rsa",
        "Restore | 150 items, 150 of them in /srv/docs; the appendix lists each",
    ]
    assert set(report["Appendix: restore on web1"]) == {f"{path}.locked" for path in DOCUMENTS}
    assert any(row.startswith("T1053.003 | Scheduled Task/Job: Cron") for row in report["ATT&CK techniques"])
    assert report["Sources"][-1].endswith(hashlib.sha256(backtrail.recording.read_bytes()).hexdigest())
    assert page.count("evidence is unsealed") == 1
    assert not re.search(r"\b(incident|file|id):\S", page)


def test_an_import_ends_on_the_overview(backtrail):
    assert re.search(r"New executables\n.* /tmp/x .*trace backward id:", backtrail.ending)
    assert "incident" in backtrail.ending.splitlines()[-1]


def test_the_files_name_chooses_the_format(backtrail, tmp_path):
    backtrail("report", "file:/tmp/x", "--output", tmp_path / "a.layer.json")
    cells = {it["techniqueID"]: it for it in json.loads((tmp_path / "a.layer.json").read_text())["techniques"]}
    assert (cells["T1053.003"]["score"], cells["T1053"]["showSubtechniques"]) == (1, True)
    assert "print it from a browser" in backtrail("report", "file:/tmp/x", "-o", tmp_path / "a.pdf", status=2).stderr


def test_an_analysts_sentences_replace_the_drafted_ones(backtrail):
    with serving(backtrail.data) as api:
        api.ok("POST", "cases", {"title": "Ransom", "evidence": {"query": {"select": "file:/tmp/x"}}})
        drafted = api.ok("GET", "cases/1/draft")
        api.ok("PATCH", "cases/1", {"version": 1, "root_cause": "The shop's search was open to injection."})
        report = sections(api.get("cases/1/export").text)
    assert report["How they got in"] == ["The shop's search was open to injection."]
    assert report["What to do"] == drafted["actions"].splitlines()
    assert "Remove /etc/cron.d/job and /tmp/x." in report["What to do"]


def test_a_limit_that_two_logs_share_is_given_once(backtrail):
    with serving(backtrail.data) as api:
        case = api.ok("POST", "cases", {"title": "Two logs", "evidence": {"query": {"select": "file:/tmp/x"}}})
        contents = contents_of_case(api.database, case["id"])
    contents.evidence[0].trace.omitted += [
        OmittedView(reason="not_logged", count=0, host="web1", message="no forks were logged", source=source)
        for source in ("sysmon", "audit")
    ]
    texts = [caveat.text for caveat in caveats(Story(contents))]
    assert [text for text in texts if "forks" in text] == ["no forks were logged (audit, sysmon)"]


def test_a_loop_that_encrypts_files_is_told_once_and_only_the_originals_are_restored(tmp_path):
    backtrail = Backtrail(tmp_path)
    backtrail("import", COMMITTED / "mass_encryption-1/audit-full")
    incident = backtrail.json("incidents")["incidents"][0]["id"]
    backtrail("report", f"incident:{incident}", "--output", tmp_path / "report.html")
    report = sections((tmp_path / "report.html").read_text())
    attacker = Run(COMMITTED / "mass_encryption-1").truth.roles["attack"].remote_ip
    assert attacker in report["How they got in"][0]
    with open_store(backtrail.data) as store:
        assert attacker in incident_view(Reader(store), incident).account[0].text
    assert sum("Command | openssl" in row for row in report["Key steps"]) == 3
    assert any(line.startswith("Damaged or deleted: 40 files") for line in report["What was taken or changed"])
    assert {f"{path}.lkd" for path in report["Appendix: restore on web1"]} == set(report["Appendix: set aside on web1"])
