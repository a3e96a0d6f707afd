"""A verdict as a sum of terms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.model.verdict import decide, log_sum_exp


class Term(NamedTuple):
    """What one token or column adds to each class's score."""

    name: str
    scores: Sequence[float]
    likelihoods: Sequence[float]
    times: int = 1


class Clue(NamedTuple):
    token: str
    times: int
    contribution: float
    likelihood: dict[str, float]


class Reason(NamedTuple):
    """Some tokens' contributions together, named for a person."""

    kind: str
    text: str
    contribution: float


class Explanation(NamedTuple):
    label: str
    log_odds: float
    probability: float
    odds_of: str | None
    """The class whose odds these are."""
    bias: float
    tokens: list[Clue]
    """The strongest first. Their contributions and the bias add up to the log-odds."""
    reasons: Sequence[Reason] = ()
    """For a message, the same contributions in groups."""


def explain(bias: Sequence[float], terms: Sequence[Term], classes: Sequence[str], spam: int | None) -> Explanation:
    scores = [math.fsum([own, *(term.scores[index] for term in terms)]) for index, own in enumerate(bias)]
    verdict = decide(scores, classes, spam)
    if len(classes) < 2:
        return Explanation(verdict.label, verdict.log_odds, verdict.probability, None, 0.0, [])
    subject = classes.index(verdict.label) if spam is None else spam
    # "The rest" are the other classes, each as far as it is the likely rival. With r as those shares,
    # log-odds = score[subject] − Σ r·score + Σ r·log r, which is again a sum over the terms.
    rest = log_sum_exp([*scores[:subject], *scores[subject + 1 :]])
    shares = {index: math.exp(score - rest) for index, score in enumerate(scores) if index != subject}

    def lead(values: Sequence[float]) -> float:
        return values[subject] - sum(share * values[index] for index, share in shares.items())

    clues = [
        Clue(term.name, term.times, lead(term.scores), dict(zip(classes, term.likelihoods, strict=True)))
        for term in terms
    ]
    clues.sort(key=lambda clue: (-abs(clue.contribution), clue.token))
    spread = sum(share * (scores[index] - rest) for index, share in shares.items())
    return Explanation(
        verdict.label, verdict.log_odds, verdict.probability, classes[subject], lead(bias) + spread, clues
    )
