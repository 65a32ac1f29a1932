"""Rules for groups of hosts, and escalations."""

from fastapi import APIRouter, Depends, Request

from backtrail_api.auth.guard import CurrentCaller, record_audit
from backtrail_api.control import escalations, rule_sets
from backtrail_api.control.schemas import (
    Escalation,
    GroupList,
    History,
    NewEscalation,
    NewRules,
    Profile,
    ProfileList,
    PublicationView,
    RuleCheck,
)
from backtrail_api.dependencies import Db, GraphReader
from backtrail_api.masking import choose_masking
from backtrail_api.routes.parameters import Cursor, Limit, Referenced
from backtrail_ingest.rules.parsing import parse_rules
from backtrail_ingest.rules.profiles import profiles
from backtrail_query.params import Subject

router = APIRouter(tags=["control"])


@router.get("/rules")
def list_groups(request: Request, database: Db) -> GroupList:
    """Each group that has rules or hosts."""
    return rule_sets.groups(database, request.app.state.store)


@router.get("/rules/{group}")
def list_publications(group: str, database: Db, cursor: Cursor = None, limit: Limit = 20) -> History:
    """Newest first."""
    return rule_sets.history(database, group, cursor, limit)


@router.put("/rules/{group}")
def publish_rules(group: str, body: NewRules, request: Request, caller: CurrentCaller, database: Db) -> PublicationView:
    """Replaces the rules of the group's hosts. A bad document is refused with its line."""
    document = parse_rules(body.text.encode(errors="surrogatepass"))
    published = rule_sets.publish(database, group, document, caller.name)
    record_audit(request, caller.name, f"{published.version}, to {group}")
    return published


@router.delete("/rules/{group}")
def withdraw_rules(group: str, caller: CurrentCaller, database: Db) -> PublicationView:
    """The group's hosts go back to the rules of their own files."""
    return rule_sets.withdraw(database, group, caller.name)


@router.post("/rule-checks")
def check_rules(body: NewRules) -> RuleCheck:
    """Reads a document as publishing would, and sends it nowhere. A bad one is refused with its line."""
    document = parse_rules(body.text.encode(errors="surrogatepass"))
    return RuleCheck(version=document.version, level=document.level, rules=len(document.rules))


@router.get("/profiles")
def list_profiles() -> ProfileList:
    """Rule documents to start from."""
    return ProfileList(profiles=[Profile(**it._asdict()) for it in profiles().values()])


@router.post("/escalations", status_code=202, dependencies=[Depends(choose_masking)])
def escalate(
    body: NewEscalation, request: Request, caller: CurrentCaller, reader: GraphReader, references: Referenced
) -> Escalation:
    """Records a process and all below it in full for a time, whatever its host's level and rules."""
    node = Subject(body.select, references, host=body.host).node(reader)
    escalation = escalations.escalate(request.app.state.settings, reader, node, body.seconds)
    record_audit(request, caller.name, escalations.describe(escalation))
    return escalation
