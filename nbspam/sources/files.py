"""Every message in a file, or under the paths that a command is given, labelled as its folder's role allows."""

import os
import re
import stat
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from nbspam import limits
from nbspam.errors import DataError, NbspamError
from nbspam.items import (
    DRAFTS_FOLDER,
    EMPTY,
    GZIP,
    JUNK_FOLDER,
    Item,
    Skipped,
    is_packed,
    packed,
    too_large,
    unreadable,
)
from nbspam.labels import class_key
from nbspam.sources.folders import GOOD, File, Role, Walk, file_mode, labelled_role, role_of
from nbspam.sources.streams import guarded, join_within, peek, read_blocks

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
    from nbspam.sources.streams import is_mbox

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
    from nbspam.sources.streams import is_mbox, split_mbox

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
    from nbspam.sources.streams import read_lines

    with open(path, "rb") as stream:
        yield from read_lines(stream, path, label)


def _read_table(file: File, label: str) -> Iterable[Item | Skipped]:
    from nbspam.tables.cells import load_table
    from nbspam.tables.layout import NumbersError
    from nbspam.tables.texts import read_texts

    try:
        return read_texts(load_table(file.path), file.path, label)
    except NbspamError as error:
        if isinstance(error, NumbersError) and not file.is_named:
            return [Skipped(file.path, "a table of numbers")]
        return [Skipped(file.path, "unusable table", error)]


class Labelling(NamedTuple):
    """The class that the messages under one path get."""

    label: str = ""
    is_good: bool = False
    """Whether that is a class other than spam, which junk, trash and drafts must stay out of."""
    junk_label: str | None = None
    """The class of junk, where the path is a whole mailbox."""

    @classmethod
    def of(cls, label: str, spam_label: str | None = None) -> "Labelling":
        return cls(label, bool(label) and class_key(label) not in ("spam", class_key(spam_label or "spam")))

    @classmethod
    def of_mailbox(cls, spam_label: str | None = None) -> "Labelling":
        return cls("ham", True, spam_label or "spam")

    def label_for(self, role: Role) -> str | None:
        """None for mail that is left out."""
        if not self.is_good or role in GOOD:
            return self.label
        return self.junk_label if role is Role.JUNK else None


def read_paths(
    paths: Iterable[str], *, lines: bool = False, label: str = "", spam_label: str | None = None
) -> Iterator[Item | Skipped]:
    """Read the paths lazily, in the order given, and each folder in sorted order.

    `spam_label` names the spam class, if it is not called spam. A path that does not exist raises MissingError at once.
    """
    labelling = Labelling.of(label, spam_label)
    return chain.from_iterable([read_path(path, labelling, lines) for path in paths])


def read_path(path: str, labelling: Labelling, lines: bool, claimed: Container[str] = ()) -> Iterable[Item | Skipped]:
    """Read one file, pipe or folder, leaving out the real paths in `claimed` that lie below it."""
    mode = file_mode(path)
    if stat.S_ISDIR(mode):
        items = _read_folder(path, labelling, lines, claimed)
    else:
        items = _read_named_file(path, labelling.label, lines, stat.S_ISREG(mode))
    return by_takeout_labels(items, labelling)


def by_takeout_labels(items: Iterable[Item | Skipped], labelling: Labelling) -> Iterator[Item | Skipped]:
    left_out: Counter[tuple[str, Role]] = Counter()
    for item in items:
        if not (labelling.is_good and isinstance(item, Item) and isinstance(item.content, bytes)):
            yield item
            continue
        role, name = labelled_role(item.content)
        if role is Role.KEPT or item.label == labelling.junk_label:
            yield item
        elif (label := labelling.label_for(role)) is None:
            left_out[f"label {name}", role] += 1
        else:
            yield item._replace(label=label, is_sent=item.is_sent or role is Role.SENT)
    yield from (skipped_folder(name, role, count) for (name, role), count in left_out.items())


def skipped_folder(name: str, role: Role, messages: int) -> Skipped:
    return Skipped(name, DRAFTS_FOLDER if role is Role.DRAFTS else JUNK_FOLDER, messages=messages)


def _read_named_file(path: str, label: str, lines: bool, is_regular: bool) -> Iterator[Item | Skipped]:
    yield from read_file(File(path, is_named=True), label, lines=lines, is_regular=is_regular)


def _read_folder(path: str, labelling: Labelling, lines: bool, claimed: Container[str]) -> Iterator[Item | Skipped]:
    is_mailbox = labelling.junk_label is not None
    left_out: Counter[tuple[str, Role]] = Counter()
    for found in Walk(path, claimed, is_mailbox=is_mailbox).files():
        if isinstance(found, Skipped):
            yield found
            continue
        folder, role = _folder_of(found) if labelling.is_good else (found.folder, Role.KEPT)
        if (label := labelling.label_for(role)) is None:
            left_out[folder, role] += 1 if found.is_one_message else sum(1 for _ in read_file(found, "", lines=lines))
        elif role is Role.SENT:
            items = read_file(found, label, lines=lines)
            yield from (item._replace(is_sent=True) if isinstance(item, Item) else item for item in items)
        else:
            yield from read_file(found, label, lines=lines)
    yield from (skipped_folder(folder, role, count) for (folder, role), count in left_out.items() if count)


def _folder_of(file: File) -> tuple[str, Role]:
    """An mbox is a mail folder itself, with a role of its own."""
    if not file.is_one_message and file.role in GOOD:
        role = role_of(os.path.basename(file.path))
        if role is not Role.KEPT and is_mbox_file(file.path):
            return file.path, role
    return file.folder, file.role
