"""Every route against every role. The table is written out again here, so that a new route must be thought about."""

import re

import pytest

from backtrail_api.app import routes_only
from tests.api.support import serving

RANKS = ["nobody", "sensor", "viewer", "analyst", "admin"]
LEAST = {
    "nobody": "health readiness metrics sign_in sign_out sign_in_methods start_oidc finish_oidc",
    "sensor": "get_alert",
    "viewer": """get_session change_password list_people list_alerts list_cases get_case get_evidence
        compare_evidence export_case export_trace list_datasets list_loaded list_groups list_publications
        get_source list_source_files get_overview draft_report get_archive get_restore
        get_import list_profiles list_alert_filters list_incidents get_incident list_suppressions""",
    "analyst": """triage_alert import_file open_case change_case attach_alerts detach_alert tag_technique
        cancel_import start_restore cancel_restore
        untag_technique add_note change_note delete_note freeze_evidence delete_evidence export_frames escalate
        download_evidence
        triage_alerts choose_match check_rules delete_case triage_incident open_incident_case lift_suppression""",
    "admin": """list_accounts create_account change_account list_tokens create_token revoke_token list_webhooks
        create_webhook delete_webhook list_audit delete_dataset publish_rules withdraw_rules try_webhook
        list_audit_filters""",
}
ALLOWED = {name: RANKS[RANKS.index(least) :] for least, names in LEAST.items() for name in names.split()}
ALLOWED["post_alerts"] = ["sensor", "analyst", "admin"]
ROUTES = [
    pytest.param(method, path, route, id=route["operationId"])
    for path, methods in routes_only().openapi()["paths"].items()
    for method, route in methods.items()
]


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("policy")) as api:
        yield {"nobody": api.as_()} | {scope: api.with_scope(scope) for scope in RANKS[1:]}


@pytest.mark.parametrize(("method", "path", "route"), ROUTES)
def test_a_route_admits_exactly_its_roles(clients, method, path, route):
    asks_the_graph = method == "get" and route["tags"] == ["graph"]
    allowed = RANKS[2:] if asks_the_graph else ALLOWED[route["operationId"]]
    for role, client in clients.items():
        status = client.request(method, client.base_url.join(re.sub(r"\{\w+\}", "1", path))).status_code
        if role in allowed:
            assert status not in (401, 403, 405), role
            assert status < 500, role
        else:
            assert status == (401 if role == "nobody" else 403), role
