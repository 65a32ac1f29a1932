"""`backtrail accounts` manages local accounts. It works on the database itself, so it needs no sign-in."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from backtrail_cli.database_context import open_as_operator, print_rows, record_change
from backtrail_cli.help import command_group
from backtrail_cli.options import DEFAULT_DATA, Data, Json, Neo4j
from backtrail_cli.output.terminal import print_json

app = command_group("Manage the people who may sign in.")

Role = StrEnum("Role", ["viewer", "analyst", "admin"])
Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command("add")
def add_account(
    name: Name,
    role: Annotated[Role, typer.Option(help="What the account may do.")],
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Add a local account. The password is asked for, or read from standard input."""
    from backtrail_api.auth.accounts import create
    from backtrail_api.auth.schemas import NewAccount

    with open_as_operator(data) as database:
        account = create(database, NewAccount.model_validate({"name": name, "role": role, "password": _password()}))
        record_change(database, "create_account", f"{account.name}, as {account.role}")


@app.command("change")
def change_account(
    name: Name,
    role: Annotated[Role | None, typer.Option(help="The new role.")] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new password.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable", help="Refuse or allow sign-in.")] = None,
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Change an account's role or password, or disable it."""
    from backtrail_api.auth.accounts import change, describe_change
    from backtrail_api.auth.schemas import AccountChange

    with open_as_operator(data) as database:
        wanted = {"role": role, "password": _password() if password else None, "disabled": disabled}
        checked = AccountChange.model_validate(wanted)
        record_change(database, "change_account", describe_change(change(database, name, checked), checked))


@app.command("list")
def list_accounts(as_json: Json = False, data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """List the accounts."""
    from backtrail_api.auth.accounts import listing
    from backtrail_api.auth.schemas import AccountList

    with open_as_operator(data) as database:
        found = listing(database)
    if as_json:
        print_json(AccountList(accounts=found))
    else:
        print_rows((one.name, one.role, one.source, "disabled" if one.disabled else "") for one in found)


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
