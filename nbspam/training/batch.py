"""Labelled messages as a matrix of tokens."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nbspam.model.matrix import Array, Hashed, KeyIndex, Matrix, stack, starts_of_runs
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.training.vocabulary import Vocabulary, all_keys, as_text, merge, take_lines


class Batch(NamedTuple):
    matrix: Matrix
    digests: Array
    labels: Array
    """Indexes of classes."""
    copies: Array
    """How many rows of a table each message stands for."""

    def take(self, messages: Array) -> "Batch":
        return Batch(self.matrix.take(messages), self.digests[messages], self.labels[messages], self.copies[messages])

    def one_by_one(self) -> "Iterator[Batch]":
        rows = np.split(self.matrix.rows, np.cumsum(self.matrix.sizes.sum(axis=1)))
        for position in range(len(self.labels)):
            one = slice(position, position + 1)
            yield Batch(
                Matrix(rows[position], self.matrix.sizes[one]), self.digests[one], self.labels[one], self.copies[one]
            )

    def canonical(self, messages: Array) -> "Batch":
        """These messages in an order that is not the files', with equal rows as one, which no copy can vouch for."""
        messages = messages[np.lexsort((self.labels[messages], self.digests[messages]))]
        first = np.flatnonzero(starts_of_runs(self.digests[messages]) | starts_of_runs(self.labels[messages]))
        return self.take(messages[first])._replace(copies=np.diff(first, append=len(messages)))

    def add_to(self, counts: Array, weights: Array) -> None:
        """Add each message's weight to its class's count of each of its tokens."""
        flat = counts.reshape(-1)
        for messages, block in self.matrix.blocks():
            positions = block.per_entry(self.labels[messages] * counts.shape[1]) + block.rows
            np.add.at(flat, positions, block.per_entry(weights[messages].astype(counts.dtype)))


class Indexed(NamedTuple):
    """Some messages' tokens, with the vocabulary that the matrix's rows refer to."""

    matrix: Matrix
    vocabulary: Vocabulary


def index(messages: Iterable[Message], settings: Settings, segmenter: Segmenter) -> Indexed:
    hashed = Hashed(settings.families)
    lines = []
    for message in messages:
        tokens = settings.tokenize(message, segmenter)
        hashed.add(tokens)
        lines += map(b"\n".join, filter(None, tokens))
    matrix, keys, entries = hashed.matrix()
    families = np.repeat(np.arange(matrix.sizes.size) % settings.families, matrix.sizes.ravel())
    return Indexed(matrix, Vocabulary(keys, families[entries].astype(np.uint8), take_lines(as_text(lines), entries)))


def join(parts: list[Indexed], most_tokens: int | None = None) -> Indexed:
    """Put chunks on one vocabulary, of at most the `most_tokens` commonest. It empties `parts` to free their memory."""
    matrices, vocabularies = [part.matrix for part in parts], [part.vocabulary for part in parts]
    parts.clear()
    keys = all_keys(vocabularies)
    rows = list(map(KeyIndex(keys).find, (part.keys for part in vocabularies)))
    if most_tokens is not None and len(keys) > most_tokens:
        kept = greatest(_frequencies(matrices, rows, len(keys)), most_tokens)
        new_rows = np.full(len(keys), -1, np.int32)
        new_rows[kept] = np.arange(len(kept))
        keys = keys[kept]
        for own in rows:
            own[:] = new_rows[own]
    vocabulary = merge(vocabularies, keys, rows)
    return Indexed(stack([matrices.pop(0).renumbered(own) for own in rows]), vocabulary)


def _frequencies(matrices: Sequence[Matrix], rows: Sequence[Array], size: int) -> Array:
    frequencies = np.zeros(size, np.int32)
    for matrix, own in zip(matrices, rows, strict=True):
        frequencies[own] += np.bincount(matrix.rows, minlength=len(own))
    return frequencies


def greatest(values: Array, most: int) -> Array:
    """The positions of the `most` greatest values, in order. Of equal values the first are taken."""
    least = np.partition(values, -most)[-most]
    kept = values > least
    kept[np.flatnonzero(values == least)[: most - np.count_nonzero(kept)]] = True
    return np.flatnonzero(kept)
