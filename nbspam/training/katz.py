"""Katz back-off: Good-Turing discounts small counts, and what they give up goes to the words that a class lacks."""

import numpy as np

from nbspam.model.matrix import Array

_LARGEST_DISCOUNTED = 5
_FLAT_DISCOUNT = 0.5


def katz(counts: Array) -> Array:
    """P(word | class) by class and word. The words that a class lacks share its freed mass as they share the corpus."""
    pooled = counts.sum(axis=0)
    return np.array([_class_likelihoods(own, pooled) for own in counts]).reshape(counts.shape)


def _class_likelihoods(counts: Array, pooled: Array) -> Array:
    lacking = np.where(counts == 0, pooled, 0)
    kept = _discounted(counts) if lacking.any() else counts
    likelihoods: Array = kept / max(counts.sum(), 1)
    likelihoods += (1 - likelihoods.sum()) * lacking / max(lacking.sum(), 1)
    return likelihoods


def _discounted(counts: Array) -> Array:
    """Discount as many of the counts 1 to 5 as Good-Turing holds for. Where it holds for none, take ½ off each."""
    words_with = np.bincount(np.minimum(counts, _LARGEST_DISCOUNTED + 2), minlength=_LARGEST_DISCOUNTED + 3)
    for largest in range(_LARGEST_DISCOUNTED, 1, -1):
        small = np.arange(1, largest + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            turing = (small + 1) * words_with[small + 1] / (small * words_with[small])
            undiscounted = (largest + 1) * words_with[largest + 1] / words_with[1]
            ratios = (turing - undiscounted) / (1 - undiscounted)
        if undiscounted < 1 and ((ratios > 0) & (ratios <= 1)).all():
            discounted: Array = counts * np.concatenate([[1], ratios, [1]])[np.minimum(counts, largest + 1)]
            return discounted
    return np.maximum(counts - _FLAT_DISCOUNT, 0)
