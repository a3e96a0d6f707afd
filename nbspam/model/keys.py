"""Tokens' keys in numpy: hash many messages at once, and find many keys at once."""

from collections.abc import Sequence

import numpy as np

from nbspam.model.matrix import BLOCK_ENTRIES, Array, Matrix
from nbspam.model.table import packed_keys_of
from nbspam.text.tokens import Tokens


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
        for start in range(0, len(table), BLOCK_ENTRIES):
            np.add.at(self._starts[1:], self._buckets(table[start : start + BLOCK_ENTRIES]), np.int32(1))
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
