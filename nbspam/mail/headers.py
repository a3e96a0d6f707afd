"""The syntax of a header block: where it ends, its fields, their parameters, encoded words and addresses.

The standard `email` package is not used. It costs a fifth of a process's start-up, triples the time that a message
takes to read, and needs seconds for some hostile headers.
"""

import binascii
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from nbspam import charsets, limits
from nbspam.errors import LimitError

Fields = list[tuple[str, str]]
"""(lower-case name, value) pairs. Values are undecoded: each character stands for one byte."""

# No group is repeated possessively: Python before 3.11.5 matches that wrongly.
_FIELDS = re.compile(r"\n([!-9;-~]++)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*)")
_FIELD_START = re.compile(rb"[!-9;-~]++[ \t]*+:")
_LAST_LINE_END = re.compile(rb"\n(?![ \t]|%b)" % _FIELD_START.pattern)
_EMPTY_LINE = re.compile(rb"\n\r?\n")
_BROKEN_HEADER_BYTES = 8_000
_ONLY_IN_MAIL = {"subject", "received", "return-path", "message-id", "mime-version", "content-type"}
_ADDRESS_FIELDS = {"from", "to", "cc", "sender", "reply-to", "delivered-to"}
_FILE_NAMES = ("name", "filename")
_ENCODED_WORD = r"=\?([^?\s*]++)[^?\s]*+\?([bqBQ])\?([^?]*+)\?=(?:\s++(?==\?))?"
# A value with no quotes runs to the next parameter, since some programs write a file name with spaces that way.
_PARAMETER = (
    r"(?a)[;\s]([\w-]++)(?:\*(\d{1,3}))?(\*?)\s*+=\s*+"
    r"(?:\"((?:[^\"\\]|\\.)*)\"?|([^;\s]*+(?:\s++(?![\w*-]++=)[^;\s]++)*))"
)

_NOT_BASE64 = bytes(set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="))

_ADDRESS = r'[^\s"(),:;<>@]++@[^\s"(),:;<>@]++'
_USUAL_MAILBOX = re.compile(rf'\s*+(?:(?:"([^"\\]*+)"\s*+|([^"(),:;<>]*+))<({_ADDRESS})>|({_ADDRESS}))\s*+')
_ADDRESS_TOKEN = r'(?s)=\?[^?\s]*+\?[bqBQ]\?[^?]*+\?=|\\.|[^"(),:;<>\\=]++|.'


class Span(NamedTuple):
    """A stretch of a message. Copying it at each level of nesting would multiply a large message's memory."""

    data: bytes
    start: int
    end: int

    @staticmethod
    def of(data: bytes) -> "Span":
        return Span(data, 0, len(data))


def fields_and_body(entity: Span, room: int = limits.HEADER_BYTES, is_outermost: bool = False) -> tuple[Fields, Span]:
    """The fields at the start of a message or part, which may take up to `room` bytes, and its body."""
    data, start, end = entity
    at = start
    if _FIELD_START.match(data, start, stop := min(end, start + room + limits.FIELD_BYTES)):
        at = found.end() if (found := _LAST_LINE_END.search(data, start, stop)) else stop
    fields = _fields(data[start:at])
    # A long text may start with "Note: …" and never end its line. That is no header, however large.
    if at - start > room and (not is_outermost or len(fields) > 1 or look_like_mail(fields)):
        raise LimitError(f"the message's headers are larger than {limits.HEADER_BYTES // 2**20} MB.")
    if data.startswith((b"\n", b"\r\n"), at, end):
        return fields, Span(data, data.index(b"\n", at) + 1, end)
    # A line that is no field is a bad fold if more of the header follows it, and else the start of the body.
    if fields and (empty := _EMPTY_LINE.search(data, at, min(end, at + _BROKEN_HEADER_BYTES))):
        rest = _fields(data[at : empty.start()])
        if look_like_mail(rest):
            return fields + rest, Span(data, empty.end(), end)
    return fields, Span(data, at, end)


def _fields(block: bytes) -> Fields:
    fields = [(name.lower(), value) for name, value in _FIELDS.findall("\n" + block.decode("latin-1"))]
    most = limits.FIELD_BYTES
    return fields if len(block) <= most else [(name, value[:most]) for name, value in fields]


def look_like_mail(fields: Fields) -> bool:
    """Whether these are a mail's fields, rather than text such as "Note: …"."""
    return any(name in _ONLY_IN_MAIL or (name in _ADDRESS_FIELDS and "@" in value) for name, value in fields)


def decode(value: str, charset: str = "") -> str:
    """A value as text. `charset` is the best guess for raw 8-bit bytes in it."""
    if "=?" not in value:
        return value if value.isascii() and "\x1b" not in value else charsets.decode(value.encode("latin-1"), charset)
    # Neighbours with one label are decoded together, since a character may be split between them.
    runs = groupby(encoded_words(value, charset), key=lambda word: word[0])
    return "".join(charsets.decode(b"".join(data for _, data in run), label) for label, run in runs)


def encoded_words(value: str, charset: str) -> list[tuple[str, bytes]]:
    plain, *rest = re.split(_ENCODED_WORD, value.strip(" \t\r\n"))
    words = [(charset, plain.encode("latin-1"))]
    for label, encoding, text, plain in zip(rest[::4], rest[1::4], rest[2::4], rest[3::4], strict=True):
        data = text.encode("latin-1")
        words.append((label.lower(), from_base64(data) if encoding in "bB" else binascii.a2b_qp(data, header=True)))
        words.append((charset, plain.encode("latin-1")))
    return [word for word in words if word[1]]


def from_base64(data: bytes) -> bytes:
    """Decode as mail readers do: past stray characters, missing padding and padding in the middle."""
    with suppress(binascii.Error):
        return binascii.a2b_base64(data, strict_mode=True)
    blocks = data.translate(None, _NOT_BASE64).split(b"=", limits.TEXT_CHARACTERS)[: limits.TEXT_CHARACTERS]
    return b"".join(binascii.a2b_base64(block[: len(block) - (len(block) % 4 == 1)] + b"==") for block in blocks)


# Most mail has one of a few Content-Types, and each is asked for twice.
@lru_cache(maxsize=256)
def parameters(value: str) -> Mapping[str, str]:
    """The parameters of a Content-Type or Content-Disposition, each ready for `decode`."""
    plain: dict[str, str] = {}
    sections: dict[str, list[tuple[int, str, str]]] = {}
    for name, number, escaped, quoted, bare in re.findall(_PARAMETER, value.replace("\r", "").replace("\n", "")):
        name = name.lower()
        text = _without_comment(name, bare) if bare else re.sub(r'\\(["\\])', r"\1", quoted)
        if number or escaped:
            sections.setdefault(name, []).append((int(number or 0), escaped, text))
        else:
            plain.setdefault(name, text)
    return plain | {name: _join_sections(name, sorted(parts)) for name, parts in sections.items()}


def _without_comment(name: str, value: str) -> str:
    if name in _FILE_NAMES:
        return value
    return value.partition(" (" if name == "boundary" else " ")[0]


def _join_sections(name: str, sections: list[tuple[int, str, str]]) -> str:
    """Undo an RFC 2231 value. A file name keeps its charset, as the RFC 2047 encoded word that says the same."""
    _, escaped, _ = sections[0]
    joined = "".join(text for _, _, text in sections)
    if not escaped:
        return joined
    charset, _, text = joined.split("'", 2) if joined.count("'") >= 2 else ("", "", joined)
    for special in "=?_":
        text = text.replace(special, f"%{ord(special):02X}")
    text = text.replace("%", "=")
    if name in _FILE_NAMES:
        return f"=?{charset or 'unknown'}?Q?{text}?="
    return binascii.a2b_qp(text.encode("latin-1")).decode("latin-1")


class Mailbox(NamedTuple):
    name: str
    """The display name, not yet decoded."""
    address: str
    """In lower case. Empty if there is only a name."""


def mailboxes(value: str) -> list[Mailbox]:
    """An address inside a quoted name, an encoded word or a comment is part of the name, as a mail reader has it."""
    if usual := _USUAL_MAILBOX.fullmatch(value):
        return [Mailbox(usual[1] or usual[2] or "", (usual[3] or usual[4]).lower())]
    found = []
    tokens: list[str] = []
    for token in _address_tokens(value):
        if token in ",;":
            found.append(_mailbox(tokens))
            tokens = []
        else:
            tokens.append(token)
    return [mailbox for mailbox in (*found, _mailbox(tokens)) if any(mailbox)]


# The same few senders, lists and return paths come again and again.
@lru_cache(maxsize=256)
def sole_address(value: str) -> str:
    """Empty if the field has several, since mail readers differ in which of them they show."""
    found = [mailbox.address for mailbox in mailboxes(value) if mailbox.address]
    return found[0] if len(found) == 1 else ""


def _address_tokens(value: str) -> Iterator[str]:
    """A quoted string or a comment is one token, which keeps its opening character but not its closing one."""
    tokens = iter(re.findall(_ADDRESS_TOKEN, value))
    for token in tokens:
        if token in '"(':
            inside, depth = [token], 1
            for inner in tokens:
                depth += -(inner == '"') if token == '"' else (inner == "(") - (inner == ")")
                if not depth:
                    break
                inside.append(inner.removeprefix("\\"))
            token = "".join(inside)
        yield token


def _mailbox(tokens: list[str]) -> Mailbox:
    if "<" in tokens:
        start = len(tokens) - tokens[::-1].index("<")
        name, spec = tokens[: start - 1], tokens[start:]
        spec = spec[: spec.index(">")] if ">" in spec else spec
    else:
        name, spec = [token for token in tokens if token[0] == "("], tokens
    bare = "".join(token for token in spec if token[0] not in '"(' and not token.startswith("=?"))
    address = re.search(rf'(?<![^\s"(),:;<>@]){_ADDRESS}', bare)
    words = (token[1:] if token[0] in '"(' else token for token in (name if address else tokens))
    return Mailbox("".join(words).strip(), address[0].lower() if address else "")
