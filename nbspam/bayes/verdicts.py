"""`verdict.decide` for a whole table of scores at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.bayes.arrays import Flags, Floats, Ints, log_softmax
from nbspam.bayes.verdict import Verdict
from nbspam.labels import UNSURE


def winners(scores: Floats, spam: int | None) -> Ints:
    """A tie never goes to spam."""
    order = np.array(sorted(range(scores.shape[1]), key=lambda number: number == spam))
    best: Ints = order[scores[:, order].argmax(axis=1)]
    return best


def log_odds(scores: Floats, subject: int | Ints) -> Floats:
    """Of one class, or of a class for each row, against the rest."""
    is_subject = np.arange(scores.shape[1]) == np.broadcast_to(subject, len(scores))[:, None]
    odds: Floats = scores[is_subject] - np.logaddexp.reduce(np.where(is_subject, -np.inf, scores), axis=1)
    return odds


class Verdicts(NamedTuple):
    """The fields of `Verdict`, each for every row."""

    labels: list[str]
    log_odds: Floats
    probabilities: Floats
    log_posteriors: Floats  # (rows, classes)
    is_spam: Flags
    classes: Sequence[str]

    @staticmethod
    def of(scores: Floats, classes: Sequence[str], spam: int | None, min_confidence: float) -> "Verdicts":
        best, log_posteriors = winners(scores, spam), log_softmax(scores)
        odds = log_odds(scores, best if spam is None else spam)
        best[np.exp(log_posteriors.max(axis=1)) < min_confidence] = -1
        labels = np.array([*classes, UNSURE], object)[best].tolist()
        return Verdicts(labels, odds, np.exp(-np.logaddexp(0, -odds)), log_posteriors, best == spam, classes)

    def each(self) -> list[Verdict]:
        posteriors = [dict(zip(self.classes, row, strict=True)) for row in self.log_posteriors.tolist()]
        numbers = (self.log_odds.tolist(), self.probabilities.tolist())
        return list(map(Verdict, self.labels, *numbers, posteriors, self.is_spam.tolist()))
