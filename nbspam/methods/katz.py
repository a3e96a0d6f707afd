"""Katz back-off: Good-Turing discounts small counts, and what they give up goes to the words that a class lacks."""

import numpy as np

from nbspam.model.arrays import Floats, Ints

_LARGEST_DISCOUNTED = 5
_FLAT_DISCOUNT = 0.5


class Katz:
    def __init__(self, counts: Ints) -> None:
        """`counts` are those of the whole vocabulary, by class and word."""
        pooled = counts.sum(axis=0)
        self._totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        lacking = np.array([[pooled[row == 0].sum()] for row in counts])
        no_discount = np.ones(_LARGEST_DISCOUNTED + 2)
        self._ratios = [_ratios(row) if lacks else no_discount for row, (lacks,) in zip(counts, lacking, strict=True)]
        self._freed_per_count = (1 - self._discounted(counts).sum(axis=1, keepdims=True)) / np.maximum(lacking, 1)

    def likelihoods(self, counts: Ints) -> Floats:
        """P(word | class). The words that a class lacks share its freed mass as they share the corpus."""
        return np.where(counts == 0, self._freed_per_count * counts.sum(axis=0), self._discounted(counts))

    def _discounted(self, counts: Ints) -> Floats:
        ratios = [ratios.take(row, mode="clip") for ratios, row in zip(self._ratios, counts, strict=True)]
        shares: Floats = counts * np.array(ratios) / self._totals
        return shares


def _ratios(counts: Ints) -> Floats:
    """What is kept of a count of 0, 1, 2 and so on. The last value, 1, is for all larger counts.

    As many of the counts 1 to 5 are discounted as Good-Turing holds for. Where it holds for none, each loses ½.
    """
    words_with = np.bincount(np.minimum(counts, _LARGEST_DISCOUNTED + 2), minlength=_LARGEST_DISCOUNTED + 3)
    for largest in range(_LARGEST_DISCOUNTED, 1, -1):
        small = np.arange(1, largest + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            turing = (small + 1) * words_with[small + 1] / (small * words_with[small])
            undiscounted = (largest + 1) * words_with[largest + 1] / words_with[1]
            ratios = (turing - undiscounted) / (1 - undiscounted)
        if undiscounted < 1 and ((ratios > 0) & (ratios <= 1)).all():
            return np.concatenate([[1], ratios, [1]])
    return np.concatenate([[1], 1 - _FLAT_DISCOUNT / np.arange(1, counts.max(initial=0) + 1), [1]])
