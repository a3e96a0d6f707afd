"""The messages in one file: a mail, an mbox, a table, or lines."""

import os
from collections.abc import Iterable, Iterator

from nbspam import limits
from nbspam.errors import DataError, NbspamError
from nbspam.sources.blocks import GZIP, guarded, join_within, peek, read_blocks
from nbspam.sources.folders import File
from nbspam.sources.item import EMPTY, Item, Skipped, too_large, unreadable

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
MBOX_SUFFIXES = (".mbox", ".mbx")
SMALL_BYTES = 2**16
HEAD_BYTES = 1024

# Zip, xz, bzip2, zstd, 7z, RAR, and Outlook's .pst and .msg.
_PACKED = (
    b"PK\x03\x04",
    b"\xfd7zXZ",
    b"BZh91AY",
    b"\x28\xb5\x2f\xfd",
    b"7z\xbc\xaf",
    b"Rar!\x1a",
    b"!BDN",
    b"\xd0\xcf\x11\xe0",
)


def plain_name(path: str) -> str:
    """Return the path in the form whose suffix tells its kind."""
    return path.lower().removesuffix(".gz")


def read_file(file: File, label: str, *, lines: bool = False, is_regular: bool = True) -> Iterable[Item | Skipped]:
    if lines:
        return guarded(_read_lines(file.path, label), file.path)
    name = plain_name(file.path)
    if name.endswith(TABLE_SUFFIXES) and not file.is_one_message:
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
        if _is_packed(head):
            yield _packed(file.path)
        elif head.strip() and plain_name(file.path).endswith(MBOX_SUFFIXES):
            yield from split_mbox(blocks, file.path, label)
        elif not is_one_message and is_mbox(head):
            yield from _unnumbered_if_alone(split_mbox(blocks, file.path, label), file.path)
        elif os.fstat(stream.fileno()).st_size > limits.MESSAGE_BYTES:
            yield too_large(file.path)
        else:
            data = join_within(blocks, limits.MESSAGE_BYTES)
            yield too_large(file.path) if data is None else _message(data, file, label)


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
    if _is_packed(data):
        return _packed(file.path)
    if file.path.endswith(".emlx"):
        # Apple Mail puts the length on the first line, and a property list after the message.
        length, _, rest = data.partition(b"\n")
        if len(length) < 20 and length.strip().isdigit():
            data = rest[: int(length)]
    return Item(file.path, data, label, file.arrival)


def _is_packed(head: bytes) -> bool:
    return head.startswith(_PACKED) or head.startswith((b"ustar\0", b"ustar  \0"), 257)


def _packed(path: str) -> Skipped:
    error = DataError(f"{path} is an archive or an Office file. Unpack it, or export its mail as mbox or .eml files.")
    return Skipped(path, "an archive or Office file", error)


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
