"""The table of the roles that may call each route."""

from typing import NamedTuple

from fastapi import HTTPException

from backtrail_api.auth.schemas import Scope

_ADMINS = frozenset({"admin"})
ANALYSTS = _ADMINS | {"analyst"}
_VIEWERS = ANALYSTS | {"viewer"}

PUBLIC = {"health", "readiness", "metrics", "sign_in", "sign_out", "sign_in_methods", "start_oidc", "finish_oidc"}

_SCOPES = {
    "post_alerts": ANALYSTS | {"sensor"},
    "get_alert": _VIEWERS | {"sensor"},
    "change_password": _VIEWERS,
    "export_trace": _VIEWERS,
    **dict.fromkeys(("export_frames", "download_evidence"), ANALYSTS),  # neither can be masked
    "escalate": ANALYSTS,
    **dict.fromkeys(("start_restore", "cancel_restore"), ANALYSTS),
    **dict.fromkeys(("triage_incident", "open_incident_case", "lift_suppression"), ANALYSTS),
    **dict.fromkeys(("triage_alert", "triage_alerts", "choose_match", "check_rules"), ANALYSTS),
    **dict.fromkeys(("import_file", "cancel_import", "open_case", "change_case", "delete_case"), ANALYSTS),
    **dict.fromkeys(("attach_alerts", "detach_alert", "tag_technique", "untag_technique"), ANALYSTS),
    **dict.fromkeys(("add_note", "change_note", "delete_note", "freeze_evidence", "delete_evidence"), ANALYSTS),
    **dict.fromkeys(("list_accounts", "list_tokens", "list_webhooks", "list_audit", "list_audit_filters"), _ADMINS),
}


class Caller(NamedTuple):
    name: str
    scope: Scope
    account: str | None = None
    token: str | None = None  # its id; BACKTRAIL_TOKEN has neither an id nor an account
    has_password: bool = False


def scopes_for(method: str, operation: str) -> frozenset[str]:
    """Returns the scopes that may call a route. An unlisted GET is open to viewers, and any other to admins only."""
    return _SCOPES.get(operation, _VIEWERS if method == "GET" else _ADMINS)


def require_author(caller: Caller, author: str) -> None:
    """Raises 403 unless the caller is the author or an admin."""
    if caller.name != author and caller.scope != "admin":
        raise HTTPException(403, f"only {author} or an admin may change this")
