"""Says what makes two detections alike. Rarity counts them together, and a suppression covers them together."""

import re
from functools import lru_cache

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS
from backtrail_detect.events.invocation import Invocation, command_names

_LONGEST_COMMAND = 2_000
_VARYING = re.compile(r"(?P<address>\b\d{1,3}(?:\.\d{1,3}){3}\b)|(?<=/tmp\.)\w+|[A-Za-z]*\d[A-Za-z\d]*")


def describe_likeness(event: Event, *, of_burst: bool = False) -> str:
    """Returns in words what the event has in common with its like. Numbers and generated names do not count."""
    process = event.process.origin.root if of_burst else event.process
    actor = process.invocation.program if process.daemon else _command_shape(process.invocation)
    target = f", on {_without_numbers(str(FIELDS['target'](event)))}" if event.edge and not of_burst else ""
    user = FIELDS["user"](event) or "an unknown user"
    return f"`{actor}` as {user} below {FIELDS['starter'](event)}{target}"


def _without_numbers(text: str) -> str:
    return _VARYING.sub(lambda match: match["address"] or "#", text[:_LONGEST_COMMAND])


@lru_cache(maxsize=4096)
def _command_shape(invocation: Invocation) -> str:
    """Returns the command without what varies. Of a shell's inline script only the commands' names count."""
    if names := command_names(invocation):
        return f"{invocation.program} -c {_without_numbers(names)}"
    return _without_numbers(invocation.command) or invocation.program
