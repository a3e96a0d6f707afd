"""Bring a model's counts in line with a new list of corrections.

Messages weigh best when they are weighed together, but that takes a pass over all of them. So of n taught messages
the first `settled(n)` are weighed together and the rest one by one. The counts then depend on the list alone, not on
the commands that led to it, which is why forgetting a message restores them exactly.
"""

from collections.abc import Sequence

import numpy as np

from nbspam.model.classes import spam_class
from nbspam.model.keys import find_keys
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.training import methods
from nbspam.training.batch import Batch
from nbspam.training.indexing import index, join
from nbspam.training.state import Correction, State
from nbspam.training.tally import Tally
from nbspam.training.vocabulary import Vocabulary, extend
from nbspam.workers import in_chunks, ordered_map

_SIGNIFICANT_BITS = 4
# Older messages keep their weights, so that one correction ends well inside the ten seconds that Dovecot allows.
_WINDOW = 8_192
_WINDOW_PER_CHANGE = 4


def settled(taught: int) -> int:
    """Round down by less than an eighth: 15 → 15, 17 → 16, 1,000 → 960."""
    dropped = max(taught.bit_length() - _SIGNIFICANT_BITS, 0)
    return taught >> dropped << dropped


def restart_point(settings: Settings, before: int, after: int, unchanged: int) -> int:
    """The first taught message to count again, when a list keeps its first `unchanged` messages."""
    return unchanged if settled(before) == settled(after) <= unchanged else _window_start(settings, before, after)


def _window_start(settings: Settings, before: int, after: int) -> int:
    """The textbook methods weigh nothing, so they never count a message again."""
    window = max(_WINDOW, _WINDOW_PER_CHANGE * abs(after - before)) if settings.method == "weighted" else 0
    return max(0, after - window)


def add_taught(settings: Settings, tally: Tally, batch: Batch, first: int) -> Tally:
    """Count the taught messages from position `first` to the last."""
    size = len(batch.labels)
    together = max(settled(first + size) - first, 0)
    if together or not first:
        tally = methods.add_together(settings, tally, batch.take(np.arange(together)))
    for message in batch.take(np.arange(together, size)).one_by_one():
        tally = methods.add_one(settings, tally, message)
    return tally


def correct(
    state: State, corrections: Sequence[Correction], changed: Sequence[Message], segmenter: Segmenter, jobs: int | None
) -> State:
    """`changed` are the messages whose correction is new, and which the counts may already hold."""
    digests = np.array([message.digest() for message in changed], np.uint64)
    taught = [correction for correction in corrections if correction.label is not None]
    classes = _classes_after(state, taught, digests)
    first = _first_to_count(state, taught, digests, classes)
    batch, tokens = _batch(taught[first:], changed, classes, state.settings, segmenter, jobs)

    vocabulary, inserted = extend(state.vocabulary, tokens)
    rows = find_keys(vocabulary.keys, tokens.keys)
    old_numbers = [state.classes.index(name) if name in state.classes else None for name in classes]
    whole = state.tally._replace(counts=np.insert(state.tally.counts, inserted, 0, axis=1))
    # The work is done on the batch's own tokens, which are few beside the model's.
    tally = whole._replace(counts=whole.counts.take(rows, axis=1).astype(np.int64)).without(batch)
    if classes != state.classes:
        whole, tally = whole.with_classes(old_numbers), tally.with_classes(old_numbers)
    tally = add_taught(state.settings, tally, batch.take(np.arange(len(taught) - first)), first)
    whole.counts[:, rows] = tally.counts

    state = state._replace(
        settings=_keeping_spam_class(state, classes), classes=classes, vocabulary=vocabulary, corrections=corrections
    )
    newest = rows[batch.matrix.take(np.flatnonzero(np.isin(batch.digests, digests))).rows]
    return state._replace(tally=tally._replace(counts=whole.counts)).bounded(newest)


def _classes_after(state: State, taught: Sequence[Correction], changed: Array) -> list[str]:
    """A class lasts as long as it has a message."""
    ledger = state.tally.ledger
    staying = set(ledger.labels[~np.isin(ledger.digests, changed)].tolist())
    return sorted({state.classes[number] for number in staying} | {str(correction.label) for correction in taught})


def _keeping_spam_class(state: State, classes: list[str]) -> Settings:
    """1 is spam only beside 0 alone, so it has to be named once a third class joins them."""
    spam = spam_class(state.classes, state.settings.spam_label)
    if spam is not None and state.classes[spam] in classes and spam_class(classes, state.settings.spam_label) is None:
        return state.settings._replace(spam_label=state.classes[spam])
    return state.settings


def _first_to_count(state: State, taught: Sequence[Correction], changed: Array, classes: list[str]) -> int:
    """The position in `taught` from which messages are counted anew. Changed messages are always last in it."""
    old, digests = state.taught(), set(changed.tolist())
    surviving = sum(correction.digest not in digests for correction in old)
    unchanged = next((position for position, own in enumerate(old) if own.digest in digests), len(old))
    # Every taught message was weighed against the trained ones, and among the same classes.
    trained_ones_leave = np.isin(state.tally.ledger.digests, changed).sum() > len(old) - surviving
    if trained_ones_leave or classes != state.classes:
        return min(_window_start(state.settings, len(old), len(taught)), surviving)
    return min(restart_point(state.settings, len(old), len(taught), unchanged), surviving)


def _batch(
    taught: Sequence[Correction],
    changed: Sequence[Message],
    classes: list[str],
    settings: Settings,
    segmenter: Segmenter,
    jobs: int | None,
) -> tuple[Batch, Vocabulary]:
    """The taught messages with their labels, and after them the messages that are only to be taken out."""
    messages = {correction.digest: correction.message() for correction in taught}
    messages |= {message.digest(): message for message in changed}
    chunks = in_chunks(list(messages.values())) or [[]]
    matrix, vocabulary = join(list(ordered_map(lambda chunk: index(chunk, settings, segmenter), chunks, jobs)))
    labels = np.zeros(len(messages), int)
    labels[: len(taught)] = [classes.index(str(correction.label)) for correction in taught]
    return Batch(matrix, np.array(list(messages), np.uint64), labels, np.ones_like(labels)), vocabulary
