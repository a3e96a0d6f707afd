"""A message's tokens, family by family. docs/methods.md says what each family buys.

Tokens are UTF-8 bytes, because bytes are what is hashed and they split several times faster than a regex matches.
"""

import re
from collections.abc import Collection
from itertools import pairwise
from operator import add

from nbspam.text.chinese import Segmenter, simplified
from nbspam.text.message import Message

VERSION = 1
"""Raise this whenever any message would get other tokens or another digest: stored models depend on both."""

FAMILIES = (
    "word",
    "subject",
    "pair",
    "verbatim",
    "shape",
    "char",
    "char2",
    "char4",
    "markup",
    "header",
    "route",
    "length",
)

Tokens = list[Collection[bytes]]
"""One collection for each of FAMILIES, or for the first alone."""

_READ_CHARACTERS = 3_000
_OPENING_CHARACTERS = 80
_HEADER_WORDS = 40


def _spaces_but(kept: bytes) -> bytes:
    """A table for bytes.translate that blanks ASCII punctuation."""
    return bytes(byte if byte > 127 or chr(byte).isalnum() or byte in kept else ord(" ") for byte in range(256))


_WORD_BYTES = _spaces_but(b"")
_HOST_BYTES = _spaces_but(b".-_\n")
_SMALL_LETTERS = bytes(range(ord("a"), ord("z") + 1))
_SHAPES = bytes.maketrans(
    b"123456789" + _SMALL_LETTERS.upper() + bytes(range(128, 256)), b"0" * 9 + b"A" * 26 + b" " * 128
)


def words(text: str, segmenter: Segmenter) -> list[bytes]:
    """Case-folded words, with no punctuation."""
    text = text.casefold()
    if not text.isascii():
        text = segmenter.spaced(re.sub(r"[^\w\0-\x7f]", " ", text))
    return text.encode().translate(_WORD_BYTES).split()


def text_of(message: Message) -> str:
    return " ".join(filter(None, (message.subject, message.attachments, message.body)))


def textbook_tokens(message: Message, segmenter: Segmenter) -> list[bytes]:
    return words(simplified(text_of(message)), segmenter)


def rich_tokens(message: Message, segmenter: Segmenter) -> Tokens:
    """The tokens of the weighted method. Each counts once a message."""
    whole = text_of(message)
    text = simplified(whole[:_READ_CHARACTERS])
    encoded = text.encode()
    all_words = words(text, segmenter)
    chars = list(map(str.encode, f"^{text[:_OPENING_CHARACTERS]}$")) if text else []
    char_pairs = list(map(add, chars, chars[1:]))
    header, route = _header_tokens(message.headers)
    return [
        set(all_words),
        set(words(simplified(message.subject), segmenter)),
        set(map(b" ".join, pairwise(all_words))),
        set(encoded.split()),
        set(encoded.translate(_SHAPES, _SMALL_LETTERS).split()),
        set(chars[1:-1]),
        set(char_pairs),
        set(map(add, char_pairs, char_pairs[2:])),
        set(message.markup[:_READ_CHARACTERS].encode().split()),
        header,
        route,
        [_length_bucket(len(whole))],
    ]


def _header_tokens(headers: str) -> tuple[set[bytes], set[bytes]]:
    """Each field's name, alone and before each of its words. Received fields are a family of their own."""
    header: set[bytes] = set()
    route: set[bytes] = set()
    for line in headers.encode().translate(_HOST_BYTES).split(b"\n"):
        if fields := line.split(None, _HEADER_WORDS)[:_HEADER_WORDS]:
            prefix = fields[0] + b": "
            family = route if prefix == b"received: " else header
            family.add(fields[0])
            family.update(map(prefix.__add__, fields[1:]))
    return header, route


def _length_bucket(characters: int) -> bytes:
    """Two buckets for each doubling."""
    return b"under %d" % (2 ** ((characters**2).bit_length() / 2) + 1)


def token_name(family: int, token: str) -> str:
    """A token as people see it. A word has no colon, so it needs no prefix."""
    return f"{FAMILIES[family]}:{token}" if family else token


def parse_name(name: str) -> tuple[int, str]:
    family, colon, token = name.partition(":")
    return (FAMILIES.index(family), token) if colon and family in FAMILIES else (0, name)
