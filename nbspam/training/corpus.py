"""Read and tokenise a labelled corpus once, on every core."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nbspam.errors import DataError, UsageError, listed
from nbspam.model.classes import name_classes, spam_class
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.sources.chunks import chunks
from nbspam.sources.item import EMPTY, Item, Skipped
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message, is_empty, read_item
from nbspam.training.batch import Batch
from nbspam.training.indexing import Indexed, index, join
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
        elif is_empty(message):
            skipped.append(Skipped(item.source, EMPTY))
        elif isinstance(item, Item):
            messages.append((item, message))
    return messages, skipped


class Pieces(NamedTuple):
    """A corpus as the workers return it: each chunk has a vocabulary of its own."""

    entries: list[Entry]
    skipped: list[Skipped]
    chunks: list[Indexed]

    def assemble(self, max_tokens: int | None) -> Corpus:
        names = name_classes(entry.label for entry in self.entries)
        entries = [entry._replace(label=names[entry.label]) for entry in self.entries]
        used, duplicates = _without_duplicates(entries)
        classes = sorted({entries[position].label for position in used})
        if not classes:
            why = " Each is under two labels." if duplicates else _first_fault(self.skipped)
            raise DataError(f"the corpus has no message that can be used.{why}")
        matrix, vocabulary = join(self.chunks, max_tokens and _TOKENS_PER_KEPT * max_tokens)
        numbers = {name: number for number, name in enumerate(classes)}
        labels = np.array([numbers.get(entry.label, -1) for entry in entries])
        digests = np.array([entry.digest for entry in entries], np.uint64)
        batch = Batch(matrix, digests, labels, np.ones(len(entries), np.int64))
        return Corpus(classes, batch, vocabulary, entries, np.array(used), self.skipped + duplicates)


def tokenize_corpus(
    items: Iterable[Item | Skipped],
    settings: Settings,
    segmenter: Segmenter,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Pieces:
    def read_chunk(chunk: list[Item | Skipped]) -> Pieces:
        messages, skipped = read_messages(chunk)
        entries = [
            Entry(item.source, item.label, item.arrival, message.digest(), isinstance(item.content, str))
            for item, message in messages
        ]
        return Pieces(entries, skipped, [index((message for _, message in messages), settings, segmenter)])

    whole = Pieces([], [], [])
    for piece in ordered_map(read_chunk, chunks(items), jobs):
        whole.entries.extend(piece.entries)
        whole.skipped.extend(piece.skipped)
        whole.chunks.extend(piece.chunks)
        if progress:
            progress(len(piece.entries) + len(piece.skipped))
    return whole


def check_classes(classes: list[str], settings: Settings, skipped: Iterable[Skipped] = ()) -> None:
    if len(classes) < 2:
        if settings.method == "gaussian":
            raise DataError(f"the table has one class, {listed(classes)}. Name the labels with --label-column.")
        raise DataError(
            f"the corpus has one class, {listed(classes)}. "
            "Put each class in a folder of its own, such as corpus/ham/ and corpus/spam/." + _first_fault(skipped)
        )
    if settings.spam_label is not None and spam_class(classes, settings.spam_label) is None:
        raise UsageError(f'--spam-label "{settings.spam_label}" is not among the classes: {listed(classes)}.')


def _first_fault(skipped: Iterable[Skipped]) -> str:
    return next((f" Skipped: {skip.error}" for skip in skipped if skip.error), "")


def _without_duplicates(entries: list[Entry]) -> tuple[list[int], list[Skipped]]:
    """Mail counts once, and not at all if its labels disagree. Every row of a table counts."""
    labels: dict[int, set[str]] = {}
    for entry in entries:
        if not entry.is_row:
            labels.setdefault(entry.digest, set()).add(entry.label)
    used, skipped, seen = [], [], set()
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
    return used, skipped
