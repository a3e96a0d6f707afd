"""Tokenise messages chunk by chunk, and put the chunks on one vocabulary."""

import ctypes
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbspam.model.keys import Hashed, KeyIndex, starts_of_runs
from nbspam.model.matrix import Array, Matrix, stack
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.training.vocabulary import Vocabulary, as_text, take_lines

# Keys are gathered a range at a time, so that a huge corpus's tens of millions are never sorted at once.
_RANGES = 16
_RANGE_STARTS = np.arange(_RANGES, dtype=np.uint64) * np.uint64(2**64 // _RANGES)
_FEWEST_KEPT_IN_RANGE = 2**16
_MANY_CHUNKS = 100


class Indexed(NamedTuple):
    """Some messages' tokens, with the vocabulary that the matrix's rows refer to."""

    matrix: Matrix
    vocabulary: Vocabulary


def index(messages: Iterable[Message], settings: Settings, segmenter: Segmenter) -> Indexed:
    hashed = Hashed(settings.families)
    lines: list[bytes] = []
    for message in messages:
        tokens = settings.tokenize(message, segmenter)
        hashed.add(tokens)
        lines += map(b"\n".join, filter(None, tokens))
    matrix, keys, entries = hashed.matrix()
    families = np.repeat(np.arange(matrix.sizes.size) % settings.families, matrix.sizes.ravel())
    return Indexed(matrix, Vocabulary(keys, families[entries].astype(np.uint8), take_lines(as_text(lines), entries)))


def join(chunks: list[Indexed], most_tokens: int | None = None) -> Indexed:
    """Keep about the `most_tokens` commonest tokens. It empties `chunks`, to free their memory as it goes."""
    keys = _commonest_keys(chunks, most_tokens)
    finder = KeyIndex(keys)
    families, line_of = np.zeros(len(keys), np.uint8), np.full(len(keys), -1)
    text, lines, matrices = bytearray(), 0, []
    while chunks:
        matrix, vocabulary = chunks.pop(0)
        rows = finder.find(vocabulary.keys)
        matrices.append(matrix.renumbered(rows))
        fresh = np.flatnonzero(rows >= 0)
        fresh = fresh[line_of[rows[fresh]] < 0]
        families[rows[fresh]] = vocabulary.families[fresh]
        line_of[rows[fresh]] = np.arange(lines, lines + len(fresh))
        text += take_lines(vocabulary.text, fresh).data
        lines += len(fresh)
    if len(matrices) > _MANY_CHUNKS:
        _return_freed_memory()
    return Indexed(stack(matrices), Vocabulary(keys, families, take_lines(np.frombuffer(text, np.uint8), line_of)))


def _return_freed_memory() -> None:
    """glibc would keep the chunks' memory, a gigabyte for a huge corpus, and cannot use it for large arrays."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _commonest_keys(chunks: Sequence[Indexed], most: int | None) -> Array:
    own_keys = [chunk.vocabulary.keys for chunk in chunks]
    cuts = [np.searchsorted(keys, _RANGE_STARTS[1:]) for keys in own_keys]
    room = None if most is None else max(most // _RANGES, _FEWEST_KEPT_IN_RANGE)
    frequencies: list[list[Array]] = []
    kept = []
    for number, pieces in enumerate(zip(*map(np.split, own_keys, cuts), strict=True)):
        keys = np.concatenate(pieces)
        ordered = np.sort(keys)
        first = np.flatnonzero(starts_of_runs(ordered))
        if room and len(first) > room:
            frequencies = frequencies or list(map(np.split, map(_frequencies, chunks), cuts))
            counts = np.concatenate([own[number] for own in frequencies])[keys.argsort()]
            first = first[greatest(np.add.reduceat(counts, first), room)]
        kept.append(ordered[first])
    return np.concatenate(kept)


def _frequencies(chunk: Indexed) -> Array:
    return np.bincount(chunk.matrix.rows, minlength=len(chunk.vocabulary.keys)).astype(np.uint32)


def greatest(values: Array, most: int) -> Array:
    """The positions of the `most` greatest values, in order. Of equal values the first are taken."""
    least = np.partition(values, -most)[-most]
    kept = values > least
    kept[np.flatnonzero(values == least)[: most - np.count_nonzero(kept)]] = True
    return np.flatnonzero(kept)
