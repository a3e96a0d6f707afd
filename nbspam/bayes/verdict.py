"""From one score a class to a label and its two numbers.

score(class) = bias(class) + Σ over families of  factor(family) · Σ weight(token, class)  + adjustments
"""

import math
from collections.abc import Sequence
from operator import mul
from typing import TYPE_CHECKING, NamedTuple, Protocol

from nbspam.labels import UNSURE

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Floats, Ints, Matrix
    from nbspam.bayes.data import Counts
    from nbspam.mail.tokens import Tokens

BEYOND_DOUBT = math.log(1_000)
"""The log-odds from which a verdict is as good as certain."""


class Verdict(NamedTuple):
    label: str
    """The most probable class, or "unsure"."""
    log_odds: float
    """The natural log of the odds of spam against the rest or, with no spam class, of the winner."""
    probability: float
    """The probability that goes with `log_odds`."""
    log_posteriors: dict[str, float]
    is_spam: bool


def decide(scores: Sequence[float], classes: Sequence[str], spam: int | None, min_confidence: float = 0) -> Verdict:
    if len(classes) < 2:
        return Verdict(UNSURE, 0.0, 0.5, dict.fromkeys(classes, 0.0), False)
    # A tie never goes to spam.
    winner = max(range(len(classes)), key=lambda index: (scores[index], index != spam))
    subject = winner if spam is None else spam
    log_odds = log_odds_of(subject, scores)
    total = log_sum_exp(scores)
    is_sure = math.exp(scores[winner] - total) >= min_confidence
    return Verdict(
        label=classes[winner] if is_sure else UNSURE,
        log_odds=log_odds,
        probability=probability(log_odds),
        log_posteriors={name: score - total for name, score in zip(classes, scores, strict=True)},
        is_spam=is_sure and winner == spam,
    )


def log_odds_of(subject: int, scores: Sequence[float]) -> float:
    """Of one class against the rest."""
    return scores[subject] - log_sum_exp([*scores[:subject], *scores[subject + 1 :]])


def log_sum_exp(values: Sequence[float]) -> float:
    if len(values) == 1:
        return values[0]
    top = max(values)
    return top + math.log(sum([math.exp(value - top) for value in values]))


def probability(log_odds: float) -> float:
    # exp() overflows past 709, which a long message can reach, so the exponent is never positive.
    odds = math.exp(-abs(log_odds))
    return (1 if log_odds >= 0 else odds) / (1 + odds)


class Score:
    def __init__(self, bias: Sequence[float], factors: Sequence[float], sums: Sequence[Sequence[float]]) -> None:
        """`sums` are those of the tokens' weights, by class and family."""
        self.bias, self.factors = bias, factors
        self.totals = [start + sum(map(mul, factors, row)) for start, row in zip(bias, sums, strict=True)]
        self.adjustments: list[tuple[str, int, float]] = []
        """The reason for each, its class, and what it adds to that class's score."""

    def keep_within(self, reason: str, subject: int, low: float = -1e300, high: float = 1e300) -> None:
        """Adjust one class's score as far as it takes to bring its log-odds within these bounds."""
        log_odds = log_odds_of(subject, self.totals)
        if shift := min(max(log_odds, low), high) - log_odds:
            self.totals[subject] += shift
            self.adjustments.append((reason, subject, shift))


class TokenWeights(NamedTuple):
    """Both are 0 for an entry that does not count."""

    weights: "Floats"  # (classes, entries)
    likelihoods: "Floats"  # (classes, entries)


class Scorer(Protocol):
    """How a method scores with some counts. Wherever a matrix goes with `counts`, those are by class and entry."""

    def token_weights(self, matrix: "Matrix", counts: "Ints") -> TokenWeights: ...

    def scores(self, matrix: "Matrix", counts: "Ints") -> list[Score]: ...

    def score_without_numpy(self, tokens: "Tokens", counts: "Counts") -> Score | None:
        """The same score as `scores` gives, or None if the method has no such way."""
