"""Names for the kinds of numpy array. Each field or function that holds one says its shape."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

BLOCK_ENTRIES = 2**16
"""Long arrays are worked through in blocks of this many entries, which stay in the processor's cache."""


def has_count(counts: Ints) -> Flags:
    """For each token, whether any class has it. `counts` are by class and token."""
    return np.asarray(counts.any(axis=0))


def starts_of_runs(values: Ints) -> Flags:
    """Whether each value differs from the one before it."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


def greatest(values: Ints | Floats, most: int) -> Flags:
    """Mark the `most` greatest values. Of equal values the first are taken."""
    least = np.partition(values, -most)[-most]
    marked: Flags = values > least
    marked[np.flatnonzero(values == least)[: most - np.count_nonzero(marked)]] = True
    return marked


def laplace(counts: Ints, trials: Ints, alpha: float, outcomes: int | np.integer | Floats) -> Floats:
    likelihoods: Floats = (counts + alpha) / (trials + alpha * outcomes)
    return likelihoods


def log_softmax(scores: Floats, axis: int = -1) -> Floats:
    shifted = scores - scores.max(axis=axis, keepdims=True)
    normalised: Floats = shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))
    return normalised
