"""The tokens of many messages as numpy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.model.arrays import BLOCK_ENTRIES, Flags, Floats, Ints
from nbspam.model.key_index import unpack_keys
from nbspam.model.keys import packed_keys_of
from nbspam.text.tokens import GROUP_FAMILIES, Tokens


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
            packed += map(packed_keys_of, tokens, GROUP_FAMILIES)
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

    def first_groups(self, groups: int) -> "Matrix":
        if groups == self.sizes.shape[1]:
            return self
        return Matrix(self.tokens.compress(self.groups() < groups), self.sizes[:, :groups])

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


def stack(matrices: Sequence[Matrix]) -> Matrix:
    return Matrix(np.concatenate([part.tokens for part in matrices]), np.concatenate([part.sizes for part in matrices]))
