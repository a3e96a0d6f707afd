"""The tokens of many messages as numpy arrays."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.model.scoring import Sums
from nbspam.model.table import packed_keys_of
from nbspam.text.tokens import Tokens

Array = NDArray[Any]

# Arrays of this many entries stay in the processor's cache.
_BLOCK_ENTRIES = 2**16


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
        if len(self.rows) <= _BLOCK_ENTRIES:
            yield slice(None), self
            return
        offsets = np.concatenate([[0], np.cumsum(self.sizes.sum(axis=1))])
        cuts = np.searchsorted(offsets, np.arange(_BLOCK_ENTRIES, len(self.rows), _BLOCK_ENTRIES))
        bounds = sorted({0, *cuts.tolist(), len(self.sizes)})
        for start, end in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
            yield slice(start, end), Matrix(self.rows[offsets[start] : offsets[end]], self.sizes[start:end])

    def take(self, messages: Array) -> "Matrix":
        ends = np.cumsum(lengths := self.sizes.sum(axis=1))
        spans = zip((ends - lengths)[messages].tolist(), ends[messages].tolist(), strict=True)
        return Matrix(
            np.concatenate([self.rows[:0], *(self.rows[start:end] for start, end in spans)]), self.sizes[messages]
        )

    def where(self, kept: Array) -> "Matrix":
        return Matrix(self.rows[kept], self.sums(kept).astype(np.int32))

    def renumbered(self, new_rows: Array) -> "Matrix":
        """Move to another vocabulary. Tokens whose new row is -1 are left out."""
        moved = (Matrix(new_rows[block.rows], block.sizes) for _, block in self.blocks())
        return stack([block.where(block.rows >= 0) for block in moved])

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


class Hashed:
    """Collects messages' keys, so that their tokens can be freed while they are still in the cache."""

    def __init__(self, families: int) -> None:
        self._families = families
        self._keys: list[bytes] = []

    def add(self, tokens: Tokens) -> None:
        self._keys += map(packed_keys_of, tokens, range(self._families))

    def matrix(self) -> tuple[Matrix, Array, Array]:
        """The matrix, the sorted keys that its rows stand for, and an entry where each of those occurs."""
        sizes = np.array(list(map(len, self._keys)), np.int32).reshape(-1, self._families) // 8
        keys = unpack_keys(self._keys)
        order = keys.argsort()
        keys = keys[order]
        first = starts_of_runs(keys)
        rows = np.empty(len(keys), np.int32)
        rows[order] = np.cumsum(first, dtype=np.int32) - 1
        return Matrix(rows, sizes), keys[first], order[first]


def unpack_keys(packed: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(packed), ">u8").astype(np.uint64)


def starts_of_runs(values: Array) -> Array:
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


def find_keys(table: Array, keys: Array) -> Array:
    """The row of each key in a sorted table, or -1."""
    if not len(table):
        return np.full(len(keys), -1, np.int32)
    rows = np.minimum(np.searchsorted(table, keys), len(table) - 1).astype(np.int32)
    return np.where(table[rows] == keys, rows, -1)


class KeyIndex:
    """`find_keys` for a table that is searched often. Keys are uniform, so their top bits say where to look."""

    def __init__(self, table: Array) -> None:
        bits = len(table).bit_length() or 1
        self._shift = np.uint64(64 - bits)
        self._starts = np.zeros(2**bits + 1, np.int32)
        for start in range(0, len(table), _BLOCK_ENTRIES):
            np.add.at(self._starts[1:], self._buckets(table[start : start + _BLOCK_ENTRIES]), np.int32(1))
        np.cumsum(self._starts, out=self._starts)
        self._table = table

    def _buckets(self, keys: Array) -> Array:
        buckets: Array = (keys >> self._shift).view(np.int64)
        return buckets

    def find(self, keys: Array) -> Array:
        found = np.full(len(keys), -1, np.int32)
        rows = self._starts.take(self._buckets(keys))
        pending = np.flatnonzero(rows < len(self._table))
        keys, rows = keys[pending], rows[pending]
        while len(pending):
            there = self._table.take(rows)
            found[pending] = np.where(there == keys, rows, -1)
            further = np.flatnonzero((there < keys) & (rows < len(self._table) - 1))
            pending, keys, rows = pending[further], keys[further], rows[further] + 1
        return found


def gather(columns: Array, rows: Array) -> Array:
    """`columns[:, rows]`, with zeros for row -1."""
    if not columns.shape[1]:
        return np.zeros((len(columns), len(rows)), columns.dtype)
    found: Array = columns.take(rows, axis=1) * (rows >= 0)
    return found
