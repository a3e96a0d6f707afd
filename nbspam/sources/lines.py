"""One message a line."""

import codecs
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from nbspam import charsets, limits
from nbspam.sources.blocks import guarded, peek, read_blocks
from nbspam.sources.item import EMPTY, Item, Skipped, is_packed, packed, too_large


def read_lines(stream: BinaryIO, name: str, label: str = "") -> Iterator[Item | Skipped]:
    """Yield one result for every line, as soon as the line arrives, with `name:N` as its source."""
    return guarded(_items(stream, name, label), name)


def _items(stream: BinaryIO, name: str, label: str) -> Iterator[Item | Skipped]:
    head, blocks = peek(read_blocks(stream, name), 1)
    if is_packed(head):
        yield packed(name)
        return
    for number, line in enumerate(_lines(_narrowed(head, blocks)), 1):
        source = f"{name}:{number}"
        if line is None:
            yield too_large(source)
        elif line.strip():
            yield Item(source, line.rstrip("\r"), label)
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
