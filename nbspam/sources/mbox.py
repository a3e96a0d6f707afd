"""The messages of an mbox, in constant memory."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import BinaryIO

from nbspam import limits
from nbspam.sources.blocks import guarded, peek, read_blocks
from nbspam.sources.item import DELETED, EMPTY, Item, Skipped, is_packed, packed, too_large

# A sentence can start with "From " too. A separator has a date, or else a bare sender with a header below it.
_FROM_LINE = re.compile(
    rb"""\nFrom[ ](?=
        (?:.{0,300}[ \t])?(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?[ ]{1,3}
        (?:[A-Z][a-z]{2}[ ]{1,3}\d\d?|\d\d?[ ][A-Z][a-z]{2}[ ]\d{4})[ ]{1,3}\d\d?:\d\d
      | (?:-|MAILER-DAEMON|nobody|[^\s@]{1,99}@\S{1,200})?[ ]{0,3}\r?\n[\w-]{1,70}:
    )""",
    re.VERBOSE,
)
LONGEST_FROM_LINE = 512

_DATE = re.compile(rb" ([A-Z][a-z]{2}) +(\d\d?) +(\d\d?):(\d\d)(?::(\d\d))?(?: \S+)?? ([12]\d{3})\b")
_ZONE = re.compile(rb" ([+-]\d\d)(\d\d)\b")
_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
_BLANK_LINE = re.compile(rb"\n\r?\n")
# Thunderbird's bits are 0x0008 for an expunged message and 0x00200000 for one deleted over IMAP.
_DELETED = re.compile(
    rb"\nX-(?:Status: *[A-Z]*D|Mozilla-Status: *\w{3}[89a-fA-F]|Mozilla-Status2: *\w\w[2367abefABEF])"
)
_FOLDER_DATA = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"


def read_mbox(stream: BinaryIO, name: str, label: str = "") -> Iterator[Item | Skipped]:
    """Yield each message without its From line, with `name:N` as the source of the Nth."""
    return guarded(split_mbox(read_blocks(stream, name), name, label), name)


def is_mbox(head: bytes) -> bool:
    head = _without_lead(head[: 2 * LONGEST_FROM_LINE])
    return _FROM_LINE.match(b"\n" + head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")) is not None


def split_mbox(blocks: Iterator[bytes], name: str, label: str) -> Iterator[Item | Skipped]:
    head, blocks = peek(blocks, LONGEST_FROM_LINE)
    if is_packed(head):
        yield packed(name)
        return
    if len(head) < LONGEST_FROM_LINE and not _without_lead(head):
        return
    blocks = chain(filter(None, [_without_lead(next(blocks))]), blocks)
    if b"\r" in head and b"\n" not in head:  # The line ends of old Macs.
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    for number, entry in enumerate(_entries(blocks), 1):
        source = f"{name}:{number}"
        yield too_large(source) if entry is None else _message(entry, source, label)


def _without_lead(head: bytes) -> bytes:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()


def _entries(blocks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Yield each message with its From line, or None for one that is too large to hold."""
    held: list[bytes] = []
    size = 0
    for piece, is_last in _pieces(blocks):
        size += len(piece)
        if size <= limits.MESSAGE_BYTES:
            held.append(piece)
        if is_last:
            entry = b"".join(held) if size <= limits.MESSAGE_BYTES else None
            held, size = [], 0
            yield entry


def _pieces(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Cut the blocks before each From line, and mark the pieces that end a message."""
    data = b""
    for block in chain(blocks, [b""]):
        data += block
        # A From line can straddle two blocks, so the end of one waits for the next.
        settled = len(data) - LONGEST_FROM_LINE if block else len(data)
        start = 0
        for match in _FROM_LINE.finditer(data):
            if match.start() >= settled:
                break
            yield data[start : match.start() + 1], True
            start = match.start() + 1
        end = max(start, settled)
        yield data[start:end], not block
        data = data[end:]


def _message(entry: bytes, source: str, label: str) -> Item | Skipped:
    blank_line = _BLANK_LINE.search(entry)
    header = entry[: blank_line.start()] if blank_line else entry
    if _DELETED.search(header):
        return Skipped(source, DELETED)
    if _FOLDER_DATA in header:
        return Skipped(source, "not a message")
    from_line, _, content = entry.partition(b"\n") if entry.startswith(b"From ") else (b"", b"", entry)
    if not content or content.isspace():
        return Skipped(source, EMPTY)
    # The blank line before the next From line belongs to the mbox.
    if content.endswith((b"\n\n", b"\n\r\n")):
        content = content[:-1].removesuffix(b"\r")
    if b">From " in content:
        content = _QUOTED_FROM.sub(b"\n", content)
    return Item(source, content, label, _arrival(from_line[:LONGEST_FROM_LINE]))


def _arrival(from_line: bytes) -> float | None:
    if not (date := _DATE.search(from_line)):
        return None
    day, hour, minute, second, year = map(int, date.groups(b"0")[1:])
    try:
        time = datetime(year, _MONTHS.index(date[1]) + 1, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    if zone := _ZONE.search(from_line, date.start()):
        time -= int(zone[1]) * 3600 + int(zone[1][:1] + zone[2]) * 60
    return time
