"""Labelled messages as a matrix of tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbspam.model.arrays import Flags, Ints, Keys, starts_of_runs
from nbspam.model.matrix import Matrix


class Batch(NamedTuple):
    matrix: Matrix
    digests: Keys  # (messages,)
    labels: Ints  # (messages,)
    """Numbers of classes."""
    copies: Ints  # (messages,)
    """How many equal rows of a table each message stands for."""
    is_vouched: Flags  # (messages,)
    """Whether a person picked this very message out to correct it, so that its label is never wholly doubted."""

    @staticmethod
    def of(matrix: Matrix, digests: Keys, labels: Ints) -> "Batch":
        return Batch(matrix, digests, labels, np.ones(len(labels), np.int64), np.zeros(len(labels), bool))

    def take(self, messages: Ints) -> "Batch":
        if np.array_equal(messages, np.arange(len(self.labels))):
            return self
        return self._part(self.matrix.take(messages), messages)

    def renumbered(self, new_positions: Ints, messages: Flags) -> "Batch":
        return self._part(self.matrix.renumbered(new_positions, messages), messages)

    def one_by_one(self) -> "Iterator[Batch]":
        entries = np.split(self.matrix.tokens, np.cumsum(self.matrix.sizes.sum(axis=1)))
        for position in range(len(self.labels)):
            one = slice(position, position + 1)
            yield self._part(Matrix(entries[position], self.matrix.sizes[one]), one)

    def _part(self, matrix: Matrix, messages: Ints | Flags | slice) -> "Batch":
        return Batch._make([matrix, *(column[messages] for column in self[1:])])

    def merged(self) -> "Batch":
        """With equal rows as one message, since a row that is held out must not be scored by its own copy."""
        order = np.lexsort((self.labels, self.digests))
        first = np.flatnonzero(starts_of_runs(self.digests[order]) | starts_of_runs(self.labels[order]))
        if len(first) == len(order):
            return self
        return self.take(order[first])._replace(copies=np.diff(first, append=len(order)))

    def with_tokens(self, kept: Flags | None) -> "Batch":
        """Without the other tokens of the vocabulary."""
        if kept is None:
            return self
        return self._replace(matrix=self.matrix.where(kept[self.matrix.tokens]))

    def add_to(self, counts: Ints, weights: Ints) -> None:
        """Add each message's weight to its class's count of each of its tokens."""
        flat = counts.reshape(-1)
        for messages, block in self.matrix.blocks():
            positions = block.per_entry(self.labels[messages] * counts.shape[1]) + block.tokens
            np.add.at(flat, positions, block.per_entry(weights[messages].astype(counts.dtype)))
