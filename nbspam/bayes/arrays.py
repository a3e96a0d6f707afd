"""Tokens and keys in bulk, as numpy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.mail.tokens import Tokens, packed_keys_of

Keys = NDArray[np.uint64]
Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

BLOCK_ENTRIES = 2**16
"""Long arrays are worked through in blocks of this many entries, which stay in the processor's cache."""


def has_count(counts: Ints) -> Flags:
    """For each token, whether any class has it. `counts` are by class and token."""
    return np.asarray(counts.any(axis=0))


def starts_of_runs(values: Ints) -> Flags:
    """Whether each value differs from the one before it."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


def spans(starts: Ints, ends: Ints) -> Ints:
    """Every position in the spans, in order."""
    lengths = ends - starts
    positions: Ints = np.repeat(ends - np.cumsum(lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def greatest(values: Ints | Floats, most: int) -> Flags:
    """Mark the `most` greatest values. Of equal values the first are taken."""
    least = np.partition(values, -most)[-most]
    marked: Flags = values > least
    marked[np.flatnonzero(values == least)[: most - np.count_nonzero(marked)]] = True
    return marked


def laplace(counts: Ints, trials: Ints, alpha: float, outcomes: int | np.integer | Floats) -> Floats:
    likelihoods: Floats = (counts + alpha) / (trials + alpha * outcomes)
    return likelihoods


def log_softmax(scores: Floats, axis: int = -1) -> Floats:
    shifted = scores - scores.max(axis=axis, keepdims=True)
    normalised: Floats = shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))
    return normalised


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
        return (keys >> self._shift).view(np.int64)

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


class Matrix(NamedTuple):
    """A sparse matrix of messages by tokens. An entry is one token of one message."""

    tokens: NDArray[Any]  # (entries,)
    """Each entry's key, or its position in some vocabulary: message after message, and in each group after group."""
    sizes: Ints  # (messages, groups)
    """The number of entries."""

    @staticmethod
    def of_keys(messages: Iterable[Tokens], groups: int) -> "Matrix":
        """Each message is hashed as it comes, so that its tokens are freed while they are still in the cache."""
        packed: list[bytes] = []
        for tokens in messages:
            packed += map(packed_keys_of, tokens, range(groups))
        return Matrix(unpack_keys(packed), np.array(list(map(len, packed)), np.int32).reshape(-1, groups) // 8)

    def per_entry(self, per_message: NDArray[Any]) -> NDArray[Any]:
        return per_message.repeat(self.sizes.sum(axis=1))

    def groups(self) -> Ints:
        """The group of each entry."""
        return np.tile(np.arange(self.sizes.shape[1], dtype=np.uint8), len(self.sizes)).repeat(self.sizes.ravel())

    def sums(self, per_entry: NDArray[Any]) -> Floats:
        """Add values up: (..., entries) becomes (..., messages, groups)."""
        sizes = self.sizes.ravel()
        filled = sizes.nonzero()[0]
        sums = np.zeros((*per_entry.shape[:-1], len(sizes)))
        sums[..., filled] = np.add.reduceat(per_entry, (sizes.cumsum() - sizes)[filled], axis=-1, dtype=np.float64)
        return sums.reshape(*per_entry.shape[:-1], *self.sizes.shape)

    def blocks(self) -> Iterator[tuple[slice, "Matrix"]]:
        """Runs of whole messages, so that arrays with a value for each entry stay small."""
        if len(self.tokens) <= BLOCK_ENTRIES:
            yield slice(None), self
            return
        offsets = np.concatenate([[0], np.cumsum(self.sizes.sum(axis=1))])
        cuts = np.searchsorted(offsets, np.arange(BLOCK_ENTRIES, len(self.tokens), BLOCK_ENTRIES))
        bounds = sorted({0, *cuts.tolist(), len(self.sizes)})
        for start, end in pairwise(bounds):
            yield slice(start, end), Matrix(self.tokens[offsets[start] : offsets[end]], self.sizes[start:end])

    def take(self, messages: Ints) -> "Matrix":
        ends = np.cumsum(lengths := self.sizes.sum(axis=1))
        spans = zip((ends - lengths)[messages].tolist(), ends[messages].tolist(), strict=True)
        tokens = np.concatenate([self.tokens[:0], *(self.tokens[start:end] for start, end in spans)])
        return Matrix(tokens, self.sizes[messages])

    def where(self, kept: Flags) -> "Matrix":
        entries = kept.nonzero()[0]
        return Matrix(self.tokens.take(entries), self.sizes_among(entries).astype(np.int32))

    def sizes_among(self, entries: Ints) -> Ints:
        """The `sizes` if only these entries, in rising order, were left."""
        sizes: Ints = entries.searchsorted(self.sizes.cumsum())
        sizes[1:] -= sizes[:-1].copy()
        return sizes.reshape(self.sizes.shape)

    def renumbered(self, new_positions: Ints, messages: Flags | None = None) -> "Matrix":
        """Move the marked messages to another vocabulary. Tokens whose new position is -1 are left out."""
        tokens, sizes, end = np.empty(len(self.tokens), np.int32), np.empty_like(self.sizes), 0
        for part, block in self.blocks():
            moved = Matrix(new_positions.take(block.tokens), block.sizes)
            kept = moved.tokens >= 0
            if messages is not None and not messages[part].all():
                kept &= block.per_entry(messages[part])
            moved = moved if kept.all() else moved.where(kept)
            tokens[end : end + len(moved.tokens)], sizes[part] = moved
            end += len(moved.tokens)
        return Matrix(tokens[:end], sizes if messages is None else sizes[messages])

    def is_first(self) -> Flags:
        """Whether each entry is its message's first of that token."""
        # Multiples of a large odd number lie so far apart that a token of one message never meets another's.
        offsets = self.per_entry(np.arange(len(self.sizes), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15))
        first = np.zeros(len(self.tokens), bool)
        first[np.unique(self.tokens.astype(np.uint64) + offsets, return_index=True)[1]] = True
        return first
