"""Find many keys at once, in numpy."""

from collections.abc import Sequence

import numpy as np

from nbspam.model.arrays import BLOCK_ENTRIES, Ints, Keys


def unpack_keys(packed: Sequence[bytes]) -> Keys:
    return np.frombuffer(b"".join(packed), ">u8").astype(np.uint64)


def find_keys(table: Keys, keys: Keys) -> Ints:
    """The position of each key in a sorted table, or -1."""
    if not len(table):
        return np.full(len(keys), -1, np.int32)
    positions = np.minimum(table.searchsorted(keys), len(table) - 1).astype(np.int32)
    positions[table.take(positions) != keys] = -1
    return positions


class KeyIndex:
    """`find_keys` for a table that is searched often. Keys are uniform, so their top bits say where to look."""

    def __init__(self, table: Keys) -> None:
        bits = len(table).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._starts = np.zeros(2**bits + 1, np.int32)
        for start in range(0, len(table), BLOCK_ENTRIES):
            np.add.at(self._starts[1:], self._buckets(table[start : start + BLOCK_ENTRIES]), np.int32(1))
        np.cumsum(self._starts, out=self._starts)
        self._table = table

    def _buckets(self, keys: Keys) -> Ints:
        buckets: Ints = (keys >> self._shift).view(np.int64)
        return buckets

    def find(self, keys: Keys) -> Ints:
        table = self._table
        if not len(table):
            return find_keys(table, keys)
        # Most keys are first in their bucket and most others second. The few that remain get a binary search.
        positions = self._starts.take(self._buckets(keys))
        positions += table.take(positions, mode="clip") < keys
        there = table.take(positions, mode="clip")
        positions[there != keys] = -1
        further = (there < keys).nonzero()[0]
        positions[further] = find_keys(table, keys[further])
        return positions
