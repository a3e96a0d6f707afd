"""Tokens are found by 64-bit keys, in sorted columns that are searched where they lie."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import repeat
from typing import Any

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from nbspam.model.column import Column


@cache
def _seed(family: int) -> int:
    # Under seeds that differ in their low bits only, XXH3 gives different short tokens the same key.
    return family * 0x9E3779B97F4A7C15 % 2**64


def key_of(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def keys_of(tokens: Iterable[bytes], family: int = 0) -> Iterator[int]:
    return map(xxh3_64_intdigest, tokens, repeat(_seed(family)))


def packed_keys_of(tokens: Iterable[bytes], family: int = 0) -> bytes:
    """The same keys as big-endian bytes, which numpy takes in much faster than Python's integers."""
    return b"".join(map(xxh3_64_digest, tokens, repeat(_seed(family))))


def find_positions(column: Column, keys: Sequence[int]) -> dict[int, int]:
    """The position in a sorted column of each key that it has."""
    if not len(column):
        return {}
    values = column.unchecked()
    places = list(map(bisect_left, repeat(values), keys, repeat(0), repeat(len(column) - 1)))
    # A search that damage led astray ends beside a damaged key, so the two neighbours are all that needs checking.
    column.check(places + [place - 1 for place in places if place])
    return {key: place for key, place in zip(keys, places, strict=True) if values[place] == key}


def find_value(keys: Column, values: Column, key: int) -> Any:
    """The value of a key in a table of two columns, or None."""
    found = find_positions(keys, [key])
    return values.at([found[key]])[0] if found else None
