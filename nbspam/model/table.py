"""Tokens are found by 64-bit keys, in sorted arrays that are searched where they lie."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import repeat

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from nbspam.model.archive import Archive, Member
from nbspam.text.chinese import Lexicon


def _seed(family: int) -> int:
    # Under seeds that differ in their low bits only, XXH3 gives different short tokens the same key.
    return family * 0x9E3779B97F4A7C15 % 2**64


def keys_of(tokens: Iterable[bytes], family: int = 0) -> Iterator[int]:
    return map(xxh3_64_intdigest, tokens, repeat(_seed(family)))


def packed_keys_of(tokens: Iterable[bytes], family: int = 0) -> bytes:
    """The same keys as big-endian bytes, which numpy takes in much faster than Python's integers."""
    return b"".join(map(xxh3_64_digest, tokens, repeat(_seed(family))))


def find_rows(table: Member, keys: Iterable[int]) -> list[int | None]:
    """The row of each key, or None."""
    values, last = table.values, len(table.values) - 1
    if last < 0:
        return [None for _ in keys]
    found = [(key, min(bisect_left(values, key), last)) for key in keys]
    # A search that damage led astray ends beside a damaged key, so the two neighbours are all that needs checking.
    table.check([row for _, row in found] + [row - 1 for _, row in found if row])
    return [row if values[row] == key else None for key, row in found]


def find_value(table: Member, column: Member, key: int) -> int | None:
    (row,) = find_rows(table, [key])
    if row is None:
        return None
    column.check([row])
    value: int = column.values[row]
    return value


def stored_lexicon(archive: Archive) -> Lexicon | None:
    """The jieba dictionary that a model holds if it knows Chinese."""
    keys, counts = archive.members["lexicon_keys"], archive.members["lexicon_counts"]
    if not keys.values:
        return None
    return Lexicon(
        lambda word: find_value(keys, counts, xxh3_64_intdigest(word.encode())),
        archive.header["lexicon_total"],
        customised=bool(archive.members["user_dict"].values),
    )
