"""Find what gives the label of filed mail away, but will not be on new mail: another filter's mark, or another route.

A giveaway is named by a header field, as "header:x-acme-result", or by a token of the text, as "subject:suspect".
"""

import re

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.tally import Tally
from nbspam.model.arrays import Flags, Floats
from nbspam.model.key_index import find_keys
from nbspam.model.keys import keys_of
from nbspam.model.vocabulary import Vocabulary
from nbspam.text.tokens import FAMILIES, PAIR, SUBJECT, WORD, parse_name, token_name

_FIELDS = [FAMILIES.index(name) for name in ("header", "route")]
_NAMING_FIELDS = [*_FIELDS, FAMILIES.index("order")]
_CHAR2, _CHAR4 = FAMILIES.index("char2"), FAMILIES.index("char4")
_TEXT = range(FAMILIES.index("markup"))
# The author writes this one, and it is often all that a correction has to hold on to.
_NEVER_A_MARK = "header:from"

# The share of the spam that has a token, less the share of the rest. No honest sign of spam comes near it.
_SEPARATION = 0.8
_FEWEST_MESSAGES = 10
# Where the marks would be more than this share of the spam's text, they are the spam itself.
_MOST_OF_TEXT = 0.25


def find_giveaways(tally: Tally, batch: Batch, chosen: Flags) -> list[str]:
    """Those that the tally already has, and any that show once the batch's chosen messages are added to it."""
    earlier: list[str] = tally.parameters.get("giveaways", [])
    sizes = tally.messages + np.bincount(batch.labels[chosen], minlength=len(tally.classes))
    if tally.spam is None or min(sizes[tally.spam], sizes.sum() - sizes[tally.spam]) < _FEWEST_MESSAGES:
        return earlier
    in_spam, in_rest = _shares(tally, batch, chosen, tally.spam)
    families = tally.vocabulary.families
    telling = np.flatnonzero(abs(in_spam - in_rest) >= _SEPARATION)
    in_fields = tally.vocabulary.take(telling[np.isin(families[telling], _FIELDS)]).names()
    found = {name.partition(": ")[0] for name in in_fields} - {_NEVER_A_MARK}
    # A tag in the subject leaves its tokens in every family of the text.
    marks = telling[(families[telling] < _TEXT.stop) & (in_spam[telling] > in_rest[telling])]
    if SUBJECT in families[marks] and in_spam[marks].sum() < _MOST_OF_TEXT * in_spam[families < _TEXT.stop].sum():
        found.update(tally.vocabulary.take(marks).names())
    return sorted({*earlier, *found})


def countable(vocabulary: Vocabulary, giveaways: list[str]) -> Flags | None:
    """The tokens that are no giveaway and no part of a field that is one, or None if that is all of them."""
    if not giveaways:
        return None
    named = list(map(parse_name, giveaways))
    kept = np.ones(len(vocabulary.keys) + 1, bool)
    keys = [key for family, token in named for key in keys_of([token.encode()], family)]
    kept[find_keys(vocabulary.keys, np.array(keys, np.uint64))] = False
    if starts := _starts_within_a_tag(named):
        positions = np.flatnonzero(np.isin(vocabulary.families, [PAIR, _CHAR2, _CHAR4]))
        kept[positions[[name.startswith(starts) for name in vocabulary.take(positions).names()]]] = False
    if fields := "|".join(re.escape(token) for family, token in named if family in _FIELDS):
        positions = np.flatnonzero(np.isin(vocabulary.families, _NAMING_FIELDS))
        mentions = re.compile(rf"\w+:(?:{fields})(?:[: ]|$)|order:\S+ (?:{fields})$").match
        kept[positions] = [not mentions(name) for name in vocabulary.take(positions).names()]
    return kept[:-1]


def _starts_within_a_tag(giveaways: list[tuple[int, str]]) -> tuple[str, ...]:
    """How the names of the tokens start that run from a subject tag into the subject, which new spam will lack."""
    starts = [token_name(PAIR, token + " ") for family, token in giveaways if family == WORD]
    character_pairs = [token for family, token in giveaways if family == _CHAR2]
    starts += [token_name(_CHAR4, token) for token in character_pairs]
    if any(token.startswith("^") for token in character_pairs):
        # Behind a tag, no filed spam starts as new spam will, so every other start would pass for a sign of ham.
        starts += [token_name(family, "^") for family in (_CHAR2, _CHAR4)]
    return tuple(starts)


def _shares(tally: Tally, batch: Batch, chosen: Flags, spam: int) -> tuple[Floats, Floats]:
    """The share of the spam that has each token, and that of the rest."""
    tokens = len(tally.vocabulary.keys)
    holders = np.zeros((2, tokens), np.float32)
    sides = batch._replace(labels=(batch.labels != spam).astype(np.intp))
    sides.add_to(holders, chosen)  # type: ignore[arg-type]
    sizes = np.bincount(sides.labels[chosen], minlength=2)
    for number in np.flatnonzero(tally.messages):
        side = int(number != spam)
        holders[side] += tally.counts[number, :tokens] * (tally.messages[number] / max(tally.weights[number], 1))
        sizes[side] += tally.messages[number]
    holders /= sizes[:, None]
    return holders[0], holders[1]
