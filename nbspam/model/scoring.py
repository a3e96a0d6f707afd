"""How the sums of a message's weights become one score a class. Every text method is this linear model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from nbspam.model.verdict import log_sum_exp

# With this many known tokens, a message's score is half of what their weights say.
_HALF_EVIDENCE = 3
_TAUGHT_LOG_ODDS = math.log(1_000)


class Sums(NamedTuple):
    """What a look-up finds for one message."""

    weights: Sequence[Sequence[float]]
    """For each class but the first, which is the baseline, the sum of the known tokens' weights in each family."""
    known: Sequence[int]
    """The number of known tokens in each family."""
    unknown: int = 0
    new_words: int = 0
    """The number of different unknown tokens."""


def evidence(known: Sequence[Any]) -> Any:
    """A factor from 0 to 1 that keeps a message of which little is known near even odds.

    The last family is the length, which is no evidence by itself. This and `damping` take numbers or numpy arrays.
    """
    tokens = sum(known[:-1])
    return tokens / (tokens + _HALF_EVIDENCE)


def damping(known: Any) -> Any:
    """Tokens of one message repeat each other, so n of them count as √n."""
    return (known + (known == 0)) ** -0.5


class Scoring(NamedTuple):
    """All of a linear model but its table of weights."""

    bias: Sequence[float]
    scales: Sequence[float] | None = None
    """The weighted method's factor for each family."""
    unseen: Sequence[float] | None = None
    """With --unseen smooth, the weight of a new word in each class."""
    room: Sequence[float] | None = None
    """With --unseen smooth, each class's denominator in units of α, to which every new word adds 1."""

    def factors(self, known: Sequence[int]) -> tuple[float, list[float]]:
        """What the bias, and each family's weights, are multiplied by."""
        if self.scales is None:
            return 1.0, [1.0]
        sure = evidence(known)
        return sure, [sure * scale * damping(count) for scale, count in zip(self.scales, known, strict=True)]

    def dilution(self, new_words: int) -> list[float]:
        """What every word's weight loses in each class when new words join the vocabulary."""
        return [-math.log1p(new_words / room) for room in self.room] if self.room else [0.0] * len(self.bias)

    def scores(self, sums: Sums) -> list[float]:
        sure, factors = self.factors(sums.known)
        scores = [sure * bias for bias in self.bias]
        for index, weights in enumerate(sums.weights, 1):
            scores[index] += sum(map(float.__mul__, factors, weights))
        if self.unseen:
            for index, loss in enumerate(self.dilution(sums.new_words)):
                scores[index] += sums.unknown * self.unseen[index] + (sums.known[0] + sums.unknown) * loss
        return scores


def taught_bonus(scores: Sequence[float], taught: int) -> float:
    """What a taught class's score lacks for the very message that was taught to get its label beyond doubt."""
    return max(0.0, _TAUGHT_LOG_ODDS + log_sum_exp([*scores[:taught], *scores[taught + 1 :]]) - scores[taught])
