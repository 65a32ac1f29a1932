"""Every factor that ranking weighs, with its weight and its reason.

A score is the product of the weights of the factors that apply. A function that returns a degree between 0 and 1
applies its weight by that much. `python -m bench.ablation` shows what each factor earns.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from backtrail_graph.ranking import entry_signs as entry
from backtrail_graph.ranking import inflows, interest, outflows

Subject = TypeVar("Subject")

_WORTH_SAYING = 0.95


@dataclass(frozen=True)
class Factor(Generic[Subject]):
    applies: Callable[[Subject], float]
    weight: float
    reason: str


class Score(NamedTuple):
    weight: float
    reasons: tuple[str, ...]


def weigh(factors: Iterable[Factor[Subject]], subject: Subject) -> Score:
    weight, reasons = 1.0, []
    for factor in factors:
        if degree := factor.applies(subject):
            share = 1 - degree * (1 - factor.weight)
            weight *= share
            if share < _WORTH_SAYING:
                reasons.append(factor.reason)
    return Score(weight, tuple(reasons))


# Backward: how well an inflow explains what a node did.
FROM_PEER = [
    Factor(inflows.is_reply, 0.5, "a reply is mostly explained by the request for it"),
]
FROM_WRITER = [
    Factor(inflows.rival_writers, 0.0, "other writers were later, or run more rarely"),
    Factor(inflows.passes_shared_state, 0.12, "unrelated programs share the file that it wrote"),
    Factor(inflows.changed_accounts, 0.3, "it changed the accounts, which every sign-in reads"),
    Factor(inflows.appended_beside_tampering, 0.3, "it appends to the file routinely, and another process did more"),
    Factor(inflows.is_earlier_writer, 0.9, "another process wrote the file later"),
    Factor(inflows.is_earlier_write, 0.5, "it wrote the file again later"),
]
FROM_CONNECTION = [
    Factor(inflows.is_name_lookup, 0.1, "it is a name look-up"),
    Factor(inflows.rival_connections, 0.01, "the process heard from another connection later"),
    Factor(inflows.had_ended, 0.15, "it had ended, and another connection was open"),
    Factor(inflows.is_own_callback, 0.4, "the process opened it after it had started"),
    Factor(inflows.precedes_request, 0.2, "it came before the request that the server was handling"),
]
FROM_INPUT = [
    Factor(inflows.rival_inputs, 0.0, "other inputs were read later, or are read more rarely"),
    Factor(inflows.is_unnamed_input, 0.7, "no argument names it"),
    Factor(inflows.commonness, 0.5, "many processes read it"),
    Factor(inflows.feeds_no_data, 0.4, "to rename a file or change its mode passes on no data"),
    Factor(inflows.is_stale_pipe, 0.15, "the process read this pipe long before"),
    Factor(inflows.is_beside_request, 0.15, "the collector recorded a request as the cause"),
    Factor(inflows.is_inherited_mapping, 0.15, "the process only inherited it, and then ran another program"),
    Factor(inflows.is_own_screen, 0.1, "it holds what the process's own commands printed"),
    Factor(inflows.is_upgraded_library, 0.3, "it is installed code that many processes load"),
    Factor(inflows.is_signal, 0.2, "it only sent a signal"),
    Factor(inflows.started_service, 0.35, "it started a service, which acts for others"),
    Factor(inflows.precedes_request, 0.2, "it came before the request that the server was handling"),
]

# Forward: how surely an outflow follows from what reached a node.
TO_PEER = [
    Factor(outflows.goes_to_system_service, 0.1, "every program talks to this service"),
    Factor(outflows.rival_ends, 0.0, "several connections could be the other end"),
]
TO_READER = [
    Factor(outflows.rival_readers, 0.0, "the file has many readers"),
    Factor(outflows.changed_only_attributes, 0.12, "the story changed only the file's attributes"),
    Factor(outflows.passes_shared_state, 0.12, "unrelated programs share the file that it read"),
    Factor(outflows.looks_up_account, 0.15, "it only looked up an account"),
    Factor(outflows.is_addition, 0.6, "the story only added to the file that it read"),
    Factor(outflows.is_another_login, 0.7, "it belongs to another login than the file's writer"),
    Factor(outflows.is_bystander, 0.4, "it neither names the file nor belongs with its writer"),
]
TO_OUTPUT = [
    Factor(outflows.served_another, 0.05, "the server had turned to another connection"),
    Factor(outflows.is_routine_work, 0.1, "the server does this all the time, for every client"),
    Factor(outflows.came_late, 0.2, "the server had heard from another connection meanwhile"),
    Factor(outflows.relays_screen, 0.1, "the process only relays what commands print"),
    Factor(outflows.prints_greeting, 0.15, "every login runs it to print the message of the day"),
    Factor(outflows.follows_signal, 0.1, "the story only signalled the process"),
    Factor(outflows.is_usual_job, 0.1, "this command had run before the story reached its parent"),
    Factor(outflows.is_other_job, 0.15, "another of its parent's commands names a file of the story"),
    Factor(outflows.is_unproven_job, 0.44, "its parent has other business, and the record is too short to tell"),
    Factor(outflows.is_usual_output, 0.4, "the process would have written there anyway"),
    Factor(outflows.is_output_of_copy, 0.2, "a copy of a long-lived process did it"),
]

# How likely the end of a backward path is to be where the story came in.
ENTRY = [
    Factor(entry.led_to_login, 0.85, "a login may be a rightful user's"),
    Factor(entry.only_asked_for_package, 0.8, "whoever ran a package manager did not choose what the package does"),
    Factor(entry.set_off_planted_code, 0.6, "it only set off code that someone else had left"),
    Factor(entry.only_supplied_data, 0.7, "it only supplied data, which something else then took"),
    Factor(entry.came_from_this_host, 0.45, "a recorded process on the same host is at its other end"),
    Factor(entry.was_refused, 0.3, "the sign-in failed"),
    Factor(entry.is_download, 0.65, "something already on the host asked for it"),
    Factor(entry.was_not_run, 0.77, "no code ran after the download"),
    Factor(entry.is_service, 0.5, "the record does not show the request"),
    Factor(entry.is_local_login, 0.45, "the record does not show where the login came from"),
    Factor(entry.is_orphan, 0.2, "the record does not show its parent"),
    Factor(entry.is_suspect_code, 0.7, "a hash set speaks against it, but something put it there"),
    Factor(entry.is_unexplained_file, 0.4, "the record does not show where the file came from"),
    Factor(entry.was_only_read, 0.45, "the file was only read"),
]

# How much a node is worth drawing for its own sake, and not as a step on the way to another.
INTEREST = [
    Factor(interest.is_bare_copy, 0.2, "it is a copy of another process, and ran no program"),
    Factor(interest.is_login_server, 0.2, "it only carries a login"),
    Factor(interest.is_profile_helper, 0.2, "a shell's start-up files ran it"),
    Factor(interest.is_plumbing, 0.1, "it is a pipe, a device or a local socket"),
    Factor(interest.is_routine_state, 0.3, "it is a log or a program's own state"),
    Factor(interest.is_temporary, 0.45, "it was deleted, and nothing read it"),
]
