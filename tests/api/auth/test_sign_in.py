import re

import httpx
import pytest

from backtrail_api.auth import tokens
from tests.api.support import PASSWORD, Intrusion, serving
from tests.support.commands import TOKEN, eventually


def add(api, name="ann", role="analyst"):
    api.ok("POST", "accounts", {"name": name, "role": role, "password": PASSWORD})


def signed_in(api, **credentials):
    browser = api.as_()
    assert browser.post("session", json=credentials or {"username": "ann", "password": PASSWORD}).status_code == 200
    return browser


def role(browser):
    return browser.get("session").json().get("role")


def test_an_account_signs_in_and_follows_what_an_admin_does_to_it(any_api):
    add(any_api, "Ann")
    assert any_api.post("accounts", json={"name": "ANN", "role": "admin", "password": PASSWORD}).status_code == 409
    browser = signed_in(any_api)
    assert browser.get("session").json() == {"name": "ann", "role": "analyst", "has_password": True}
    any_api.ok("PATCH", "accounts/ann", {"role": "viewer"})
    assert role(browser) == "viewer"
    any_api.ok("PATCH", "accounts/ann", {"disabled": True})
    assert role(browser) is None
    assert browser.post("session", json={"username": "ann", "password": PASSWORD}).status_code == 401


def test_signing_out_or_a_new_password_ends_a_session_on_the_server(api):
    add(api)
    here, elsewhere, thief = signed_in(api), signed_in(api), api.as_()
    assert here.put("session/password", json={"current": "wrong", "new": PASSWORD * 2}).status_code == 400
    assert here.put("session/password", json={"current": PASSWORD, "new": PASSWORD * 2}).status_code == 204
    assert (role(here), role(elsewhere)) == ("analyst", None)
    thief.cookies = dict(here.cookies)
    assert role(thief) == "analyst"
    here.delete("session")
    assert role(thief) is None


def test_a_revoked_or_expired_token_stops_working_with_its_sessions(any_api):
    issued = any_api.ok("POST", "tokens", {"name": "script", "scope": "viewer"})
    script, browser = any_api.as_(issued["token"]), signed_in(any_api, token=issued["token"])
    assert (role(script), role(browser)) == ("viewer", "viewer")
    assert any_api.ok("GET", "tokens")["tokens"][0]["last_used"]
    any_api.ok("DELETE", f"tokens/{issued['id']}")
    assert (role(script), role(browser)) == (None, None)
    assert role(any_api.as_(tokens.issue(any_api.database, "old", "admin", "a test", hours=1e-9).token)) is None


def test_no_secret_is_stored(api, tmp_path):
    add(api)
    token, cookie = api.ok("POST", "tokens", {"name": "t", "scope": "admin"})["token"], signed_in(api).cookies
    signed_in(api, token=TOKEN)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert b"$argon2id$" in stored
    assert not [secret for secret in (token, PASSWORD, TOKEN, *cookie.values()) if secret.encode() in stored]
    assert (tmp_path / "data/cases.db").stat().st_mode & 0o77 == 0


def test_a_session_outlives_a_restart_but_not_its_hours_or_a_change_of_the_admin_token(tmp_path):
    with serving(tmp_path, token=f"{TOKEN}x\n") as api:
        assert role(api.as_(f"{TOKEN}x")) == "admin"
        cookies = dict(signed_in(api, token=f"{TOKEN}x").cookies)
    for token, expected in ((f"{TOKEN}x", "admin"), (f"{TOKEN}y", None)):
        with serving(tmp_path, token=token) as api, api.as_() as browser:
            browser.cookies = cookies
            assert role(browser) == expected
    with serving(tmp_path, session_hours=1.5 / 3600) as api, api.as_() as browser:
        browser.cookies = dict(signed_in(api, token=TOKEN).cookies)
        eventually(lambda: role(browser) is None)


def test_cookies_and_pages_are_locked_down(tmp_path):
    with serving(tmp_path, public_url="https://backtrail.example.org") as api:
        response = api.as_().post("session", json={"token": TOKEN})
        cookie = response.headers["set-cookie"]
        assert {"HttpOnly", "SameSite=strict", "Secure"} <= set(cookie.split("; "))
        assert "unsafe" not in response.headers["content-security-policy"]
        for site, status in (("same-origin", 201), ("same-site", 403)):
            headers = {"Cookie": cookie.partition(";")[0], "Sec-Fetch-Site": site}
            assert api.as_().post("cases", json={"title": "x"}, headers=headers).status_code == status


def test_guessing_is_limited_and_locks_out_nobody_else(tmp_path):
    with serving(tmp_path, sign_ins_per_minute=2) as api:
        add(api)
        guesses = [api.as_().post("session", json={"username": "bob", "password": "guess"}) for _ in range(3)]
        assert [guess.status_code for guess in guesses] == [401, 401, 429]
        assert guesses[-1].headers["retry-after"]
        for _ in range(3):
            signed_in(api)


def test_requests_and_bodies_are_limited(tmp_path):
    with serving(tmp_path, requests_per_minute=3) as api:
        assert api.post("session", json={"token": "x" * 5 * 2**20}).status_code == 413
        assert [api.get("hosts").status_code for _ in range(4)] == [200, 200, 200, 429]
        assert api.submit({"rule": "Alerts have a limit of their own"})
        assert api.with_scope("viewer").get("hosts").status_code == 200


def test_reads_exports_and_refusals_leave_a_trail_and_polling_leaves_one_line(any_api):
    Intrusion().into(any_api.store)
    viewer = any_api.with_scope("viewer", "vic")
    for _ in range(3):
        viewer.get("alerts")
    viewer.get("trace/backward", params={"select": "file:/tmp/run.sh"})
    viewer.post("export?format=csv", json={"query": {"select": "file:/tmp/run.sh"}})
    viewer.get("audit")
    trail = any_api.ok("GET", "audit", actor="token:vic")["entries"][::-1]
    assert [(entry["target"], entry["allowed"]) for entry in trail] == [
        ("/api/v1/alerts", True),
        ("/api/v1/trace/backward?select=file:/tmp/run.sh", True),
        ("/api/v1/export?format=csv", True),
        ("backward from file:/tmp/run.sh", True),
        ("/api/v1/audit", False),
    ]


@pytest.mark.slow
def test_serve_prints_a_working_link_at_each_start_until_there_is_an_admin(backtrail):
    def start():
        return backtrail.running("serve", "--listen", "127.0.0.1:0")

    issued = []
    for _ in range(2):
        with start() as server:
            origin, token = re.search(r"(http://[\d.:]+)/#token=(\S+)", server.stdout.readline()).groups()
            issued.append(token)
            for token in issued:
                headers = {"Authorization": f"Bearer {token}"}
                assert httpx.get(f"{origin}/api/v1/tokens", headers=headers, timeout=60, trust_env=False).is_success
    backtrail("accounts", "add", "root", "--role", "admin", input=f"{PASSWORD}\n")
    with start() as server:
        assert "token" not in server.stdout.readline()


@pytest.mark.parametrize("token", ["a", "hunter2hunter2", "a" * 40, "passwordpasswordpassword"])
def test_a_weak_admin_token_stops_the_start(backtrail, token):
    backtrail.env = {"BACKTRAIL_TOKEN": token}
    assert "easy to guess" in backtrail("serve", "--listen", "127.0.0.1:0", status=2).stderr


def test_wrong_tokens_are_slowed_down_and_issued_ones_keep_working(api):
    viewer, stranger = api.with_scope("viewer"), api.as_("not the token")
    assert [stranger.get("hosts").status_code for _ in range(11)] == [401] * 10 + [429]
    assert stranger.post("session", json={"token": TOKEN}).status_code == 429
    assert (api.get("hosts").status_code, viewer.get("hosts").status_code) == (429, 200)


def test_an_account_cannot_pass_for_the_servers_token_and_a_bad_name_gets_a_sentence(api):
    account = {"role": "admin", "password": PASSWORD}
    assert api.post("accounts", json=account | {"name": "Admin"}).status_code == 409
    (fault,) = api.post("accounts", json=account | {"name": "ann lee"}).json()["errors"]
    assert (fault["field"], fault["message"].startswith("Use only letters")) == ("name", True)
