"""What the arguments of a program that was brought to the host give away, whatever it is called."""

import re
from collections.abc import Sequence
from itertools import pairwise

from backtrail_ingest.logs.commands.arguments import Arguments, port_of
from backtrail_ingest.logs.commands.intent import Intent
from backtrail_ingest.logs.commands.network import remote
from backtrail_ingest.logs.commands.shell import parse_script

# As in `-o pool.example:3333`, `--url=stratum+tcp://pool.example:3333` and `TCP:192.0.2.7:443,fork`.
_ENDPOINT = re.compile(r"(?:^|[=:@]|://)(\d{1,3}(?:\.\d{1,3}){3}|(?:[\w-]+\.)+[a-z]{2,}):(\d{1,5})(?:$|[/,])")
_OWN_ADDRESS = re.compile(r"listen|bind|advertise|^-l$|(?:^|[=:/])(?:0\.0\.0\.0|127\.)")
_LONGEST_WORD = 300


def intent_of_unknown(words: Sequence[str]) -> Intent | None:
    """Returns the script of a renamed shell, or the peers that a miner or a tunnel is given with their ports."""
    if "-c" in words[:3]:
        script = Arguments(words, in_order=True).operands[:1]
        if script and " " in script[0] and (commands := parse_script(script[0])):
            return Intent(commands=commands, good_exits=None)
    remotes = [
        peer
        for option, word in pairwise(["", *words])
        if ":" in word and len(word) <= _LONGEST_WORD and (found := _ENDPOINT.search(word))
        if not _OWN_ADDRESS.search(word) and not (option.startswith("-") and _OWN_ADDRESS.search(option))
        for peer in remote(found[1], port_of(found[2]))
    ]
    return Intent(remotes=remotes, runs_anything=True, good_exits=None, exit_confirms=False) if remotes else None
