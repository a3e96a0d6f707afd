"""The tokens of many messages as numpy arrays."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.model.scoring import Sums

Array = NDArray[Any]

# Arrays of this many entries stay in the processor's cache.
BLOCK_ENTRIES = 2**16


class Matrix(NamedTuple):
    """A sparse matrix of messages by tokens."""

    rows: Array
    """Each token's row in some vocabulary: message after message, and within a message family after family."""
    sizes: Array
    """The number of entries, by message and family."""

    def per_entry(self, per_message: Array) -> Array:
        return np.repeat(per_message, self.sizes.sum(axis=1))

    def sums(self, per_entry: Array) -> Array:
        """Add values up by message and family."""
        sizes = self.sizes.ravel()
        filled = np.flatnonzero(sizes)
        sums = np.zeros(len(sizes))
        sums[filled] = np.add.reduceat(per_entry, (np.cumsum(sizes) - sizes)[filled], dtype=np.float64)
        return sums.reshape(self.sizes.shape)

    def blocks(self) -> Iterator[tuple[slice, "Matrix"]]:
        """Runs of whole messages, so that arrays with a value for each entry stay small."""
        if len(self.rows) <= BLOCK_ENTRIES:
            yield slice(None), self
            return
        offsets = np.concatenate([[0], np.cumsum(self.sizes.sum(axis=1))])
        cuts = np.searchsorted(offsets, np.arange(BLOCK_ENTRIES, len(self.rows), BLOCK_ENTRIES))
        bounds = sorted({0, *cuts.tolist(), len(self.sizes)})
        for start, end in pairwise(bounds):
            yield slice(start, end), Matrix(self.rows[offsets[start] : offsets[end]], self.sizes[start:end])

    def take(self, messages: Array) -> "Matrix":
        ends = np.cumsum(lengths := self.sizes.sum(axis=1))
        spans = zip((ends - lengths)[messages].tolist(), ends[messages].tolist(), strict=True)
        return Matrix(
            np.concatenate([self.rows[:0], *(self.rows[start:end] for start, end in spans)]), self.sizes[messages]
        )

    def where(self, kept: Array) -> "Matrix":
        return Matrix(self.rows.compress(kept), self.sums(kept).astype(np.int32))

    def renumbered(self, new_rows: Array) -> "Matrix":
        """Move to another vocabulary. Tokens whose new row is -1 are left out."""
        moved = (Matrix(new_rows.take(block.rows), block.sizes) for _, block in self.blocks())
        return stack([block if (kept := block.rows >= 0).all() else block.where(kept) for block in moved])

    def distinct(self) -> "Matrix":
        """Each token once a message, for a matrix of one family."""
        messages = self.per_entry(np.arange(len(self.sizes), dtype=np.int64))
        pairs = np.sort(messages << 32 | self.rows)
        return Matrix(pairs.astype(np.int32), self.sizes).where(np.diff(pairs, prepend=-1) != 0)

    def look_up(self, weights: Array, known: Array, *, count_new: bool = False) -> list[Sums]:
        """Sum weights, which are by class and row and are 0 where a row is not `known`."""
        found: list[Sums] = []
        for _, block in self.blocks():
            is_known = known[block.rows]
            sums = np.zeros((len(block.sizes), len(weights), block.sizes.shape[1]))
            for index, column in enumerate(weights):
                sums[:, index] = block.sums(column[block.rows])
            columns = [sums.tolist(), block.sums(is_known).astype(int).tolist()]
            if count_new:
                unknown = block.where(~is_known)
                columns += [unknown.sizes[:, 0].tolist(), unknown.distinct().sizes[:, 0].tolist()]
            found += map(Sums, *columns)
        return found


def stack(matrices: Sequence[Matrix]) -> Matrix:
    return Matrix(np.concatenate([part.rows for part in matrices]), np.concatenate([part.sizes for part in matrices]))
