"""The tokens that a model knows: sorted keys to find them by, and their text to show."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from nbspam.model.arrays import Bytes, Flags, Ints, Keys
from nbspam.model.key_index import find_keys
from nbspam.text.tokens import token_name

# Work goes in blocks that stay in the cache: fresh memory costs more than the work itself.
_BLOCK_BYTES = 2**18
_BLOCK_LINES = 2**12


class Vocabulary(NamedTuple):
    keys: Keys  # (tokens,)
    families: Bytes  # (tokens,)
    text: Bytes
    """The tokens in UTF-8, one a line, as one array of bytes: a million Python strings are slow to load."""

    def take(self, positions: Ints) -> "Vocabulary":
        return Vocabulary(self.keys[positions], self.families[positions], take_lines(self.text, positions))

    def where(self, kept: Flags) -> "Vocabulary":
        return Vocabulary(self.keys[kept], self.families[kept], lines_where(self.text, kept))

    def names(self) -> list[str]:
        return list(map(token_name, self.families.tolist(), self.text.tobytes().decode().split("\n")))

    def knows_chinese(self) -> bool:
        # These are the first bytes of the common Han characters in UTF-8.
        return bool(((self.text >= 0xE4) & (self.text <= 0xE9)).any())


EMPTY = Vocabulary(np.zeros(0, np.uint64), np.zeros(0, np.uint8), np.zeros(0, np.uint8))


def as_text(lines: Sequence[bytes]) -> Bytes:
    return np.frombuffer(b"\n".join([*lines, b""]), np.uint8)


def extend(vocabulary: Vocabulary, other: Vocabulary) -> tuple[Vocabulary, Ints]:
    """Add the tokens that `vocabulary` lacks. Also returns the old positions before which they are inserted."""
    new = other.take(np.flatnonzero(find_keys(vocabulary.keys, other.keys) < 0))
    at = np.searchsorted(vocabulary.keys, new.keys)
    if not len(at):
        return vocabulary, at
    old_spans = pairwise([0, *_line_bounds(vocabulary.text)[at].tolist(), len(vocabulary.text)])
    new_lines = [line + b"\n" for line in new.text.tobytes().split(b"\n")[:-1]]
    old_text = vocabulary.text.data
    text = b"".join(chain.from_iterable(zip((old_text[a:b] for a, b in old_spans), [*new_lines, b""], strict=True)))
    keys, families = np.insert(vocabulary.keys, at, new.keys), np.insert(vocabulary.families, at, new.families)
    return Vocabulary(keys, families, np.frombuffer(text, np.uint8)), at


def lines_where(text: Bytes, kept: Flags) -> Bytes:
    """Like `take_lines` in order, in next to no more memory than the result."""
    result, line, end = np.empty_like(text), 0, 0
    for start in range(0, len(text), _BLOCK_BYTES):
        block = text[start : start + _BLOCK_BYTES]
        ends = np.flatnonzero(block[:-1] == ord("\n")) + 1
        part = block.compress(kept[line : line + len(ends) + 1].repeat(np.diff(ends, prepend=0, append=len(block))))
        result[end : end + len(part)] = part
        line, end = line + len(ends) + int(block[-1] == ord("\n")), end + len(part)
    return result[:end]


def take_lines(text: Bytes, lines: Ints) -> Bytes:
    if not len(lines):
        return text[:0]
    bounds = _line_bounds(text)
    starts, ends = bounds[lines], bounds[lines + 1]
    blocks = (slice(start, start + _BLOCK_LINES) for start in range(0, len(starts), _BLOCK_LINES))
    return np.concatenate([text.take(_positions(starts[block], ends[block])) for block in blocks])


def _line_bounds(text: Bytes) -> Ints:
    """Where each line starts, and where the last ends."""
    starts = range(0, len(text), _BLOCK_BYTES)
    ends = [np.flatnonzero(text[start : start + _BLOCK_BYTES] == ord("\n")) + (start + 1) for start in starts]
    bounds: Ints = np.concatenate([[0], *ends])
    return bounds


def _positions(starts: Ints, ends: Ints) -> Ints:
    """Every position in the spans, in order."""
    lengths = ends - starts
    positions: Ints = np.repeat(ends - np.cumsum(lengths), lengths)
    positions += np.arange(len(positions))
    return positions
