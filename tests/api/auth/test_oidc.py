import re
from urllib.parse import unquote

import pytest

from backtrail_api.settings import Settings
from backtrail_graph.errors import BadInputError
from tests.api.support import PASSWORD, serving
from tools.services.oidc import OidcProvider
from tools.services.server import free_port

pytestmark = pytest.mark.services

PEOPLE = {
    "u1": {"preferred_username": "Ann", "groups": ["staff", "soc"]},
    "u2": {"preferred_username": "bob", "groups": ["sales"]},
    "u3": {"preferred_username": "root", "groups": ["staff"]},
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("oidc"), free_port()
    with OidcProvider(folder / "provider", f"http://127.0.0.1:{port}/api/v1/session/oidc/callback", PEOPLE) as provider:
        settings = {
            "oidc_issuer": provider.issuer,
            "oidc_client_id": provider.CLIENT_ID,
            "oidc_client_secret": provider.CLIENT_SECRET,
            "oidc_roles": {"staff": "viewer", "soc": "analyst"},
        }
        with serving(folder / "data", port=port, **settings) as client:
            yield client


def to_callback(browser, login, page="/"):
    """Goes through the provider's sign-in and consent forms."""
    response = browser.get(browser.base_url.join(browser.get("session/methods").json()["oidc"]), params={"next": page})
    while "/oidc/callback?" not in (location := response.headers.get("location", "")):
        if location:
            response = browser.get(response.url.join(location))
        else:
            action, prompt = re.search(r'action="([^"]+)".*?name="prompt" value="(\w+)"', response.text, re.S).groups()
            response = browser.post(response.url.join(action), data={"prompt": prompt, "login": login, "password": "x"})
    return location


def test_the_best_of_a_persons_groups_gives_the_role_and_the_link_is_kept(api):
    browser = api.as_()
    assert browser.get(to_callback(browser, "u1", "/cases/7?tab=notes")).headers["location"] == "/cases/7?tab=notes"
    assert browser.get("session").json() == {"name": "ann", "role": "analyst", "has_password": False}
    api.ok("PATCH", "accounts/ann", {"disabled": True})
    again = api.as_()
    assert "disabled" in again.get(to_callback(again, "u1")).headers["location"]


def test_a_person_in_no_listed_group_is_turned_away(api):
    browser = api.as_()
    assert unquote(browser.get(to_callback(browser, "u2")).headers["location"]).startswith("/#error=bob is in no group")
    assert browser.get("session").status_code == 401


def test_a_name_does_not_open_the_local_account_that_has_it(api):
    api.ok("POST", "accounts", {"name": "root", "role": "admin", "password": PASSWORD})
    browser = api.as_()
    browser.get(to_callback(browser, "u3"))
    session = browser.get("session").json()
    assert (session["name"] == "root", session["role"]) == (False, "viewer")


def test_a_callback_works_only_in_the_browser_that_began_it_and_leads_only_here(api):
    other = api.as_()
    assert other.get(to_callback(api.as_(), "u3")).headers["location"].startswith("/#error=")
    assert other.get("session").status_code == 401
    for page in ("//elsewhere.example", "/\\elsewhere.example", "https://elsewhere.example"):
        assert other.get("session/oidc", params={"next": page}).status_code == 422


def test_half_a_configuration_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="BACKTRAIL_OIDC_CLIENT_ID"):
        Settings(data=tmp_path, oidc_issuer="https://id.example.org")
