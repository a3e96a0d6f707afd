"""Build the table of jieba's dictionary that a model keeps, so that Chinese mail is cut without a start-up."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbspam import charsets
from nbspam.errors import DataError, UnavailableError
from nbspam.model.matrix import Array, starts_of_runs
from nbspam.model.table import packed_keys_of
from nbspam.sources.item import cannot_read
from nbspam.text.chinese import Lexicon, Segmenter, simplified
from nbspam.text.normalize import normalize

# jieba's format: a word, then optionally a count, then optionally a part of speech.
_ENTRY = re.compile(r"^(.+?)(?: ([0-9]+))?(?: [a-z]+)?$", re.MULTILINE)
_LONGEST_ENTRY = 200


class LexiconTable(NamedTuple):
    keys: Array = np.zeros(0, np.uint64)
    counts: Array = np.zeros(0, np.uint32)
    total: int = 0


def read_user_dict(path: str) -> str:
    """The file's entries, spelled as the tokenizer spells text."""
    try:
        text = charsets.decode(Path(path).read_bytes())
    except OSError as error:
        raise cannot_read(path, error) from error
    entries = [simplified(normalize(line)) for line in text.splitlines()]
    for number, entry in enumerate(entries, 1):
        if len(entry) > _LONGEST_ENTRY or re.search(r" \d{10}|,\d", entry):
            raise DataError(f'{path}:{number} is not a jieba entry. Write one a line, as "云计算" or "云计算 5 n".')
    return "\n".join(filter(None, entries))


def build_table(user_dict: str) -> LexiconTable:
    words, counts = _stock_entries()
    total = sum(counts)
    if user_dict:
        frequencies, total = _customised(user_dict)
        words, counts = list(frequencies), list(frequencies.values())
    prefixes = {word[:end] for word in words if len(word) > 2 for end in range(2, len(word))} | {w[0] for w in words}
    keys = np.frombuffer(packed_keys_of(map(str.encode, [*words, *prefixes])), ">u8").astype(np.uint64)
    order = keys.argsort()
    first = np.flatnonzero(starts_of_runs(keys[order]))
    all_counts = np.pad(np.array(counts, np.uint32), (0, len(prefixes)))
    return LexiconTable(keys[order[first]], np.maximum.reduceat(all_counts[order], first), total)


def make_segmenter(user_dict: str) -> Segmenter:
    if not user_dict:
        return Segmenter()
    frequencies, total = _customised(user_dict)
    return Segmenter(Lexicon(frequencies.get, total, customised=True))


def _stock_entries() -> tuple[list[str], list[int]]:
    # Importing jieba would be slow, and would print warnings. Only its dictionary is needed.
    spec = find_spec("jieba")
    if not spec or not spec.origin:
        raise UnavailableError("the jieba package is missing. Install nbspam again.")
    fields = Path(spec.origin).with_name("dict.txt").read_text("utf-8").split()
    return fields[::3], list(map(int, fields[1::3]))


def _customised(user_dict: str) -> tuple[dict[str, int], int]:
    """What jieba's load_userdict arrives at."""
    frequencies: dict[str, int] = {}

    def add(word: str, count: int) -> None:
        frequencies[word] = count
        for end in range(1, len(word)):
            frequencies.setdefault(word[:end], 0)

    words, counts = _stock_entries()
    for word, count in zip(words, counts, strict=True):
        add(word, count)
    total = sum(counts)
    for word, given in _ENTRY.findall(user_dict):
        count = int(given) if given else _enough_to_be_cut(word, Lexicon(frequencies.get, total))
        add(word, count)
        total += count
    return frequencies, total


def _enough_to_be_cut(word: str, lexicon: Lexicon) -> int:
    chance = 1.0
    for piece in lexicon.cut(word):
        count = lexicon.frequency(piece)
        chance *= (1 if count is None else count) / lexicon.total
    return max(int(chance * lexicon.total) + 1, lexicon.frequency(word) or 1)
