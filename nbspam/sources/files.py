"""The messages in one file: a mail, an mbox, a table, or lines."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from nbspam import limits
from nbspam.errors import DataError, NbspamError
from nbspam.sources.blocks import guarded, join_within, peek, read_blocks
from nbspam.sources.folders import File
from nbspam.sources.item import EMPTY, GZIP, Item, Skipped, is_packed, packed, too_large, unreadable

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
MBOX_SUFFIXES = (".mbox", ".mbx")
SMALL_BYTES = 2**16
HEAD_BYTES = 1024


def plain_name(path: str) -> str:
    """Return the path in the form whose suffix tells its kind."""
    return path.lower().removesuffix(".gz")


def read_file(file: File, label: str, *, lines: bool = False, is_regular: bool = True) -> Iterable[Item | Skipped]:
    if lines:
        return guarded(_read_lines(file.path, label), file.path)
    name = plain_name(file.path)
    if (name.endswith(TABLE_SUFFIXES) or (file.is_named and name.endswith(".json"))) and not file.is_one_message:
        return _read_table(file, label)
    is_one_message = file.is_one_message or name.endswith((".eml", ".emlx"))
    # Most files are one small message, for which a file object and generators cost more than the reading.
    if is_regular and not name.endswith(MBOX_SUFFIXES):
        try:
            data = _read_small(file.path)
        except OSError as error:
            return [unreadable(file.path, error)]
        if data is not None and (is_one_message or b"From " not in data[:HEAD_BYTES]):
            return [_message(data, file, label)]
    return guarded(_read_stream(file, label, is_one_message), file.path)


def read_one(stream: BinaryIO, name: str) -> Item | Skipped:
    """Read a stream as one message, whatever From lines it holds."""

    def read() -> Iterator[Item | Skipped]:
        yield _whole(read_blocks(stream, name), File(name), "")

    return next(guarded(read(), name))


def head_of(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return peek(read_blocks(stream, path), HEAD_BYTES)[0]
    except (OSError, DataError):
        return b""


def is_mbox_file(path: str) -> bool:
    from nbspam.sources.mbox import is_mbox

    name = plain_name(path)
    return name.endswith(MBOX_SUFFIXES) or (not name.endswith((".eml", ".emlx")) and is_mbox(head_of(path)))


def _read_small(path: str) -> bytes | None:
    """Return all of a small file that is not gzipped, else None."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = os.read(descriptor, SMALL_BYTES)
        return None if data.startswith(GZIP) or os.read(descriptor, 1) else data
    finally:
        os.close(descriptor)


def _read_stream(file: File, label: str, is_one_message: bool) -> Iterator[Item | Skipped]:
    from nbspam.sources.mbox import is_mbox, split_mbox

    with open(file.path, "rb") as stream:
        head, blocks = peek(read_blocks(stream, file.path), HEAD_BYTES)
        if is_packed(head):
            yield packed(file.path)
        elif head.strip() and plain_name(file.path).endswith(MBOX_SUFFIXES):
            yield from split_mbox(blocks, file.path, label)
        elif not is_one_message and is_mbox(head):
            yield from _unnumbered_if_alone(split_mbox(blocks, file.path, label), file.path)
        elif os.fstat(stream.fileno()).st_size > limits.MESSAGE_BYTES:
            yield too_large(file.path)
        else:
            yield _whole(blocks, file, label)


def _whole(blocks: Iterator[bytes], file: File, label: str) -> Item | Skipped:
    data = join_within(blocks, limits.MESSAGE_BYTES)
    return too_large(file.path) if data is None else _message(data, file, label)


def _unnumbered_if_alone(items: Iterator[Item | Skipped], path: str) -> Iterator[Item | Skipped]:
    """Many programs save a single message with its From line, and its source is then just its path."""
    first = next(items)
    try:
        second = next(items, None)
    except (OSError, NbspamError):
        yield first
        raise
    yield from [first._replace(source=path)] if second is None else [first, second]
    yield from items


def _message(data: bytes, file: File, label: str) -> Item | Skipped:
    if not data or data.isspace():
        return Skipped(file.path, EMPTY)
    if is_packed(data):
        return packed(file.path)
    if data[:1].isdigit():
        data = _without_apple_wrapping(data, file.path)
    return Item(file.path, data, label, file.arrival)


def _without_apple_wrapping(data: bytes, path: str) -> bytes:
    """An .emlx file has the message's length on its first line, and a property list after the message."""
    length, _, rest = data.partition(b"\n")
    if len(length) >= 20 or not length.strip().isdigit():
        return data
    message, trailer = rest[: int(length)], rest[int(length) :].lstrip()
    has_header = re.match(rb"[\w-]+:", message) is not None
    by_content = trailer.startswith((b"<?xml", b"<plist")) if trailer else has_header
    return message if by_content or plain_name(path).endswith(".emlx") else data


def _read_lines(path: str, label: str) -> Iterator[Item | Skipped]:
    from nbspam.sources.lines import read_lines

    with open(path, "rb") as stream:
        yield from read_lines(stream, path, label)


def _read_table(file: File, label: str) -> Iterable[Item | Skipped]:
    from nbspam.sources.tables.cells import load_table
    from nbspam.sources.tables.layout import NumbersError
    from nbspam.sources.tables.texts import read_texts

    try:
        return read_texts(load_table(file.path), file.path, label)
    except NbspamError as error:
        if isinstance(error, NumbersError) and not file.is_named:
            return [Skipped(file.path, "a table of numbers")]
        return [Skipped(file.path, "unusable table", error)]
