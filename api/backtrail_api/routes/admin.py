"""Accounts, tokens, webhooks and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from backtrail_api.alerts import webhooks
from backtrail_api.alerts.schemas import AttemptView, IssuedWebhook, NewWebhook, WebhookList
from backtrail_api.alerts.webhook_sender import WebhookSender
from backtrail_api.auth import accounts, audit, tokens
from backtrail_api.auth.audit import AuditQuery
from backtrail_api.auth.guard import CurrentCaller, record_audit
from backtrail_api.auth.schemas import (
    AccountChange,
    AccountList,
    AccountView,
    AuditFilters,
    AuditList,
    IssuedToken,
    NewAccount,
    NewToken,
    TokenList,
)
from backtrail_api.dependencies import Db
from backtrail_graph.errors import ConflictError

router = APIRouter(tags=["admin"])


@router.get("/accounts")
def list_accounts(database: Db) -> AccountList:
    return AccountList(accounts=accounts.listing(database))


@router.post("/accounts", status_code=201)
def create_account(body: NewAccount, request: Request, caller: CurrentCaller, database: Db) -> AccountView:
    account = accounts.create(database, body)
    record_audit(request, caller.name, f"{account.name}, as {account.role}")
    return account


@router.patch("/accounts/{name}")
def change_account(
    name: str, body: AccountChange, request: Request, caller: CurrentCaller, database: Db
) -> AccountView:
    if name.lower() == caller.account and (body.disabled or body.role not in (None, "admin")):
        raise ConflictError("you cannot lock yourself out; ask another admin")
    account = accounts.change(database, name, body)
    record_audit(request, caller.name, accounts.describe_change(account, body))
    return account


@router.get("/tokens")
def list_tokens(database: Db) -> TokenList:
    return TokenList(tokens=tokens.listing(database))


@router.post("/tokens", status_code=201)
def create_token(body: NewToken, request: Request, caller: CurrentCaller, database: Db) -> IssuedToken:
    token = tokens.issue(database, body.name, body.scope, caller.name, body.days and body.days * 24)
    record_audit(request, caller.name, f"{token.name} ({token.id}), as {token.scope}")
    return token


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: str, database: Db) -> None:
    """Also ends the sessions that it opened."""
    tokens.revoke(database, token_id)


@router.get("/webhooks")
def list_webhooks(database: Db) -> WebhookList:
    return WebhookList(webhooks=webhooks.listing(database))


@router.post("/webhooks", status_code=201)
def create_webhook(body: NewWebhook, request: Request, caller: CurrentCaller, database: Db) -> IssuedWebhook:
    """From now on, the result of each alert is posted to this address."""
    webhook = webhooks.create(database, str(body.url))
    record_audit(request, caller.name, f"{webhook.id}, to {body.url.host}")
    return webhook


@router.delete("/webhooks/{webhook_id}", status_code=204)
def delete_webhook(webhook_id: str, database: Db) -> None:
    webhooks.remove(database, webhook_id)


@router.post("/webhooks/{webhook_id}/test")
def try_webhook(webhook_id: str, request: Request) -> AttemptView:
    """Posts a signed `webhook.test` event, and answers with the outcome."""
    sender: WebhookSender = request.app.state.webhook_sender
    return sender.send_test(webhook_id)


@router.get("/audit")
def list_audit(database: Db, query: Annotated[AuditQuery, Query()]) -> AuditList:
    """Newest first."""
    return audit.listing(database, query)


@router.get("/audit/filters")
def list_audit_filters(database: Db) -> AuditFilters:
    return audit.filters(database)
