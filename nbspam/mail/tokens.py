"""A message's tokens, family by family, and the 64-bit keys by which a model finds them.

docs/methods.md says what each family buys.

Tokens are UTF-8 bytes, because bytes are what is hashed and they split several times faster than a regex matches.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import filterfalse, pairwise, repeat
from operator import add

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from nbspam.mail.message import Message
from nbspam.mail.spelling import Segmenter, folded, has_han, past_ascii, simplified

VERSION = 3
"""Raise this when reading improves. `inspect` then tells the owners of older models that training again would gain."""

FAMILIES = (
    *("word", "subject", "pair", "verbatim", "shape", "char", "char2", "char4", "markup", "header", "route", "length"),
    *("sender", "alt", "order", "attribute", "layout", "hidden"),
)
"""A family's position seeds the hash of its tokens, so a new family goes at the end."""

WORD, SUBJECT, PAIR = range(3)
Tokens = list[Collection[bytes]]
"""A group of tokens for each family in use."""

READ_CHARACTERS = 3_000
OPENING_CHARACTERS = 80
# A subject or the names of attachments come first, and must not crowd out the body.
_LEAD_CHARACTERS = 400
_HEADER_WORDS = 40
# So few past ASCII, such as quotation marks, are quicker replaced one by one than searched for.
_FEW_CHARACTERS = 200


def _spaces_but(kept: bytes) -> bytes:
    """A table for bytes.translate that blanks ASCII punctuation."""
    return bytes(byte if byte > 127 or chr(byte).isalnum() or byte in kept else ord(" ") for byte in range(256))


_WORD_BYTES = _spaces_but(b"")
_HOST_BYTES = _spaces_but(b".-_")
_SMALL_LETTERS = bytes(range(ord("a"), ord("z") + 1))
_SHAPES = bytes.maketrans(
    b"123456789" + _SMALL_LETTERS.upper() + bytes(range(128, 256)), b"0" * 9 + b"A" * 26 + b" " * 128
)


def words(text: str, segmenter: Segmenter) -> list[bytes]:
    """Case-folded words, with no punctuation."""
    text = text.casefold()
    if has_han(rest := past_ascii(text)) or len(rest) > _FEW_CHARACTERS:
        text = segmenter.spaced(re.sub(r"[^\w\0-\x7f]", " ", text))
    else:
        for char in filterfalse(str.isalnum, set(rest)):
            text = text.replace(char, " ")
    return text.encode(errors="ignore").translate(_WORD_BYTES).split()


def undisguised_words(text: str, segmenter: Segmenter) -> list[bytes]:
    """The words as the default method reads them, through look-alike letters and spaced-out characters."""
    return words(folded(simplified(text)), segmenter) if text else []


def textbook_tokens(message: Message, segmenter: Segmenter) -> list[bytes]:
    return words(simplified(f"{message.subject} {message.attachments} {message.body}"), segmenter)


def shown_text(message: Message) -> str:
    lead = (message.subject[:_LEAD_CHARACTERS], message.attachments[:_LEAD_CHARACTERS])
    return " ".join(filter(None, (*lead, message.body)))


def rich_tokens(message: Message, segmenter: Segmenter) -> Tokens:
    """The tokens of the default method. Each counts once a message, and keeps the place where it first stands."""
    whole = shown_text(message)
    text = simplified(whole[:READ_CHARACTERS])
    encoded = text.encode()
    in_order = words(folded(text), segmenter)
    chars = list(map(str.encode, f"^{text[:OPENING_CHARACTERS]}$")) if text else []
    char_pairs = list(map(add, chars, chars[1:]))
    header, route, order = _header_tokens(message.headers)
    layout = message.layout.encode().split()
    groups = (
        in_order,
        undisguised_words(message.subject[:_LEAD_CHARACTERS], segmenter),
        map(b" ".join, pairwise(in_order)),
        encoded.split(),
        encoded.translate(_SHAPES, _SMALL_LETTERS).split(),
        chars[1:-1],
        char_pairs,
        map(add, char_pairs, char_pairs[2:]),
        message.markup[:READ_CHARACTERS].encode().split(),
        header,
        route,
        [_length_bucket(len(whole))],
        undisguised_words(message.sender_name[:_LEAD_CHARACTERS], segmenter),
        undisguised_words(message.alt[:READ_CHARACTERS], segmenter),
        order,
        message.attributes[:READ_CHARACTERS].encode().split(),
        [token for token in layout if not token.startswith(b"hidden:")],
        [token.removeprefix(b"hidden:") for token in layout if token.startswith(b"hidden:") and token != b"hidden:0"],
    )
    return list(map(dict.fromkeys, groups))


def _header_tokens(headers: str) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """The tokens of the fields other than Received, those of Received, and pairs of adjacent names."""
    header: list[bytes] = []
    route: list[bytes] = []
    names = []
    for tokens in filter(None, map(_field_tokens, headers.split("\n"))):
        names.append(name := tokens[0])
        (route if name == b"received" else header).extend(tokens)
    return header, route, list(map(b" ".join, pairwise(names)))


# Most fields are the same from one mail of a list or a sender to the next.
@lru_cache(maxsize=2_048)
def _field_tokens(line: str) -> list[bytes]:
    """The field's name, alone and then before each of its words."""
    parts = line.encode().translate(_HOST_BYTES).split(None, _HEADER_WORDS)[:_HEADER_WORDS]
    return parts and [parts[0], *map((parts[0] + b": ").__add__, parts[1:])]


def _length_bucket(characters: int) -> bytes:
    """Two buckets for each doubling."""
    return b"under %d" % (2 ** ((characters**2).bit_length() / 2) + 1)


def token_name(family: int, token: str) -> str:
    """A token as people see it. A word has no colon, so it needs no prefix."""
    return f"{FAMILIES[family]}:{token}" if family else token


def parse_name(name: str) -> tuple[int, str]:
    family, colon, token = name.partition(":")
    return (FAMILIES.index(family), token) if colon and family in FAMILIES else (WORD, name)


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
