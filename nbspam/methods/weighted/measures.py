"""What the default method takes from the weights of many messages' tokens at once."""

import math
from typing import NamedTuple

import numpy as np

from nbspam.methods.weighted.formulas import PASSAGE_TOKENS, on_grid, spam_lead
from nbspam.model.arrays import Floats, Ints
from nbspam.model.matrix import Matrix
from nbspam.text.tokens import FAMILIES, GROUP_FAMILIES, PASSAGE_FAMILIES, WORD

# By group: which of the PASSAGE_FAMILIES it is, or -1; and the length of a passage in it, or 0.
_SEARCHED = np.array([PASSAGE_FAMILIES.index(f) if f in PASSAGE_FAMILIES else -1 for f in GROUP_FAMILIES])
_LENGTHS = np.array([*PASSAGE_TOKENS, 0])[_SEARCHED]


class Measures(NamedTuple):
    known: Ints  # (messages, families)
    sums: Floats  # (messages, classes, families)
    passages: Floats  # (messages, passage families)
    """The greatest lead of spam over any run of tokens, or 0."""
    word_likelihoods: Floats  # (messages, classes)
    """Summed over the message's known words."""


def measure(known: Matrix, weights: Floats, spam: int | None) -> Measures:
    """`known` has the tokens that the model knows, and `weights` are theirs by class and entry."""
    groups = known.sizes.shape[1]
    searched = np.flatnonzero(_LENGTHS[:groups])
    lengths = np.broadcast_to(_LENGTHS[:groups], known.sizes.shape).repeat(known.sizes.ravel())
    in_text = Matrix(lengths.nonzero()[0], known.sizes[:, searched])
    text_weights = weights.take(in_text.tokens, axis=1)
    passages = np.zeros((len(known.sizes), len(PASSAGE_FAMILIES)))
    if spam is not None and len(weights) > 1:
        worst = _worst_runs(
            on_grid(spam_lead(text_weights, spam).astype(float)), in_text.sizes, lengths[in_text.tokens]
        )
        passages = worst.reshape(len(worst), -1, len(PASSAGE_FAMILIES)).max(axis=1) / list(
            map(math.sqrt, PASSAGE_TOKENS)
        )
    word_likelihoods = in_text.sums(on_grid(np.exp(text_weights, dtype=float)))[:, :, WORD].T
    return Measures(known.sizes[:, : len(FAMILIES)], family_sums(known, weights), passages, word_likelihoods)


def family_sums(known: Matrix, weights: Floats) -> Floats:
    """By message, class and family."""
    return known.sums(weights)[:, :, : len(FAMILIES)].transpose(1, 0, 2)


def _worst_runs(leads: Floats, sizes: Ints, lengths: Ints) -> Floats:
    """For each message and group, the greatest sum of a run of its entries. `lengths` are the runs', by entry."""
    flat = sizes.ravel()
    starts = flat.cumsum() - flat
    running = np.zeros(len(leads) + 1)
    leads.cumsum(out=running[1:])
    runs = running[1:] - running.take(np.maximum(np.arange(1, len(running)) - lengths, starts.repeat(flat)))
    worst, filled = np.zeros(len(flat)), flat.nonzero()[0]
    worst[filled] = np.maximum(np.maximum.reduceat(runs, starts[filled]), 0)
    return worst.reshape(sizes.shape)
