"""The one formula behind every verdict on a text, whose terms are its explanation:

score(class) = bias(class) + Σ over families of  factor(family) · Σ weight(token, class)  + adjustments
"""

from collections.abc import Sequence
from operator import mul
from typing import TYPE_CHECKING, NamedTuple, Protocol

from nbspam.model.verdict import log_odds_of

if TYPE_CHECKING:
    from nbspam.model.arrays import Floats, Ints
    from nbspam.model.counts import Counts
    from nbspam.model.matrix import Matrix
    from nbspam.text.tokens import Tokens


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
