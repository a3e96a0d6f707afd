"""From counts to a score under the default method: the whole message, its worst passage, and how familiar it is."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from operator import mul, sub
from typing import TYPE_CHECKING

from nbspam.methods.weighted import formulas
from nbspam.methods.weighted.formulas import OUTSIDE_THE_BODY, PASSAGE_TOKENS, likelihood, on_grid, spam_lead
from nbspam.model.counts import Counts
from nbspam.model.keys import keys_of
from nbspam.model.knowledge import Parameters
from nbspam.model.score import Score, TokenWeights
from nbspam.model.verdict import log_odds_of
from nbspam.text.tokens import FAMILIES, GROUP_FAMILIES, PASSAGE_FAMILIES, WORD, Tokens

if TYPE_CHECKING:
    from nbspam.model.arrays import Floats, Ints
    from nbspam.model.matrix import Matrix

PASSAGE = "one passage reads as spam"
UNFAMILIAR = "unlike any good mail that the model knows"

# A passage alone is weaker evidence than a whole message. From these log-odds it makes the verdict just over 0.9.
_PASSAGE_BAR = 4.3
_LOG_ODDS_AT_BAR = 2.2
_PASSAGE_SLOPE = 0.15
# Padding drives a message far towards ham. In one that reads above these log-odds there is none to see through, and
# the passage is mostly the same evidence again, so its bar is higher.
_UNPADDED_LOG_ODDS = -1.5
_UNPADDED_BAR = 6.5
# Unfamiliar mail is held down as far as these log-odds, which are short of what any command files as spam.
_UNFAMILIAR_LOG_ODDS = 2.1
_UNFAMILIAR_POWER = 3.5


class WeightedScorer:
    def __init__(self, classes: list[str], spam: int | None, weights: list[int], parameters: Parameters) -> None:
        self._spam = spam
        self._class_weights = [max(float(weight), 1.0) for weight in weights]
        self._smoothing = float(parameters.get("smoothing", 1))
        self._emphasis_power = float(parameters.get("emphasis_power", 0))
        self._scales = [float(parameters.get("scales", {}).get(name, 0)) for name in FAMILIES]
        self._bias = [float(parameters.get("bias", {}).get(name, 0)) for name in classes]
        # A model from format 1 has neither of these until it is trained again.
        self._passage: list[float] = list(map(float, parameters.get("passage", [])))
        self._familiar: list[float] = list(map(float, parameters.get("familiar", [])))
        numbers = (*self._scales, *self._bias, *self._passage, *self._familiar, math.log(self._smoothing))
        is_in_range = all(abs(number) < 1e9 for number in numbers) and 0 <= self._emphasis_power <= 1
        if not is_in_range or len(self._familiar) not in (0, 2):
            raise ValueError("the calibration is malformed")

    def token_weights(self, matrix: "Matrix", counts: "Ints") -> TokenWeights:
        from nbspam.methods.weighted.measures import weights_of

        is_known = counts.any(axis=0)
        likelihoods = self._likelihoods(counts)
        return TokenWeights(on_grid(weights_of(likelihoods, self._emphasis_power)) * is_known, likelihoods * is_known)

    def scores(self, matrix: "Matrix", counts: "Ints") -> list[Score]:
        from nbspam.methods.weighted.measures import measure
        from nbspam.model.arrays import has_count

        known = has_count(counts).nonzero()[0]
        likelihoods = self._likelihoods(counts.take(known, axis=1))
        measures = measure(matrix.sizes_among(known), likelihoods, self._emphasis_power, self._spam)
        return list(map(self._score, *(column.tolist() for column in measures), matrix.sizes[:, WORD].tolist()))

    def score_without_numpy(self, tokens: Tokens, counts: Counts) -> Score:
        keys = [list(keys_of(group, family)) for group, family in zip(tokens, GROUP_FAMILIES, strict=True)]
        found = counts.of_few(list(chain.from_iterable(keys)))
        # Most tokens are rare, and share their counts with many others.
        likelihoods_of = {by_class: self._likelihoods_of_one(by_class) for by_class in set(found.values())}
        weights_of = {by_class: self._weights_of_one(likelihoods) for by_class, likelihoods in likelihoods_of.items()}
        groups = [[weights_of[found[key]] for key in group if key in found] for group in keys]
        families, classes = groups[: len(FAMILIES)], range(len(self._bias))
        sums = [[sum([weights[number] for weights in group]) for group in families] for number in classes]
        words = [likelihoods_of[found[key]] for key in keys[WORD] if key in found]
        word_likelihoods = [sum([on_grid(word[number]) for word in words]) for number in classes]
        passages = [
            max(self._worst_passage(groups[family], length), self._worst_passage(further, length))
            for family, further, length in zip(PASSAGE_FAMILIES, groups[len(FAMILIES) :], PASSAGE_TOKENS, strict=True)
        ]
        return self._score(list(map(len, families)), sums, passages, word_likelihoods, len(tokens[WORD]))

    def _likelihoods(self, counts: "Ints") -> "Floats":
        likelihoods: Floats = likelihood(counts, [[weight] for weight in self._class_weights], self._smoothing)
        return likelihoods

    def _likelihoods_of_one(self, counts: Sequence[int]) -> list[float]:
        by_class = zip(counts, self._class_weights, strict=True)
        return [likelihood(count, weight, self._smoothing) for count, weight in by_class]

    def _weights_of_one(self, likelihoods: list[float]) -> list[float]:
        logs = list(map(math.log, likelihoods))
        emphasis = formulas.emphasis(max(logs) - min(logs), self._emphasis_power)
        return [on_grid(log * emphasis) for log in logs]

    def _worst_passage(self, weights: list[list[float]], length: int) -> float:
        if self._spam is None:
            return 0.0
        running = [0.0, *accumulate([on_grid(spam_lead(by_class, self._spam)) for by_class in weights])]
        worst: float = max(map(sub, running, [0.0] * length + running))
        return worst / math.sqrt(length)

    def _score(
        self, known: list[int], sums: list[list[float]], passages: list[float], likelihoods: list[float], words: int
    ) -> Score:
        """The arguments are one message's `Measures`, and the number of its words."""
        spam = self._spam
        evidence, factors = formulas.factors(known, sums, spam)
        score = Score([evidence * bias for bias in self._bias], list(map(mul, self._scales, factors)), sums)
        if spam is None:
            return score
        if self._passage:
            leads = [factors[family] * spam_lead([row[family] for row in sums], spam) for family in OUTSIDE_THE_BODY]
            bar = _UNPADDED_BAR if log_odds_of(spam, score.totals) > _UNPADDED_LOG_ODDS else _PASSAGE_BAR
            if (excess := sum(map(mul, self._passage, [*passages, *leads, evidence])) - bar) > 0:
                score.keep_within(PASSAGE, spam, low=_LOG_ODDS_AT_BAR + _PASSAGE_SLOPE * excess)
        if self._familiar and (log_odds := log_odds_of(spam, score.totals)) > _UNFAMILIAR_LOG_ODDS:
            familiarity = max(
                formulas.ham_likeness(likelihoods, known[WORD], spam, self._smoothing) / self._familiar[0],
                formulas.coverage(known[WORD], words) / self._familiar[1],
            )
            if familiarity < 1:
                most = max(_UNFAMILIAR_LOG_ODDS, log_odds * max(familiarity, 0) ** _UNFAMILIAR_POWER)
                score.keep_within(UNFAMILIAR, spam, high=most)
        return score
