"""The tokens that a model knows: sorted keys to find them by, and their text to show."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from nbspam.model.keys import find_keys
from nbspam.model.matrix import Array
from nbspam.text.tokens import token_name

# Work goes in blocks that stay in the cache: fresh memory costs more than the work itself.
_BLOCK_BYTES = 2**18
_BLOCK_LINES = 2**12
_LINES_PER_SLICE = 16


class Vocabulary(NamedTuple):
    keys: Array
    families: Array
    text: Array
    """The tokens in UTF-8, one a line, as one array of bytes: a million Python strings are slow to load."""

    def take(self, rows: Array) -> "Vocabulary":
        return Vocabulary(self.keys[rows], self.families[rows], take_lines(self.text, rows))

    def names(self) -> list[str]:
        return list(map(token_name, self.families.tolist(), self.text.tobytes().decode().split("\n")))

    def knows_chinese(self) -> bool:
        # These are the first bytes of the common Han characters in UTF-8.
        return bool(((self.text >= 0xE4) & (self.text <= 0xE9)).any())


EMPTY = Vocabulary(np.zeros(0, np.uint64), np.zeros(0, np.uint8), np.zeros(0, np.uint8))


def as_text(lines: Sequence[bytes]) -> Array:
    return np.frombuffer(b"\n".join([*lines, b""]), np.uint8)


def extend(vocabulary: Vocabulary, other: Vocabulary) -> tuple[Vocabulary, Array]:
    """Add the tokens that `vocabulary` lacks. Also returns the old rows before which they are inserted."""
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


def take_lines(text: Array, lines: Array) -> Array:
    if not len(lines):
        return text[:0]
    bounds = _line_bounds(text)
    # Consecutive lines move as one span, so that dropping a few tokens from a million costs little.
    breaks = np.flatnonzero(np.diff(lines) != 1)
    starts, ends = bounds[lines[np.append(0, breaks + 1)]], bounds[lines[np.append(breaks, -1)] + 1]
    if len(starts) * _LINES_PER_SLICE < len(lines):
        return np.concatenate([text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])
    blocks = (slice(start, start + _BLOCK_LINES) for start in range(0, len(starts), _BLOCK_LINES))
    return np.concatenate([text.take(_positions(starts[block], ends[block])) for block in blocks])


def _line_bounds(text: Array) -> Array:
    """Where each line starts, and where the last ends."""
    starts = range(0, len(text), _BLOCK_BYTES)
    ends = [np.flatnonzero(text[start : start + _BLOCK_BYTES] == ord("\n")) + (start + 1) for start in starts]
    bounds: Array = np.concatenate([[0], *ends])
    return bounds


def _positions(starts: Array, ends: Array) -> Array:
    """Every position in the spans, in order."""
    lengths = ends - starts
    positions: Array = np.repeat(ends - np.cumsum(lengths), lengths)
    positions += np.arange(len(positions))
    return positions
