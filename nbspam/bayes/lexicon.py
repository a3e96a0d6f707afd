"""Build the table of jieba's dictionary that a model keeps, so that Chinese mail is cut without a start-up."""

import re
from contextlib import suppress
from importlib.util import find_spec
from operator import itemgetter
from os import PathLike
from pathlib import Path

import numpy as np

from nbspam import charsets
from nbspam.bayes.arrays import Ints, starts_of_runs, unpack_keys
from nbspam.bayes.counting import vocabulary_of
from nbspam.bayes.data import Column, ModelData, Table
from nbspam.errors import DataError, UnavailableError
from nbspam.items import cannot_read
from nbspam.mail.spelling import Lexicon, Segmenter, normalize, simplified
from nbspam.mail.tokens import packed_keys_of

# jieba's format: a word, then optionally a count, then optionally a part of speech.
_ENTRY = re.compile(r"^(.+?)(?: ([0-9]+))?(?: [a-z]+)?$", re.MULTILINE)
_LONGEST_ENTRY = 200
# In UTF-8. Only runs of Han characters are ever looked up, so other words may be cut anywhere.
_HAN_BYTES = 3


def read_user_dict(path: str | PathLike[str] | None) -> str:
    """The file's entries, if there is one, spelled as the tokenizer spells text."""
    try:
        text = charsets.decode(Path(path).read_bytes()) if path else ""
    except OSError as error:
        raise cannot_read(str(path), error) from error
    entries = [simplified(normalize(line)) for line in text.splitlines()]
    for number, entry in enumerate(entries, 1):
        if len(entry) > _LONGEST_ENTRY or re.search(r" \d{10}|,\d", entry):
            raise DataError(f'{path}:{number} is not a jieba entry. Write one a line, as "云计算" or "云计算 5 n".')
    return "\n".join(filter(None, entries))


def build_table(user_dict: str) -> tuple[Table, int]:
    """Every word's count, and a count of 0 for every start of a word from two characters up; and the counts' total."""
    words, counts = _stock_entries()
    total = int(counts.sum())
    if user_dict:
        frequencies, total = _customised(user_dict)
        words, counts = list(map(str.encode, frequencies)), np.array(list(frequencies.values()), np.uint32)
    packed = [packed_keys_of(words)]
    length = 2 * _HAN_BYTES
    while words := [word for word in words if len(word) > length]:
        packed.append(packed_keys_of(map(itemgetter(slice(length)), words)))
        length += _HAN_BYTES
    keys = unpack_keys(packed)
    order = keys.argsort()
    first = np.flatnonzero(starts_of_runs(keys[order]))
    counts = np.pad(counts, (0, len(keys) - len(counts)))
    return Table(Column.of(keys[order[first]]), Column.of(np.maximum.reduceat(counts[order], first))), total


def with_lexicon(data: ModelData) -> ModelData:
    """A model that knows Chinese gets the table. That only saves time, so it can wait until there is memory for it."""
    if data.base or data.lexicon_total:
        return data
    with suppress(MemoryError):
        if any(vocabulary_of(layer).knows_chinese() for layer in (data.taught, data.trained)):
            return with_table(data)
    return data


def with_table(data: ModelData) -> ModelData:
    lexicon, total = build_table(data.user_dict)
    return data._replace(lexicon=lexicon, lexicon_total=total)


def make_segmenter(user_dict: str) -> Segmenter:
    if not user_dict:
        return Segmenter()
    frequencies, total = _customised(user_dict)
    return Segmenter(Lexicon(frequencies.get, total, customised=True))


def _stock_entries() -> tuple[list[bytes], Ints]:
    # Importing jieba would be slow, and would print warnings. Only its dictionary is needed.
    spec = find_spec("jieba")
    if not spec or not spec.origin:
        raise UnavailableError("the jieba package is missing. Install nbspam again.")
    fields = Path(spec.origin).with_name("dict.txt").read_bytes().split()
    return fields[::3], np.fromstring(b" ".join(fields[1::3]), np.uint32, sep=" ")


def _customised(user_dict: str) -> tuple[dict[str, int], int]:
    """What jieba's load_userdict arrives at."""
    frequencies: dict[str, int] = {}

    def add(word: str, count: int) -> None:
        frequencies[word] = count
        for end in range(2, len(word)):
            frequencies.setdefault(word[:end], 0)

    words, counts = _stock_entries()
    for word, count in zip(map(bytes.decode, words), counts.tolist(), strict=True):
        add(word, count)
    total = int(counts.sum())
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
