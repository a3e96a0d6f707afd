"""The tokens that a model knows, and how a corpus's tokens are gathered into them chunk by chunk."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import IO, NamedTuple

import numpy as np

from nbspam.bayes.arrays import Bytes, Flags, Ints, KeyIndex, Keys, Matrix, find_keys, greatest, spans, starts_of_runs
from nbspam.mail.tokens import Tokens, token_name

# Work goes in blocks that stay in the cache: fresh memory costs more than the work itself.
_BLOCK_BYTES = 2**18
_BLOCK_LINES = 2**12
# Past this many entries, chunks wait in an unnamed temporary file.
_MOST_ENTRIES_IN_MEMORY = 2**22
# Keys are sorted a range at a time, so that a huge corpus's tens of millions are never in memory at once.
_MOST_KEYS_IN_RANGE = 2**23
_FEWEST_KEPT = 2**20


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


def as_text(lines: Sequence[bytes]) -> Bytes:
    return np.frombuffer(b"\n".join([*lines, b""]), np.uint8)


def extend(vocabulary: Vocabulary, other: Vocabulary) -> tuple[Vocabulary, Ints]:
    """Add the tokens that `vocabulary` lacks. Also returns the old positions before which they are inserted."""
    if not len(vocabulary.keys):
        return other, np.zeros(len(other.keys), np.intp)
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
    return np.concatenate([text.take(spans(starts[block], ends[block])) for block in blocks])


def _line_bounds(text: Bytes) -> Ints:
    """Where each line starts, and where the last ends."""
    starts = range(0, len(text), _BLOCK_BYTES)
    ends = [np.flatnonzero(text[start : start + _BLOCK_BYTES] == ord("\n")) + (start + 1) for start in starts]
    return np.concatenate([[0], *ends])


class Indexed(NamedTuple):
    """Some messages' tokens, with the vocabulary that the matrix refers to."""

    matrix: Matrix
    vocabulary: Vocabulary


def index(messages: Iterable[Tokens], groups: int) -> Indexed:
    lines: list[bytes] = []

    def noting(tokens: Tokens) -> Tokens:
        lines.extend(map(b"\n".join, filter(None, tokens)))
        return tokens

    keys, sizes = keyed = Matrix.of_keys(map(noting, messages), groups)
    order = keys.argsort()
    is_first = starts_of_runs(keys[order])
    positions = np.empty(len(keys), np.int32)
    positions[order] = np.cumsum(is_first, dtype=np.int32) - 1
    entries = order[is_first]
    families = keyed.groups()[entries].astype(np.uint8)
    return Indexed(Matrix(positions, sizes), Vocabulary(keys[entries], families, take_lines(as_text(lines), entries)))


class Chunks:
    """Collects indexed chunks, in bounded memory, until they are joined."""

    def __init__(self) -> None:
        self._held: list[Indexed] = []
        self._file: IO[bytes] | None = None
        self._filed = self._entries = self._keys = 0

    def add(self, chunk: Indexed) -> None:
        self._entries += len(chunk.matrix.tokens)
        self._keys += len(chunk.vocabulary.keys)
        if self._entries <= _MOST_ENTRIES_IN_MEMORY:
            self._held.append(chunk)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
        self._filed += 1

    def __iter__(self) -> Iterator[Indexed]:
        yield from self._held
        if self._file:
            self._file.seek(0)
            yield from (pickle.load(self._file) for _ in range(self._filed))

    def join(self, messages: Flags | None = None, most_tokens: int | None = None) -> Indexed:
        """Keep the marked messages, and about the `most_tokens` commonest tokens."""
        keys = self._commonest_keys(most_tokens and max(most_tokens, _FEWEST_KEPT))
        finder, families, line_of = KeyIndex(keys), np.zeros(len(keys), np.uint8), np.full(len(keys), -1, np.int32)
        text, lines = bytearray(), 0
        tokens, entries, sizes, seen = np.empty(self._entries, np.int32), 0, [], 0
        for matrix, vocabulary in self:
            positions = finder.find(vocabulary.keys)
            fresh = np.flatnonzero(positions >= 0)
            fresh = fresh[line_of[positions[fresh]] < 0]
            families[positions[fresh]] = vocabulary.families[fresh]
            line_of[positions[fresh]] = np.arange(lines, lines := lines + len(fresh))
            text += take_lines(vocabulary.text, fresh).data
            kept = None if messages is None else messages[seen : (seen := seen + len(matrix.sizes))]
            matrix = matrix.renumbered(positions, kept)
            tokens[entries : (entries := entries + len(matrix.tokens))] = matrix.tokens
            sizes.append(matrix.sizes)
        self._held.clear()
        if self._file:
            self._file.close()
        vocabulary = Vocabulary(keys, families, take_lines(np.frombuffer(text, np.uint8), line_of))
        return Indexed(Matrix(tokens[:entries], np.concatenate(sizes)), vocabulary)

    def _commonest_keys(self, most: int | None) -> Keys:
        ranges = 1 + self._keys // _MOST_KEYS_IN_RANGE
        bounds = pairwise(2**64 * number // ranges for number in range(ranges + 1))
        return np.concatenate([self._commonest_between(low, end - 1, most and most // ranges) for low, end in bounds])

    def _commonest_between(self, low: int, high: int, most: int | None) -> Keys:
        def within(keys: Keys) -> slice:
            return slice(keys.searchsorted(np.uint64(low)), keys.searchsorted(np.uint64(high), "right"))

        keys = np.concatenate([vocabulary.keys[within(vocabulary.keys)].copy() for _, vocabulary in self])
        keys.sort()
        keys = keys[starts_of_runs(keys)]
        if not most or len(keys) <= most:
            return keys
        frequencies, finder = np.zeros(len(keys), np.int32), KeyIndex(keys)
        for matrix, vocabulary in self:
            span = within(vocabulary.keys)
            frequencies[finder.find(vocabulary.keys[span])] += np.bincount(matrix.tokens, minlength=span.stop)[span]
        return keys[greatest(frequencies, most)]
