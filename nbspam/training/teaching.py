"""Bring a model's counts in line with a new list of corrections.

Messages weigh best when they are weighed together, but that takes a pass over all of them. So of n taught messages
the first `settled(n)` are weighed together and the rest one by one. The counts then depend on the list alone, not on
the commands that led to it, which is why forgetting a message restores them exactly.
"""

from collections.abc import Sequence

import numpy as np

from nbspam.model.keys import find_keys
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.training import methods
from nbspam.training.batch import Batch
from nbspam.training.indexing import Indexed, index, join
from nbspam.training.state import Correction, State
from nbspam.training.tally import Tally
from nbspam.training.vocabulary import extend
from nbspam.workers import ordered_map

_SIGNIFICANT_BITS = 4
# Older messages keep their weights, so that one correction ends well inside the ten seconds that Dovecot allows.
_WINDOW = 8_192
_WINDOW_PER_CHANGE = 4
_CHUNK_MESSAGES = 100


def settled(taught: int) -> int:
    """Round down by less than an eighth: 15 → 15, 17 → 16, 1,000 → 960."""
    dropped = max(taught.bit_length() - _SIGNIFICANT_BITS, 0)
    return taught >> dropped << dropped


def restart_point(settings: Settings, before: int, after: int, unchanged: int) -> int:
    """The first taught message to count again, when a list keeps its first `unchanged` messages."""
    if settings.method != "weighted":
        return after
    if settled(before) == settled(after) <= unchanged:
        return unchanged
    return max(0, after - max(_WINDOW, _WINDOW_PER_CHANGE * abs(after - before)))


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
    old, corrected = state.taught(), state._replace(corrections=corrections)
    new = corrected.taught()
    changed_digests = {message.digest() for message in changed}
    stays = ~np.isin(state.tally.ledger.digests, np.array(list(changed_digests), np.uint64))
    classes = sorted({state.classes[n] for n in set(state.tally.ledger.labels[stays].tolist())} | _labels(new))

    unchanged = next(
        (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    only_taught_leave = np.count_nonzero(~stays) == len(changed_digests & {correction.digest for correction in old})
    first = restart_point(
        state.settings, len(old), len(new), unchanged if only_taught_leave and classes == state.classes else -1
    )
    # Whatever is new is counted, however far back the window would reach.
    first = min(first, sum(correction.digest not in changed_digests for correction in new), len(old))

    recounted = {correction.digest for correction in new[first:]}
    messages = [correction.message() for correction in new[first:]]
    messages += [message for message in changed if message.digest() not in recounted]
    matrix, tokens = _index(messages, state.settings, segmenter, jobs)
    labels = [classes.index(correction.label or "") for correction in new[first:]]
    batch = Batch(
        matrix,
        np.array([message.digest() for message in messages], np.uint64),
        np.pad(np.array(labels, int), (0, len(messages) - len(labels))),
        np.ones(len(messages), int),
    )

    vocabulary, inserted = extend(state.vocabulary, tokens)
    rows = find_keys(vocabulary.keys, tokens.keys)
    counts = np.insert(state.tally.counts, inserted, 0, axis=1)
    # The work is done on the batch's own tokens, which are few beside the model's.
    tally = state.tally._replace(counts=counts.take(rows, axis=1).astype(np.int64)).without(batch)
    if classes != state.classes:
        old_numbers = [state.classes.index(name) if name in state.classes else None for name in classes]
        counts = tally._replace(counts=counts).with_classes(old_numbers).counts
        tally = tally.with_classes(old_numbers)
    tally = add_taught(state.settings, tally, batch.take(np.arange(len(labels))), first)
    counts[:, rows] = tally.counts
    newest = rows[
        batch.take(np.flatnonzero(np.isin(batch.digests, np.array(list(changed_digests), np.uint64)))).matrix.rows
    ]
    return corrected._replace(classes=classes, vocabulary=vocabulary, tally=tally._replace(counts=counts)).bounded(
        newest
    )


def _labels(corrections: Sequence[Correction]) -> set[str]:
    return {correction.label for correction in corrections if correction.label is not None}


def _index(messages: list[Message], settings: Settings, segmenter: Segmenter, jobs: int | None) -> Indexed:
    def index_from(start: int) -> Indexed:
        return index(messages[start : start + _CHUNK_MESSAGES], settings, segmenter)

    return join(list(ordered_map(index_from, range(0, len(messages) or 1, _CHUNK_MESSAGES), jobs)))
