"""Labelled messages as a matrix of tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbspam.model.keys import starts_of_runs
from nbspam.model.matrix import Array, Matrix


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
