"""Read and tokenise a labelled corpus once, on every core."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nbspam.errors import DataError, UsageError
from nbspam.model.classes import listed, name_classes, spam_class
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.sources.chunks import chunks
from nbspam.sources.item import EMPTY, Item, Skipped
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message, read_item
from nbspam.training.batch import Batch, Indexed, index, join
from nbspam.training.vocabulary import Vocabulary
from nbspam.workers import ordered_map

Progress = Callable[[int], None]
"""Told how many more messages have been read."""

# The rarest tokens of a huge corpus go before it is weighed, but enough stay for the bound to choose by usefulness.
_TOKENS_PER_KEPT = 2


class Entry(NamedTuple):
    source: str
    label: str
    arrival: float | None
    digest: int
    is_row: bool


class Corpus(NamedTuple):
    classes: list[str]
    batch: Batch
    vocabulary: Vocabulary
    entries: list[Entry]
    """One for each message of the batch."""
    used: Array
    """The messages that count: all but the duplicates and the mail under two labels."""
    skipped: list[Skipped]


def read_messages(items: Iterable[Item | Skipped]) -> tuple[list[tuple[Item, Message]], list[Skipped]]:
    """Parse what can be learned, and say why the rest cannot."""
    messages, skipped = [], []
    for item in items:
        message = read_item(item)
        if isinstance(message, Skipped):
            skipped.append(message)
        elif not any(message):
            skipped.append(Skipped(item.source, EMPTY))
        elif isinstance(item, Item):
            messages.append((item, message))
    return messages, skipped


def load_corpus(
    items: Iterable[Item | Skipped],
    settings: Settings,
    segmenter: Segmenter,
    jobs: int | None = None,
    progress: Progress | None = None,
    *,
    bounded: bool = True,
) -> Corpus:
    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Entry], list[Skipped], Indexed]:
        messages, skipped = read_messages(chunk)
        entries = [
            Entry(item.source, item.label, item.arrival, message.digest(), isinstance(item.content, str))
            for item, message in messages
        ]
        return entries, skipped, index((message for _, message in messages), settings, segmenter)

    entries: list[Entry] = []
    skipped: list[Skipped] = []
    parts: list[Indexed] = []
    for own_entries, own_skipped, part in ordered_map(read_chunk, chunks(items), jobs):
        entries += own_entries
        skipped += own_skipped
        parts.append(part)
        if progress:
            progress(len(own_entries) + len(own_skipped))

    names = name_classes(entry.label for entry in entries)
    entries = [entry._replace(label=names[entry.label]) for entry in entries]
    used = _drop_duplicates(entries, skipped)
    classes = sorted({entries[position].label for position in used})
    if not classes:
        raise DataError("the corpus has no message that can be read." + _first_fault(skipped))
    matrix, vocabulary = join(parts, _TOKENS_PER_KEPT * settings.max_tokens if bounded else None)
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers.get(entry.label, -1) for entry in entries])
    digests = np.array([entry.digest for entry in entries], np.uint64)
    batch = Batch(matrix, digests, labels, np.ones(len(entries), np.int64))
    return Corpus(classes, batch, vocabulary, entries, np.array(used), skipped)


def check_classes(classes: list[str], settings: Settings, skipped: Iterable[Skipped] = ()) -> None:
    if len(classes) < 2:
        raise DataError(
            f"the corpus has one class, {listed(classes)}. "
            "Put each class in a folder of its own, such as corpus/ham/ and corpus/spam/." + _first_fault(skipped)
        )
    if settings.spam_label is not None and spam_class(classes, settings.spam_label) is None:
        raise UsageError(f'--spam-label "{settings.spam_label}" is not among the classes: {listed(classes)}.')


def _first_fault(skipped: Iterable[Skipped]) -> str:
    return next((f" Skipped: {skip.error}" for skip in skipped if skip.error), "")


def _drop_duplicates(entries: list[Entry], skipped: list[Skipped]) -> list[int]:
    """Mail counts once, and not at all if its labels disagree. Every row of a table counts."""
    labels: dict[int, set[str]] = {}
    for entry in entries:
        if not entry.is_row:
            labels.setdefault(entry.digest, set()).add(entry.label)
    used, seen = [], set()
    for position, entry in enumerate(entries):
        if entry.is_row:
            used.append(position)
        elif len(labels[entry.digest]) > 1:
            skipped.append(Skipped(entry.source, "under two labels"))
        elif entry.digest in seen:
            skipped.append(Skipped(entry.source, "a duplicate"))
        else:
            used.append(position)
            seen.add(entry.digest)
    return used
