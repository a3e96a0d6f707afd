"""The default method's constants and formulas, and its score.

docs/methods.md derives these.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from operator import mul, sub
from typing import TYPE_CHECKING, Any

from nbspam.bayes.data import Counts, Parameters, keys_of
from nbspam.bayes.verdict import Score, TokenWeights, log_odds_of
from nbspam.mail.tokens import FAMILIES, GROUP_FAMILIES, PASSAGE_FAMILIES, WORD, Tokens

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Floats, Ints, Matrix

Number = Any
ByClass = Any
"""A list or an array whose first index is the class."""

PASSAGE_TOKENS = (20, 24)
"""The length of a passage, in known tokens of each of the PASSAGE_FAMILIES."""

OUTSIDE_THE_BODY = [
    FAMILIES.index(name)
    for name in ("subject", "markup", "header", "route", "sender", "order", "attribute", "layout", "hidden")
]
"""The families that padding leaves as they are."""

_LENGTH, _HIDDEN = FAMILIES.index("length"), FAMILIES.index("hidden")
# With this many known tokens, a message's score is half of what their weights say.
_HALF_EVIDENCE = 3
# Adding this and taking it away again rounds a float to a multiple of 2⁻²⁰.
_ROUNDER = 1.5 * 2**32


def likelihood(count: Number, class_weight: Number, smoothing: float) -> Number:
    """P(token | class): the share of the class's weight that lies in messages with the token, smoothed."""
    return (count / class_weight + smoothing) / (1 + 2 * smoothing)


def emphasis(spread: Number, power: float) -> Number:
    """What a token's log-likelihoods are multiplied by, given their spread over the classes.

    A message has many tokens that lean a little, mostly by chance. Together they would drown the few that tell.
    """
    return spread**power


def on_grid(weight: Number) -> Number:
    """Sums of such weights are exact, so that every order of adding them gives the same verdict."""
    return weight + _ROUNDER - _ROUNDER


def spam_lead(by_class: ByClass, spam: int) -> Number:
    """How far the spam class's value lies above the mean of the others."""
    if len(by_class) == 2:
        return by_class[spam] - by_class[1 - spam]
    return by_class[spam] - (sum(by_class) - by_class[spam]) / (len(by_class) - 1)


def family_factors(known: Sequence[Number], sums: ByClass, spam: int | None) -> tuple[Number, list[Number]]:
    """What the bias, and each family's sum, are multiplied by before calibration.

    `known` is the number of known tokens by family, and `sums` are those of their weights by class and family.
    """
    # A message of which little is known stays near even odds. Its length alone is no evidence.
    tokens = sum(known) - known[_LENGTH] - known[_HIDDEN]
    evidence = tokens / (tokens + _HALF_EVIDENCE)
    # Tokens of one message repeat each other, so n of them count as √n.
    by_family = [evidence / (count + (count == 0)) ** 0.5 for count in known]
    if spam is not None:
        # Hiding text never helps a message.
        by_family[_HIDDEN] = by_family[_HIDDEN] * (spam_lead([row[_HIDDEN] for row in sums], spam) > 0)
    return evidence, by_family


def coverage(known_words: Number, words: Number) -> Number:
    """The share of a message's words that the model knows. A very short message is not held to it."""
    return (known_words + _HALF_EVIDENCE) / (words + _HALF_EVIDENCE)


def ham_likeness(sums: ByClass, known_words: Number, spam: int, smoothing: float) -> Number:
    """How common a message's words are in good mail. `sums` are those of their likelihoods, by class.

    Spam and ham in one language share its commonest words, so this is low only for a language that the ham lacks.
    """
    in_ham = sums[spam] - spam_lead(sums, spam) - known_words * likelihood(0, 1, smoothing)
    return in_ham / (known_words + (known_words == 0)) ** 0.5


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
        from nbspam.bayes.measures import weights_of

        is_known = counts.any(axis=0)
        likelihoods = self._likelihoods(counts)
        return TokenWeights(on_grid(weights_of(likelihoods, self._emphasis_power)) * is_known, likelihoods * is_known)

    def scores(self, matrix: "Matrix", counts: "Ints") -> list[Score]:
        from nbspam.bayes.arrays import has_count
        from nbspam.bayes.measures import measure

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
        factor = emphasis(max(logs) - min(logs), self._emphasis_power)
        return [on_grid(log * factor) for log in logs]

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
        evidence, factors = family_factors(known, sums, spam)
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
                ham_likeness(likelihoods, known[WORD], spam, self._smoothing) / self._familiar[0],
                coverage(known[WORD], words) / self._familiar[1],
            )
            if familiarity < 1:
                most = max(_UNFAMILIAR_LOG_ODDS, log_odds * max(familiarity, 0) ** _UNFAMILIAR_POWER)
                score.keep_within(UNFAMILIAR, spam, high=most)
        return score
