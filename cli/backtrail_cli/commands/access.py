"""`backtrail accounts`, `tokens` and `migrate`. They work on the database itself, so they need no sign-in."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from backtrail_cli.database_context import administering, done, operator, print_rows
from backtrail_cli.options import DEFAULT_DATA, Data, Json, Neo4j
from backtrail_cli.output.terminal import print_json, say

accounts = typer.Typer(help="Manage the people who may sign in.", no_args_is_help=True, rich_markup_mode=None)
tokens = typer.Typer(help="Manage API tokens.", no_args_is_help=True, rich_markup_mode=None)

Role = StrEnum("Role", ["viewer", "analyst", "admin"])
Scope = StrEnum("Scope", ["sensor", "viewer", "analyst", "admin"])
Name = Annotated[str, typer.Argument(metavar="NAME")]


def migrate(data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """Bring the database of alerts, cases and accounts (BACKTRAIL_DATABASE) up to this version."""
    with administering(data) as database:
        say(f"the database is at revision {database.revision()}")


@accounts.command("add")
def add_account(name: Name, role: Annotated[Role, typer.Option()], data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """Add a local account. The password is asked for, or read from standard input."""
    from backtrail_api.auth.accounts import create
    from backtrail_api.auth.schemas import NewAccount

    with administering(data) as database:
        account = create(database, NewAccount.model_validate({"name": name, "role": role, "password": _password()}))
        done(database, "create_account", f"{account.name}, as {account.role}")


@accounts.command("change")
def change_account(
    name: Name,
    role: Role | None = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new password.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Change an account's role or password, or disable it."""
    from backtrail_api.auth.accounts import change, describe_change
    from backtrail_api.auth.schemas import AccountChange

    with administering(data) as database:
        wanted = {"role": role, "password": _password() if password else None, "disabled": disabled}
        checked = AccountChange.model_validate(wanted)
        done(database, "change_account", describe_change(change(database, name, checked), checked))


@accounts.command("list")
def list_accounts(as_json: Json = False, data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """List the accounts."""
    from backtrail_api.auth.accounts import listing
    from backtrail_api.auth.schemas import AccountList

    with administering(data) as database:
        found = listing(database)
    if as_json:
        print_json(AccountList(accounts=found))
    else:
        print_rows((one.name, one.role, one.source, "disabled" if one.disabled else "") for one in found)


@tokens.command("create")
def create_token(
    name: Name,
    scope: Annotated[Scope, typer.Option(help="A role, or sensor: post alerts and read their results.")],
    days: Annotated[int | None, typer.Option(help="Until it expires.")] = None,
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from backtrail_api.auth.schemas import NewToken
    from backtrail_api.auth.tokens import issue

    with administering(data) as database:
        new = NewToken.model_validate({"name": name, "scope": scope, "days": days})
        token = issue(database, new.name, new.scope, operator(), new.days and new.days * 24)
        done(database, "create_token", f"{token.name} ({token.id}), as {token.scope}")
    print(token.token)


@tokens.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID")], data: Data = DEFAULT_DATA, _: Neo4j = None
) -> None:
    """Revoke a token, and end the sessions that it opened."""
    from backtrail_api.auth.tokens import revoke

    with administering(data) as database:
        revoke(database, token_id)
        done(database, "revoke_token", token_id)


@tokens.command("list")
def list_tokens(as_json: Json = False, data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """List the tokens, newest first."""
    from backtrail_api.auth.schemas import TokenList
    from backtrail_api.auth.tokens import listing

    with administering(data) as database:
        found = listing(database)
    if as_json:
        print_json(TokenList(tokens=found))
    else:
        states = ("revoked" if one.revoked else f"until {one.expires[:16]}Z" if one.expires else "" for one in found)
        print_rows((one.id, one.name, one.scope, state) for one, state in zip(found, states, strict=True))


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
