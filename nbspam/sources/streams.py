"""Split the blocks of a stream into the messages of an mbox, or into lines, in constant memory."""

import codecs
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain

from nbspam import charsets, limits
from nbspam.items import DELETED, EMPTY, Item, Skipped, too_large

# A sentence can start with "From " too. A separator has a date, or else a bare sender with a header below it.
_FROM_LINE = re.compile(
    rb"""\nFrom[ ](?=
        (?:.{0,300}[ \t])?(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?[ ]{1,3}
        (?:[A-Z][a-z]{2}[ ]{1,3}\d\d?|\d\d?[ ][A-Z][a-z]{2}[ ]\d{4})[ ]{1,3}\d\d?:\d\d
      | (?:-|MAILER-DAEMON|nobody|[^\s@]{1,99}@\S{1,200})?[ ]{0,3}\r?\n[\w-]{1,70}:
    )""",
    re.VERBOSE,
)
_LONGEST_FROM_LINE = 512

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


def peek(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `size` bytes or more, and the blocks again from their start."""
    head = b""
    while len(head) < size and (block := next(blocks, b"")):
        head += block
    return head, chain([head], blocks)


def split_lines(blocks: Iterator[bytes], name: str) -> Iterator[Item | Skipped]:
    """Yield one result for every line, as soon as the line arrives, with `name:N` as its source."""
    for number, line in enumerate(_lines(_narrowed(*peek(blocks, 1))), 1):
        source = f"{name}:{number}"
        if line is None:
            yield too_large(source)
        elif line.strip():
            yield Item(source, line.rstrip("\r"))
        else:
            yield Skipped(source, EMPTY)


def _narrowed(head: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Recode UTF-16 and UTF-32, the encodings in which byte 10 need not end a line."""
    codec = charsets.decode_and_detect(head)[1]
    # A wide newline has a zero byte. Without one, a wrong guess on one short line would stall a pipe for good.
    is_wide = codecs.lookup(codec).name.startswith(("utf-16", "utf-32"))
    if is_wide and (b"\0" in head or head.startswith((codecs.BOM_LE, codecs.BOM_BE))):
        return (text.encode() for text in codecs.iterdecode(blocks, codec, "replace"))
    return blocks


def _lines(blocks: Iterable[bytes]) -> Iterator[str | None]:
    """Yield each line, or None for one that is too long to hold.

    The lines that arrive together are decoded together, since one short line says little about its encoding.
    """
    unfinished = bytearray()
    batch = b""
    for block in blocks:
        head, newline, rest = block.partition(b"\n")
        if len(unfinished) <= limits.MESSAGE_BYTES:
            unfinished += head
        if not newline:
            continue
        end = rest.rfind(b"\n") + 1
        if len(unfinished) > limits.MESSAGE_BYTES:
            yield None
            batch = rest[:end]
        else:
            batch = bytes(unfinished) + newline + rest[:end]
        unfinished = bytearray(rest[end:])
        yield from charsets.decode(batch).split("\n")[:-1]
    if len(unfinished) > limits.MESSAGE_BYTES:
        yield None
    elif unfinished:
        last = charsets.decode(batch + unfinished).rpartition("\n")[2]
        # A carriage return ends lines only where nothing else does: a script counts on one answer for each newline.
        yield from [last] if batch else last.removesuffix("\r").split("\r")


def is_mbox(head: bytes) -> bool:
    head = _without_lead(head[: 2 * _LONGEST_FROM_LINE])
    return _FROM_LINE.match(b"\n" + head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")) is not None


def split_mbox(blocks: Iterator[bytes], name: str) -> Iterator[Item | Skipped]:
    """Yield each message without its From line, with `name:N` as the source of the Nth."""
    head, blocks = peek(blocks, _LONGEST_FROM_LINE)
    if len(head) < _LONGEST_FROM_LINE and not _without_lead(head):
        return
    blocks = chain(filter(None, [_without_lead(next(blocks))]), blocks)
    if b"\r" in head and b"\n" not in head:  # The line ends of old Macs.
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    for number, entry in enumerate(_entries(blocks), 1):
        source = f"{name}:{number}"
        yield too_large(source) if entry is None else _message(entry, source)


def _without_lead(head: bytes) -> bytes:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()


def _entries(blocks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Yield each message with its From line, or None for one that is too large to hold."""
    data, entry = b"", bytearray()
    for block in chain(blocks, [b""]):
        data += block
        # A From line can straddle two blocks, so the end of one waits for the next.
        settled = max(0, len(data) - _LONGEST_FROM_LINE) if block else len(data)
        ends = [line.start() + 1 for line in _FROM_LINE.finditer(data) if line.start() < settled]
        start = 0
        for end in ends if block else [*ends, settled]:
            entry += data[start:end]
            yield bytes(entry) if len(entry) <= limits.MESSAGE_BYTES else None
            entry, start = bytearray(), end
        if len(entry) <= limits.MESSAGE_BYTES:
            entry += data[start:settled]
        data = data[settled:]


def _message(entry: bytes, source: str) -> Item | Skipped:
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
    return Item(source, content, arrival=_arrival(from_line[:_LONGEST_FROM_LINE]))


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
