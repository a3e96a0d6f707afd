"""Multinomial, mixed and Bernoulli naive Bayes, with their priors and smoothings."""

import math
from collections.abc import Sequence

import numpy as np

from nbspam.bayes.arrays import Floats, Ints, Matrix, laplace
from nbspam.bayes.counting import Tally
from nbspam.bayes.data import Counts
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import Score, TokenWeights
from nbspam.errors import UsageError, listed
from nbspam.labels import resolve

# Lets 0.33, 0.33 and 0.33 pass.
_SLACK = 0.011
_LARGEST_DISCOUNTED = 5
_FLAT_DISCOUNT = 0.5


class Multinomial:
    """Also the mixed method, which counts the same but scores each word of a message once."""

    def __init__(self, settings: Settings, counted: Counts | Tally) -> None:
        counts = counted.of_all()
        self._alpha, self._smooths_unseen = settings.alpha, settings.unseen == "smooth"
        self._is_mixed = settings.method == "mixed"
        self._messages = np.array(counted.messages).reshape(-1, 1)
        self._words = counts.sum(axis=1, keepdims=True)
        self._vocabulary_size = np.count_nonzero(counts.any(axis=0))
        self._katz = Katz(counts) if settings.smoothing == "katz" and len(counts) else None
        self._bias = log_prior(settings, counted.classes, list(counted.messages)) + self._if_all_absent(counts)

    def token_weights(self, matrix: Matrix, counts: Ints) -> TokenWeights:
        is_known = counts.any(axis=0)
        counts_here = (is_known | self._smooths_unseen) & (matrix.is_first() if self._is_mixed else True)
        new_words = matrix.per_entry(matrix.sums(~is_known & matrix.is_first())[:, 0]) if self._smooths_unseen else 0
        with np.errstate(divide="ignore", invalid="ignore"):
            likelihoods = self._likelihoods(counts, new_words)
            weights = np.log(likelihoods) - self._log_absent(counts) * is_known
        return TokenWeights(np.where(counts_here, weights, 0), np.where(counts_here, likelihoods, 0))

    def scores(self, matrix: Matrix, counts: Ints) -> list[Score]:
        sums, bias = matrix.sums(self.token_weights(matrix, counts).weights), self._bias.tolist()
        return [Score(bias, [1.0], by_class) for by_class in sums.transpose(1, 0, 2).tolist()]

    def _likelihoods(self, counts: Ints, new_words: Floats | int) -> Floats:
        """A message's new words join the vocabulary while it is scored, which leaves less for every other word."""
        if self._katz:
            return self._katz.likelihoods(counts)
        return laplace(counts, self._words, self._alpha, self._vocabulary_size + new_words)

    def _log_absent(self, counts: Ints) -> Floats | int:
        """What a word adds to a score by not being there."""
        return 0

    def _if_all_absent(self, counts: Ints) -> Floats | int:
        return 0


class Bernoulli(Multinomial):
    """The bias scores every word as absent, and a present word's weight takes that back."""

    def _likelihoods(self, counts: Ints, new_words: Floats | int) -> Floats:
        return laplace(counts, self._messages, self._alpha, 2)

    def _log_absent(self, counts: Ints) -> Floats:
        return np.log(self._likelihoods(np.maximum(self._messages - counts, 0), 0))

    def _if_all_absent(self, counts: Ints) -> Floats:
        total: Floats = self._log_absent(counts[:, counts.any(axis=0)]).sum(axis=1)
        return total


def log_prior(settings: Settings, classes: Sequence[str], messages: Sequence[float]) -> Floats:
    if settings.prior == "empirical":
        # Only a fold or the start of an online run has a class with no message.
        shares = np.maximum(messages, 1e-9)
    elif settings.prior == "uniform":
        shares = np.ones(len(classes))
    else:
        shares = _given(settings, classes)
    logs: Floats = np.log(shares / shares.sum())
    return logs


def _given(settings: Settings, classes: Sequence[str]) -> Floats:
    try:
        pairs = [(label, float(share)) for label, share in (part.rsplit("=", 1) for part in settings.prior.split(","))]
    except ValueError:
        raise UsageError("--prior must be empirical, uniform, or shares such as spam=0.2,ham=0.8.") from None
    shares = {resolve(classes, settings.spam_label, label): share for label, share in pairs}
    if missing := [name for index, name in enumerate(classes) if index not in shares]:
        raise UsageError(
            f"--prior {settings.prior} gives no share to {listed(missing)}. Train with one for each class."
        )
    if not all(share > 0 for _, share in pairs) or not math.isclose(sum(s for _, s in pairs), 1, abs_tol=_SLACK):
        raise UsageError("the shares in --prior must be above 0 and add up to 1.")
    return np.array([shares[index] for index in range(len(classes))])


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
