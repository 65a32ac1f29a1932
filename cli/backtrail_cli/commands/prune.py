"""`backtrail prune` removes old alerts and audit entries."""

import time
from typing import Annotated

import typer

from backtrail_cli.commands.retention import parse_age
from backtrail_cli.database_context import open_as_operator, operator
from backtrail_cli.options import DEFAULT_DATA, Data
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.times import format_time


def prune(
    alerts: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove alerts that were received longer ago, such as 90d.")
    ] = None,
    audit: Annotated[str | None, typer.Option(metavar="AGE", help="Remove audit entries that are older.")] = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Remove old alerts and audit entries, while the server runs. What a case holds is kept."""
    from backtrail_api.auth.audit import record
    from backtrail_api.database import pruning

    if not (alerts or audit):
        raise BadInputError("say what to remove, with --alerts or --audit")
    now = time.time_ns()
    wanted = (("alerts", alerts, pruning.prune_alerts), ("audit entries", audit, pruning.prune_audit))
    steps = [(what, max(now - parse_age(age), 0), remove) for what, age, remove in wanted if age]
    with open_as_operator(data) as database:
        for what, horizon, remove in steps:
            # The entry comes first, so that a run that is cut short has one too.
            record(database, operator(), "", pruning.ACTION, f"{what} from before {format_time(horizon)}")
            say(f"removed {remove(database, horizon):,} {what} from before {format_time(horizon)}")
