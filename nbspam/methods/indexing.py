"""Tokenise messages chunk by chunk, and put the chunks on one vocabulary."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from nbspam.model.arrays import Flags, Keys, greatest, starts_of_runs
from nbspam.model.key_index import KeyIndex
from nbspam.model.matrix import Matrix
from nbspam.model.vocabulary import Vocabulary, as_text, take_lines
from nbspam.text.tokens import GROUP_FAMILIES, Tokens

# Past this many entries, chunks wait in an unnamed temporary file.
_MOST_ENTRIES_IN_MEMORY = 2**22
# Keys are sorted a range at a time, so that a huge corpus's tens of millions are never in memory at once.
_MOST_KEYS_IN_RANGE = 2**23
_FEWEST_KEPT = 2**20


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
    families = np.array(GROUP_FAMILIES, np.uint8)[keyed.groups()[entries]]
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
        bounds = [(2**64 * number // ranges, 2**64 * (number + 1) // ranges - 1) for number in range(ranges)]
        return np.concatenate(
            [self._commonest_between(np.uint64(low), np.uint64(high), most and most // ranges) for low, high in bounds]
        )

    def _commonest_between(self, low: np.uint64, high: np.uint64, most: int | None) -> Keys:
        def within(keys: Keys) -> slice:
            return slice(keys.searchsorted(low), keys.searchsorted(high, "right"))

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
