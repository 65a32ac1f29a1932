"""Drafts the sentences of the report's first page, which is for a manager. An analyst's own text replaces each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pydantic import BaseModel, Field

from backtrail_api.exports.caveats import caveats
from backtrail_api.exports.clean_up import Action, tasks
from backtrail_api.exports.indicators import indicators
from backtrail_api.exports.steps import key_steps
from backtrail_api.exports.story import Story
from backtrail_detect.model import SEVERITIES
from backtrail_query.aftermath import LIKELY_ENTRY, Effect

_MOST_NAMED = 3
_UNSETTLED = ("undecided", "inconclusive")
_LOGIN = re.compile(r", and (?!someone )(\S+) logged in|logged in as (\S+)")
_BASIS = re.compile(r" \((?=\S* ).*\)$")  # how an entry point was told from others, which the key steps say


class Draft(BaseModel):
    """A text for each of a case's fields, a sentence to a line. The report uses it where the field is empty."""

    summary: str = Field(description="What happened, and when")
    root_cause: str = Field(description="How they got in")
    impact: str = Field(description="What was taken or changed")
    actions: str = Field(description="What to do")
    questions: str = Field(description="What is unknown")


def draft(story: Story) -> Draft:
    if not story.contents.evidence:
        return Draft(summary="", root_cause="", impact="", actions="", questions="No evidence has been frozen yet.")
    parts = _summary, _root_cause, _impact, _actions, _questions
    return Draft(**{name: "\n".join(part(story)) for name, part in zip(Draft.model_fields, parts, strict=True)})


def _summary(story: Story) -> Iterator[str]:
    times = sorted(step.time for step in key_steps(story) if step.kind not in ("Note", "Alert"))
    case = story.contents.case
    is_intrusion = (case and case.verdict == "malicious") or "malicious" in story.marks.values()
    is_suspect = (story.detections or (case and case.alerts)) and (not case or case.verdict in _UNSETTLED)
    doubtful = "there was suspicious activity" if is_suspect else "the events in this report took place"
    actor = "an intruder was active" if is_intrusion else doubtful
    when = _when(times[0], times[-1]) if times else "At a time that the evidence does not give"
    yield f"{when}, {actor} on {_listed(story.hosts, 'hosts')}."
    deeds = [
        story.detections and (users := _acting_users(story)) and f"ran commands as {_listed(users, 'users')}",
        _deed(story.of("privilege_gained"), "gained another user's rights", "gain rights"),
        _deed(story.of("code_run"), "ran code that is not part of the system", "run code"),
        _deed(story.of("persistence"), "set up a way to return", "set up a way to return"),
        _deed(story.of("secret_read"), "read credentials", "read credentials"),
        _deed(story.of("damaged"), "damaged or deleted files", "damage files"),
        _deed(story.sent_outside, "contacted an outside address", "contact an outside address"),
    ]
    if done := [deed for deed in deeds if deed and isinstance(deed, str)]:
        yield f"{'They' if is_intrusion else 'Whoever was behind it'} {_joined(done)}."
    gravest = sorted(story.detections, key=lambda it: -SEVERITIES.index(it.severity))
    if signs := list(dict.fromkeys(it.title for it in gravest))[:_MOST_NAMED]:
        yield f"What gave it away: {'. '.join(signs)}."


def _acting_users(story: Story) -> list[str]:
    """Returns the accounts as which the detected commands ran."""
    return [it.node.user for it in story.detections if it.node.user and it.node.argv]


def _when(first: str, last: str) -> str:
    if first[:16] == last[:16]:
        return f"On {first[:10]} at {first[11:16]} UTC"
    if first[:10] == last[:10]:
        return f"On {first[:10]}, from {first[11:16]} to {last[11:16]} UTC"
    return f"From {first[:10]} {first[11:16]} to {last[:10]} {last[11:16]} UTC"


def _deed(effects: list[Effect], done: str, tried: str) -> str:
    return "" if not effects else f"tried to {tried}" if all(effect.attempted for effect in effects) else done


def _root_cause(story: Story) -> Iterator[str]:
    if not story.entries:
        yield "The evidence does not show how it began."
        return
    entry = story.entries[0]
    node, reason = story.nodes[entry.node], _BASIS.sub("", entry.reason)
    if story.marks.get(node.id) == "malicious":
        yield f"It began on {node.host}: {reason}."
    elif entry.score >= LIKELY_ENTRY:
        yield f"It most likely began on {node.host}: {reason}."
    else:
        yield f"The evidence does not show clearly how it began. The best lead is on {node.host}: {reason}."
    if len(story.hosts) > 1:
        yield f"From there it reached {_listed(story.hosts[1:], 'hosts')}."


def _impact(story: Story) -> Iterator[str]:
    rooted = list(dict.fromkeys(it.host for it in story.of("privilege_gained") if "became root" in it.reason))
    files = [it for it in story.of("file_left") if it.node not in story.ran]
    secrets = story.of("secret_read")
    sent = [name for it in story.sent_outside if (name := it.reason.partition(", after it read ")[2])]
    left = {it.node for it in story.of("persistence", "file_left")}
    code = [it for it in story.of("code_run") if it.new or it.node in left or "memfd" in it.name]
    lines = [
        rooted and f"Full control (root) was gained on {_listed(rooted, 'hosts')}.",
        _about(story, [it for it in secrets if not it.attempted], "Credentials were read", "files"),
        _about(story, [it for it in secrets if it.attempted], "Credentials may have been read", "files"),
        _about(story, story.sent_outside, "Data may have been sent outside, to", "addresses", colon=False),
        sent and f"It may have included {_listed(sent, 'files')}.",
        _about(story, code, "Code was brought in and run", "programs"),
        _about(story, story.of("persistence"), "A way to return was set up in", "places", colon=False),
        _about(
            story, [it for it in story.of("damaged") if it.node not in story.stand_ins], "Damaged or deleted", "files"
        ),
        _about(story, files, "Other files were left or changed", "files"),
    ]
    yield from (line for line in lines if line)
    if story.was_followed and not any(lines):
        yield "The evidence shows nothing that was taken, changed or left behind."


def _about(story: Story, effects: list[Effect], lead: str, plural: str, *, colon: bool = True) -> str:
    def name(effect: Effect) -> str:
        node = story.nodes.get(effect.node)
        peer = node and (node.dns or (node.remote and node.remote.ip))
        return (peer or story.name_of(effect)) + (" (attempted)" if effect.attempted else "")

    return f"{lead}{':' * colon} {_listed(map(name, effects), plural)}." if effects else ""


def _actions(story: Story) -> Iterator[str]:
    todo: defaultdict[Action, list[str]] = defaultdict(list)
    for task in tasks(story):
        todo[task.action].append(task.name)
    peers = [it.value for it in indicators(story) if it.kind in ("address", "domain")]
    rooted = [it.host for it in story.of("privilege_gained") if "became root" in it.reason]
    steps = [
        (todo or peers or story.detections)
        and f"Isolate {_listed(story.hosts, 'hosts')}, and keep a copy of the disk and logs.",
        peers and f"Block {_listed(peers, 'addresses and names')}, and search other records for the same.",
        todo[Action.STOP] and f"Stop {_listed(todo[Action.STOP], 'processes')}.",
        todo[Action.REMOVE] and f"Remove {_listed(todo[Action.REMOVE], 'files')}.",
        todo[Action.CHECK] and f"Check {_listed(todo[Action.CHECK], 'files')}, which may be another client's.",
        todo[Action.UNDO] and f"Undo the changes to {_listed(todo[Action.UNDO], 'files')}.",
        todo[Action.ROTATE] and f"Replace the credentials in {_listed(todo[Action.ROTATE], 'files')}.",
        todo[Action.RESTORE] and f"Restore {_listed(todo[Action.RESTORE], 'files')} from a backup.",
        todo[Action.SET_ASIDE] and "Set aside the files that took their place; they may yet be decrypted.",
        rooted and f"Reinstall {_listed(rooted, 'hosts')}: root can hide changes from any record.",
        _closing_the_way_in(story),
    ]
    yield from (step for step in steps if isinstance(step, str))


def _closing_the_way_in(story: Story) -> str | None:
    node = story.nodes[story.entries[0].node] if story.entries else None
    if node and (account := _account(story)):
        return f"Change the password and keys of the account {account} on {node.host}."
    if node and node.role == "server":
        service = f"the service on port {node.local.port}" if node.local else "the service that took the connection"
        return f"Find and close the way in on {node.host}, through {service}."
    if node and node.kind == "socket" and story.detections:
        takers = (story.nodes[edge.target] for edge in story.edges if edge.source == node.id)
        for program in (taker.name for taker in takers if taker.kind == "process"):
            return f"Find out why {program} on {node.host} made that connection, and close that way in."
    return None


def _account(story: Story) -> str | None:
    """Returns the account with whose login the story began, if it did."""
    for entry in story.entries[:1]:
        login = _LOGIN.search(entry.reason)
        return login and (login[1] or login[2])
    return None


def _questions(story: Story) -> Iterator[str]:
    if (account := _account(story)) and story.marks.get(story.entries[0].node) != "malicious":
        yield f"The login may have been {account}'s own. Ask before you block its address."
    if story.rivals:
        yield f"It may instead have begun with {_listed((it.name for it in story.rivals), 'connections')}."
    if not story.was_followed:
        yield "What followed has not been traced, so there is no clean-up list."
    if story.sent_outside:
        yield "The evidence shows where data could go, and not what it contained."
    if deduced := sum(bool(effect.inferred) for effect in story.effects):
        share = "All" if deduced == len(story.effects) else "Some"
        yield f"{share} of this is deduced, such as from command lines, and was not seen directly."
    if caveats(story):
        yield 'The evidence has limits, so more may have happened. "Limits of the evidence" lists them.'


def _listed(names: Iterable[str], plural: str) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) <= _MOST_NAMED:
        return _joined(unique)
    return f"{len(unique):,} {plural}, among them {_joined(unique[: _MOST_NAMED - 1])}"


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
