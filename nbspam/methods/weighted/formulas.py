"""The default method's arithmetic. Each `Number` is a float for one message or token, or an array for many.

docs/methods.md derives these.
"""

from collections.abc import Sequence
from typing import Any

from nbspam.text.tokens import FAMILIES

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


def factors(known: Sequence[Number], sums: ByClass, spam: int | None) -> tuple[Number, list[Number]]:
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
