"""From one score a class to a label and its two numbers.

score(class) = bias(class) + Σ over families of  factor(family) · Σ weight(token, class)  + adjustments
"""

import math
from collections.abc import Sequence
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.labels import UNSURE

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Floats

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


def decide(
    scores: Sequence[float], classes: Sequence[str], spam: int | None, min_confidence: float | None = 0
) -> Verdict:
    """With no `min_confidence`, spam needs the JUNK_BAR, is unsure from the UNSURE_BAR, and below that is no spam."""
    if len(classes) < 2:
        return Verdict(UNSURE, 0.0, 0.5, dict.fromkeys(classes, 0.0), False)
    best, total = winner(scores, spam), log_sum_exp(scores)
    log_odds = log_odds_of(best if spam is None else spam, scores)
    if min_confidence is None and spam is not None:
        if probability(log_odds) < UNSURE_BAR:
            best = winner([-math.inf if number == spam else score for number, score in enumerate(scores)], spam)
        min_confidence = JUNK_BAR if best == spam else 0
    is_sure = math.exp(scores[best] - total) >= (UNSURE_BAR if min_confidence is None else min_confidence)
    log_posteriors = dict(zip(classes, [score - total for score in scores], strict=True))
    label = classes[best] if is_sure else UNSURE
    return Verdict(label, log_odds, probability(log_odds), log_posteriors, is_sure and best == spam)


def winner(scores: Sequence[float], spam: int | None) -> int:
    """The most probable class. A tie never goes to spam."""
    best = scores.index(top := max(scores))
    return scores.index(top, best + 1) if best == spam and scores.count(top) > 1 else best


def log_odds_of(subject: int, scores: Sequence[float]) -> float:
    """Of one class against the rest."""
    if len(scores) == 2:
        return scores[subject] - scores[1 - subject]
    return scores[subject] - log_sum_exp([*scores[:subject], *scores[subject + 1 :]])


def log_sum_exp(values: Sequence[float]) -> float:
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

    def keep_within(self, reason: str, subject: int, low: float = -math.inf, high: float = math.inf) -> None:
        """Adjust one class's score as far as it takes to bring its log-odds within these bounds."""
        log_odds = log_odds_of(subject, self.totals)
        shift = min(max(log_odds, low), high) - log_odds
        self.totals[subject] += shift
        self.adjustments.append((reason, subject, shift))


class TokenWeights(NamedTuple):
    """Both are 0 for an entry that does not count."""

    weights: "Floats"  # (classes, entries)
    likelihoods: "Floats"  # (classes, entries)
