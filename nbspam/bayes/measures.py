"""What the default method takes from the weights of many messages' tokens at once."""

from typing import NamedTuple

import numpy as np

from nbspam.bayes.arrays import Floats, Ints
from nbspam.bayes.weighted import PASSAGE_TOKENS, emphasis, on_grid, spam_lead
from nbspam.mail.tokens import FAMILIES, GROUP_FAMILIES, PASSAGE_FAMILIES, WORD

_PASSAGE_LENGTHS = dict(zip(PASSAGE_FAMILIES, PASSAGE_TOKENS, strict=True))
# By group: the length of a passage in it, or 0 if it is not searched.
_LENGTHS = np.array([_PASSAGE_LENGTHS.get(family, 0) for family in GROUP_FAMILIES])
_ROOTS = np.sqrt(PASSAGE_TOKENS)


class Measures(NamedTuple):
    known: Ints  # (messages, families)
    sums: Floats  # (messages, classes, families)
    passages: Floats  # (messages, passage families)
    """The greatest lead of spam over any run of tokens, or 0."""
    word_likelihoods: Floats  # (messages, classes)
    """Summed over the message's known words."""


def weights_of(likelihoods: Floats, emphasis_power: float) -> Floats:
    """Both are by class and entry."""
    logs = np.log(likelihoods)
    logs *= emphasis(logs.max(axis=0) - logs.min(axis=0), emphasis_power)
    return logs


def measure(known: Ints, likelihoods: Floats, emphasis_power: float, spam: int | None) -> Measures:
    """`known` counts the known tokens by message and group, and `likelihoods` are theirs by class and entry.

    The weights lie on a grid, so any sum is exactly the difference of two running totals. That takes few calls into
    numpy, which are most of what one message costs.
    """
    weights = on_grid(weights_of(likelihoods, emphasis_power))
    classes, entries = weights.shape
    running = np.zeros((2 * classes, entries + 1))
    weights.cumsum(axis=1, out=running[:classes, 1:])
    on_grid(likelihoods).cumsum(axis=1, out=running[classes:, 1:])
    sizes = known.ravel()
    ends = sizes.cumsum()
    starts = ends - sizes
    sums = (running.take(ends, axis=1) - running.take(starts, axis=1)).reshape(-1, *known.shape)
    passages = np.zeros((len(known), len(PASSAGE_FAMILIES)))
    if spam is not None and classes > 1:
        lengths = _LENGTHS[: known.shape[1]]
        worst = _worst_runs(on_grid(spam_lead(weights, spam)), starts, sizes, lengths[None].repeat(len(known), axis=0))
        passages = worst.compress(lengths, axis=1).reshape(len(known), -1, len(_ROOTS)).max(axis=1) / _ROOTS
    families = len(FAMILIES)
    return Measures(
        known[:, :families], sums[:classes, :, :families].swapaxes(0, 1), passages, sums[classes:, :, WORD].T
    )


def _worst_runs(leads: Floats, starts: Ints, sizes: Ints, lengths: Ints) -> Floats:
    """The greatest sum of a run of each group's entries, or 0. `lengths` are the runs', by message and group."""
    running, runs = np.zeros((2, len(leads) + 1))
    leads.cumsum(out=running[1:])
    run_starts = np.maximum(np.arange(1, len(running)) - lengths.repeat(sizes), starts.repeat(sizes))
    np.subtract(running[1:], running.take(run_starts), out=runs[:-1])
    worst: Floats = np.maximum(np.maximum.reduceat(runs, starts) * (sizes > 0), 0)
    return worst.reshape(lengths.shape)
