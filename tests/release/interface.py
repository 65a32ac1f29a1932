"""Lists the public interface as one line for each command, flag, route, parameter, JSON field and setting.

It runs under the release's code as well as today's, so it imports only what both have.
"""

import re

from typer.main import get_command

from backtrail_api.app import routes_only
from backtrail_api.settings import Settings
from backtrail_cli.main import app


def public_interface():
    settings = {f"setting BACKTRAIL_{name.upper()}" for name in Settings.model_fields}
    return {*_command_lines(get_command(app), "backtrail"), *_api_lines(routes_only().openapi()), *settings}


def _command_lines(command, name):
    yield name
    for parameter in command.params:
        if parameter.param_type_name == "option":
            yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
        if isinstance(parameter.envvar, str):
            yield f"{name} ${parameter.envvar}"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command_lines(subcommand, f"{name} {word}")


def _api_lines(document):
    """Fields are listed by their path in a body, since a client never sees the name of a schema."""
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            yield route
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    yield from _fields(parameter["schema"], schemas, f"{route} ?{parameter['name']}")
            bodies = {status: body for status, body in operation["responses"].items() if status.startswith("2")}
            for side, body in (bodies | {"request": operation.get("requestBody", {})}).items():
                for content in body.get("content", {}).values():
                    yield from _fields(content.get("schema", {}), schemas, f"{route} {side} $")


def _fields(schema, schemas, path, enclosing=()):
    yield path
    if reference := schema.get("$ref"):
        if reference not in enclosing:
            yield from _fields(schemas[reference.rpartition("/")[2]], schemas, path, (*enclosing, reference))
        return
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    parts = [(path, option) for kind in ("anyOf", "oneOf", "allOf") for option in schema.get(kind, ())]
    parts += [(f"{path}.{name}", field) for name, field in schema.get("properties", {}).items()]
    parts += [(f"{path}[]", schema[kind]) for kind in ("items", "additionalProperties") if kind in schema]
    for part_path, part in parts:
        if isinstance(part, dict):
            yield from _fields(part, schemas, part_path, enclosing)
