"""Cuts a thread's flows into iterations, and merges the sequences that recur into one with optional steps."""

from collections import Counter
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

MAX_STEPS = 16
MIN_ITERATIONS = 20
MIN_OCCURRENCES = 5
"""A sequence that is rarer than this is taken for a deviation."""

_SIMILAR_PAUSE_FACTOR = 4  # a pause that is shorter than the long ones by less than this factor is long too

Symbols = tuple[Hashable, ...]


class Pattern(NamedTuple):
    """The steps of a loop, and for each sequence that recurs, the steps that it takes."""

    steps: Symbols
    variants: dict[Symbols, list[int]]


def split_iterations(symbols: Symbols, pauses: Sequence[int]) -> list[range]:
    """Returns the indexes of each iteration's flows. `pauses` holds the time before each flow."""
    # At least one flow in MAX_STEPS begins an iteration, so this is such a pause, and no rare stall.
    long_pause = sorted(pauses)[-1 - len(pauses) // (2 * MAX_STEPS)] / _SIMILAR_PAUSE_FACTOR
    cuts = [index for index, pause in enumerate(pauses) if index == 0 or pause >= long_pause]
    bursts = _ranges(cuts, len(symbols))
    first = _first_step([symbols[it.start : it.stop] for it in bursts])
    starts = [symbols.index(first, it.start) for it in bursts if first in symbols[it.start : it.stop]]
    return _ranges(starts, len(symbols))


def _ranges(starts: list[int], end: int) -> list[range]:
    return [range(*pair) for pair in pairwise([*starts, end])]


def _first_step(bursts: list[Symbols]) -> Hashable:
    """Returns the earliest flow of the most common burst that is in about as many bursts as any of its others."""
    ((usual, _),) = Counter(bursts).most_common(1)
    counts = Counter(symbol for burst in bursts for symbol in set(burst))
    most = max(counts[symbol] for symbol in usual)
    return next(symbol for symbol in usual if counts[symbol] > most - MIN_OCCURRENCES)


def merge_sequences(sequences: Sequence[Symbols]) -> Pattern:
    """Merges the recurring sequences, the most common first, as far as they fit into one template."""
    pattern = Pattern((), {})
    for sequence, count in Counter(sequences).most_common():
        if count >= MIN_OCCURRENCES and len((merged := _merged(pattern, sequence)).steps) <= MAX_STEPS:
            pattern = merged
    return pattern


def _merged(pattern: Pattern, sequence: Symbols) -> Pattern:
    """Returns the pattern with the steps added that the sequence needs. Every sequence has the same first step."""
    old, new = pattern.steps[1:], sequence[1:]
    steps, moved, taken = [sequence[0]], [0], [0]
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes():
        kept = range(len(steps), len(steps) + old_end - old_start)
        steps += old[old_start:old_end]
        moved += kept
        if tag == "equal":
            taken += kept
        else:
            taken += range(len(steps), len(steps) + new_end - new_start)
            steps += new[new_start:new_end]
    variants = {variant: [moved[place] for place in places] for variant, places in pattern.variants.items()}
    return Pattern(tuple(steps), variants | {sequence: taken})
