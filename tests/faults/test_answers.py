"""Made-up logs, each in the shape of a real incident, and the answer that each must give."""

import json
from pathlib import Path

import pytest

from bench.stories.product import Product

LOGS = Path(__file__).with_name("answers")


@pytest.fixture
def imported(tmp_path):
    def load(name, host="h"):
        [log] = LOGS.glob(f"{name}.log*")
        product = Product(tmp_path)
        product.run("import", log, "--host", host)
        return product

    return load


def listed(view, *categories):
    return {item.name for item in view.impact if item.category in categories}


def drawn(view):
    return {node.path or node.name for node in view.nodes}


@pytest.mark.parametrize(
    ("log", "selector", "address"),
    [
        ("script-named-like-a-log", "file:/tmp/out", "192.0.2.66"),
        ("attacker-address-blames-admin", "ip:203.0.113.66", "203.0.113.66"),
        ("dropped-file-already-there", "pid:413", "192.0.2.66"),
    ],
)
def test_the_first_entry_point(imported, log, selector, address):
    assert imported(log).trace("backward", selector).entry_points[0].name.startswith(address)


@pytest.mark.parametrize("options", [[], ["--all"]])
@pytest.mark.parametrize(
    ("log", "pid", "category", "names"),
    [
        (
            "files-missing-from-impact",
            310,
            "file_left",
            "/tmp/miner /tmp/miner.log /run/user/1000/agent /usr/share/agent /dev/.agent /etc/hosts",
        ),
        ("files-missing-from-impact", 310, "persistence", "/etc/apt/apt.conf.d/99agent"),
        ("raw-socket-writes-libc", 1400, "data_sent", "192.0.2.5"),
        ("raw-socket-writes-libc", 1400, "file_left", ""),
        ("dropped-file-already-there", 410, "downloaded", "/srv/shop/kwork 192.0.2.66:8000"),
        ("dropped-file-already-there", 410, "data_sent", "198.51.100.9:4443"),
        ("dropped-file-already-there", 410, "process_alive", "kwork"),
        ("sudo-shadow-as-entry", 610, "secret_read", ""),
        ("sudo-shadow-as-entry", 610, "privilege_gained", "journalctl"),
        ("container-cron-not-persistence", 810, "persistence", "/mnt/host/etc/cron.d/tick"),
        (
            "argv-only-persistence",
            910,
            "persistence",
            "/etc/ld.so.preload /usr/lib/x86_64-linux-gnu/security/pam_env.so",
        ),
        ("locker-not-in-cleanup", 1010, "damaged", "/data/q0.pdf.sealed /data/q1.pdf.sealed /data/q2.pdf.sealed"),
        ("locker-not-in-cleanup", 1010, "file_left", "/opt/sealer"),
        ("locker-not-in-cleanup", 1010, "code_run", "/opt/sealer"),
    ],
)
def test_the_impact(imported, log, pid, category, names, options):
    assert listed(imported(log).trace("forward", f"pid:{pid}", *options), category) == set(names.split())


def test_a_reader_that_was_logged_before_its_writer_is_reached(imported):
    assert "/srv/secret" in drawn(imported("reader-logged-before-writer").trace("backward", "file:/tmp/copy", "--all"))


def test_a_path_tries_every_match_of_its_target(imported):
    path = json.loads(imported("path-to-an-earlier-match").run("path", "file:/srv/secret", "ip:192.0.2.80", "--json"))
    assert 330 in {node.get("pid") for node in path["nodes"]}


def test_a_busy_editor_does_not_hide_the_uploads(imported):
    view = imported("session-hides-uploads").trace("forward", "pid:200")
    assert {"scp", "39 more runs of scp", "192.0.2.80:22"} <= drawn(view)
    assert len(view.nodes) < 20
    assert len(listed(view, "file_left")) == 40


def test_an_account_check_is_no_entry_point(imported):
    view = imported("sudo-shadow-as-entry").trace("backward", "pid:613")
    assert "shadow" not in {entry.name for entry in view.entry_points + view.further_entry_points}


def test_a_login_leads_to_its_session(imported):
    product = imported("login-dead-end")
    assert 720 in {node.pid for node in product.trace("forward", "ip:192.0.2.44").nodes}
    assert "tar cf /tmp/k.tar /root/.ssh" in product.run("session", "pid:720")


def test_one_days_caveats_are_not_shown_for_another(imported):
    imported("stale-blind-spots-day1")
    view = imported("stale-blind-spots-day2").trace("forward", "pid:1110")
    assert not [caveat for caveat in view.omitted if "program starts" in caveat.message]


def test_a_hop_between_audit_logs_leads_to_the_first_login(imported):
    imported("lateral-a", "a")
    view = imported("lateral-b", "b").trace("backward", "file:/tmp/hop")
    assert view.entry_points[0].name.startswith("203.0.113.66")
    assert 1202 in {node.pid for node in view.nodes}
    assert all(edge.likely for edge in view.edges if edge.op == "transfer")
