"""The default method: its constants, its formulas and its score. docs/methods.md derives them."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from operator import mul
from typing import TYPE_CHECKING, Any

from nbspam.bayes.data import Counts, Parameters
from nbspam.bayes.verdict import Score, TokenWeights, log_odds_of
from nbspam.mail.tokens import FAMILIES, WORD, Tokens, keys_of

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Floats, Ints, Matrix

# Counting. All constants were chosen by cross-validation, with one set for every corpus.
MESSAGE_WEIGHT = 1_000  # The count that stands for one whole message. Whole numbers add up the same in any order.
LEAST_COUNT = 60  # Rarer tokens occur only in a few messages that the model finds easy, and tell nothing more.
COPIES_COUNTED = 20  # Of a group of near-copies, so that one spam run does not pass for most of a class.
LARGE_CORPUS = 1_000  # Smoothing gives each class each token in one message of the corpus, or two far past this size.
MOST_LOPSIDED = 4  # A token that a scarce class lacks is weak evidence, so the corpus counts as this many times it.
EMPHASIS_POWER = 0.5  # A token's emphasis is the root of its spread over the classes.
HALF_EVIDENCE = 3  # With this many known tokens, a message's score is half of what their weights say.

# Weighing a message.
ROUNDS = 3
FLOOR = 0.005  # The weight of a message that the model gets right beyond doubt, beside one that it gets wrong.
TEMPERATURE = 2.2  # Errors come from scores divided by this, so that a message that was only just right still counts.
SPAM_TEMPERATURE = 3.3  # This spreads spam's weight evenly, while that of ham gathers on the mail that looks like spam.
NOISE_OF_ONE = 0.01  # The share of wrong labels that is assumed for a message that comes alone.
LEAST_VOUCHED = 0.35  # However wrong a person's correction looks, it keeps enough weight to move mail like it.
MOST_FOR_ONE = 0.35  # Of a message that comes alone, so that one wrong correction moves little else.

# Calibrating. A small corpus separates perfectly, which would drive the scales without limit, so a prior holds them.
USUAL_SCALE = 0.1
PULL_TO_USUAL, PULL_TOGETHER, PULL_ON_BIAS = 7.0, 10.0, 0.2
POOLED_MESSAGES = 10  # Each class's share of wrong labels is drawn to that of all classes, as if by so many messages.
MOST_HELD_OUT = 0.25  # Of a class, as one sender. In an office, one firm has written nearly all the good mail.
SHARE_WITHOUT_DELIVERY = 0.3  # New mail may come by another way, so part of the fit is to messages without headers.

# Giveaways.
SEPARATION = 0.8  # The share of the spam that has a token, less that of the rest. No honest sign of spam comes near.
FEWEST_TO_SEPARATE = 10  # Messages of spam, and of the rest.
MOST_OF_TEXT = 0.25  # Marks that make up more of the spam's text are the spam itself.

# Mail is unfamiliar below both this share of the usual ham's likeness and this quantile of the ham's coverage.
FAMILIAR_LIKENESS, FAMILIAR_COVERAGE = 0.25, 0.1
FEWEST_WORDS = 5  # So is mail with fewer words, whose few characters and header fields say little of a person.
UNFAMILIAR_LOG_ODDS = 2.1  # It is held down as far as this, which is just short of the UNSURE_BAR.
UNFAMILIAR_POWER = 3.5

UNFAMILIAR = "unlike any good mail that the model knows"
TOO_SHORT = "too few words to tell"

_LENGTH, _HIDDEN = FAMILIES.index("length"), FAMILIES.index("hidden")
# Adding this and taking it away again rounds a float to a multiple of 2⁻²⁰.
_ROUNDER = 1.5 * 2**32

Number = Any
"""A float for one message or token, or an array for many."""
ByClass = Any
"""A list or an array whose first index is the class."""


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
    evidence = tokens / (tokens + HALF_EVIDENCE)
    # Tokens of one message repeat each other, so n of them count as √n.
    by_family = [evidence / (count + (count == 0)) ** 0.5 for count in known]
    if spam is not None:
        # Hiding text never helps a message.
        by_family[_HIDDEN] = by_family[_HIDDEN] * (spam_lead([row[_HIDDEN] for row in sums], spam) > 0)
    return evidence, by_family


def coverage(known_words: Number, words: Number) -> Number:
    """The share of a message's words that the model knows. A very short message is not held to it."""
    return (known_words + HALF_EVIDENCE) / (words + HALF_EVIDENCE)


def ham_likeness(sums: ByClass, known_words: Number, spam: int, smoothing: float) -> Number:
    """How common a message's words are in good mail. `sums` are those of their likelihoods, by class.

    Spam and ham in one language share its commonest words, so this is low only for a language that the ham lacks.
    """
    in_ham = sums[spam] - spam_lead(sums, spam) - known_words * likelihood(0, 1, smoothing)
    return in_ham / (known_words + (known_words == 0)) ** 0.5


class WeightedScorer:
    def __init__(self, classes: list[str], spam: int | None, weights: list[int], parameters: Parameters) -> None:
        self._spam = spam
        self._class_weights = [max(float(weight), 1.0) for weight in weights]
        self._smoothing = float(parameters.get("smoothing", 1))
        self._emphasis_power = float(parameters.get("emphasis_power", 0))
        self._scales = [float(parameters.get("scales", {}).get(name, 0)) for name in FAMILIES]
        self._bias = [float(parameters.get("bias", {}).get(name, 0)) for name in classes]
        self._familiar: list[float] = list(map(float, parameters.get("familiar", [])))
        numbers = (*self._scales, *self._bias, *self._familiar, math.log(self._smoothing))
        is_in_range = all(abs(number) < 1e9 for number in numbers) and 0 <= self._emphasis_power <= 1
        if not is_in_range or len(self._familiar) not in (0, 2):
            raise ValueError("the calibration is malformed")

    def token_weights(self, matrix: "Matrix", counts: "Ints") -> TokenWeights:
        is_known = counts.any(axis=0)
        likelihoods = self._likelihoods(counts)
        return TokenWeights(on_grid(weights_of(likelihoods, self._emphasis_power)) * is_known, likelihoods * is_known)

    def scores(self, matrix: "Matrix", counts: "Ints") -> list[Score]:
        known = counts.max(axis=0).nonzero()[0]
        likelihoods = self._likelihoods(counts.take(known, axis=1))
        sizes = matrix.sizes_among(known)
        columns = sizes, *measure(sizes, likelihoods, self._emphasis_power), matrix.sizes[:, WORD]
        return list(map(self._score, *(column.tolist() for column in columns)))

    def score_without_numpy(self, tokens: Tokens, counts: Counts) -> Score:
        keys = [list(keys_of(group, family)) for family, group in enumerate(tokens)]
        found = counts.of_few(list(chain.from_iterable(keys)))
        # Most tokens are rare, and share their counts with many others.
        smoothed = partial(likelihood, smoothing=self._smoothing)
        likelihoods_of = {row: list(map(smoothed, row, self._class_weights)) for row in set(found.values())}
        weights_of = {by_class: self._weights_of_one(likelihoods) for by_class, likelihoods in likelihoods_of.items()}
        families = [[weights_of[found[key]] for key in group if key in found] for group in keys]
        classes = range(len(self._bias))
        sums = [[sum([weights[number] for weights in group]) for group in families] for number in classes]
        words = [likelihoods_of[found[key]] for key in keys[WORD] if key in found]
        word_likelihoods = [sum([on_grid(word[number]) for word in words]) for number in classes]
        return self._score(list(map(len, families)), sums, word_likelihoods, len(tokens[WORD]))

    def _likelihoods(self, counts: "Ints") -> "Floats":
        likelihoods: Floats = likelihood(counts, [[weight] for weight in self._class_weights], self._smoothing)
        return likelihoods

    def _weights_of_one(self, likelihoods: list[float]) -> list[float]:
        logs = list(map(math.log, likelihoods))
        factor = emphasis(max(logs) - min(logs), self._emphasis_power)
        return [on_grid(log * factor) for log in logs]

    def _score(self, known: list[int], sums: list[list[float]], likelihoods: list[float], words: int) -> Score:
        """The arguments are one message's: its known tokens by family, what `measure` gives, and its word count."""
        spam = self._spam
        evidence, factors = family_factors(known, sums, spam)
        score = Score([evidence * bias for bias in self._bias], list(map(mul, self._scales, factors)), sums)
        if spam is None or (log_odds := log_odds_of(spam, score.totals)) <= UNFAMILIAR_LOG_ODDS:
            return score
        familiarity = 1.0
        if self._familiar:
            likeness = ham_likeness(likelihoods, known[WORD], spam, self._smoothing) / self._familiar[0]
            familiarity = min(max(likeness, coverage(known[WORD], words) / self._familiar[1]), 1)
        if (share := familiarity * min(words / FEWEST_WORDS, 1)) < 1:
            most = max(UNFAMILIAR_LOG_ODDS, log_odds * share**UNFAMILIAR_POWER)
            score.keep_within(UNFAMILIAR if words >= FEWEST_WORDS else TOO_SHORT, spam, high=most)
        return score


def weights_of(likelihoods: "Floats", emphasis_power: float) -> "Floats":
    """Both are by class and entry."""
    import numpy as np

    logs = np.log(likelihoods)
    logs *= emphasis(logs.max(axis=0) - logs.min(axis=0), emphasis_power)
    return logs


def measure(known: "Ints", likelihoods: "Floats", emphasis_power: float) -> tuple["Floats", "Floats"]:
    """The sums of the weights by message, class and family; and those of the words' likelihoods by message and class.

    `known` counts the known tokens by message and family, and `likelihoods` are theirs by class and entry.
    The weights lie on a grid, so any sum is exactly the difference of two running totals. That takes few calls into
    numpy, which are most of what one message costs.
    """
    import numpy as np

    weights = on_grid(weights_of(likelihoods, emphasis_power))
    classes, entries = weights.shape
    running = np.zeros((2 * classes, entries + 1))
    weights.cumsum(axis=1, out=running[:classes, 1:])
    on_grid(likelihoods).cumsum(axis=1, out=running[classes:, 1:])
    sizes = known.ravel()
    ends = sizes.cumsum()
    starts = ends - sizes
    sums = (running.take(ends, axis=1) - running.take(starts, axis=1)).reshape(-1, *known.shape)
    return sums[:classes].swapaxes(0, 1), sums[classes:, :, WORD].T
