"""`backtrail tokens` manages API tokens. It works on the database itself, so it needs no sign-in."""

from enum import StrEnum
from typing import Annotated

import typer

from backtrail_cli.database_context import open_as_operator, operator, print_rows, record_change
from backtrail_cli.help import command_group
from backtrail_cli.options import DEFAULT_DATA, Data, Json, Neo4j
from backtrail_cli.output.terminal import print_json

app = command_group("Manage API tokens.")

Scope = StrEnum("Scope", ["sensor", "viewer", "analyst", "admin"])
Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command("create")
def create_token(
    name: Name,
    scope: Annotated[Scope, typer.Option(help="A role, or sensor: post alerts and read their results.")],
    days: Annotated[int | None, typer.Option(help="Let it expire after this many days.")] = None,
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from backtrail_api.auth.schemas import NewToken
    from backtrail_api.auth.tokens import issue

    with open_as_operator(data) as database:
        new = NewToken.model_validate({"name": name, "scope": scope, "days": days})
        token = issue(database, new.name, new.scope, operator(), new.days and new.days * 24)
        record_change(database, "create_token", f"{token.name} ({token.id}), as {token.scope}")
    print(token.token)


@app.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID")], data: Data = DEFAULT_DATA, _: Neo4j = None
) -> None:
    """Revoke a token, and end the sessions that it opened."""
    from backtrail_api.auth.tokens import revoke

    with open_as_operator(data) as database:
        revoke(database, token_id)
        record_change(database, "revoke_token", token_id)


@app.command("list")
def list_tokens(as_json: Json = False, data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """List the tokens, newest first."""
    from backtrail_api.auth.schemas import TokenList
    from backtrail_api.auth.tokens import listing

    with open_as_operator(data) as database:
        found = listing(database)
    if as_json:
        print_json(TokenList(tokens=found))
    else:
        states = ("revoked" if one.revoked else f"until {one.expires[:16]}Z" if one.expires else "" for one in found)
        print_rows((one.id, one.name, one.scope, state) for one, state in zip(found, states, strict=True))
