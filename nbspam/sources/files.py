"""Every message under the paths that a command is given, labelled as its folder's role allows."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from nbspam.errors import DataError, NbspamError
from nbspam.items import DRAFTS_FOLDER, JUNK_FOLDER, Item, Skipped, file_blocks, guarded, plain_name, read_message
from nbspam.labels import class_key
from nbspam.sources import folders
from nbspam.sources.folders import GOOD, File, Role, is_folder, mail_files, role_of
from nbspam.sources.streams import is_mbox, peek, split_lines, split_mbox

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
MBOX_SUFFIXES = (".mbox", ".mbx")
_MESSAGE_SUFFIXES = (".eml", ".emlx")
_HEAD_BYTES = 1024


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

    @property
    def is_mailbox(self) -> bool:
        return self.junk_label is not None

    def label_for(self, role: Role) -> str | None:
        """None for mail that is left out."""
        if not self.is_good or role in GOOD:
            return self.label
        return self.junk_label if role is Role.JUNK else None

    def apply(
        self, item: Item | Skipped, folder: str = "", role: Role = Role.KEPT, *, is_loose: bool = False
    ) -> Item | Skipped:
        """Label a message by the role of its folder, and in a good folder by its Gmail labels or its keywords.

        A loose message is one that somebody saved to a file, and so labelled whatever a filter had made of it.
        """
        if isinstance(item, Skipped) or not self.label:
            return item
        if self.is_good and role in GOOD and isinstance(raw := item.content, bytes):
            is_marked = not is_loose and folders.is_marked_junk(raw)
            folder, role = folders.MARKED_JUNK if is_marked else folders.labelled_role(raw) or (folder, role)
        if (label := self.label_for(role)) is None:
            return skipped_folder(folder, role)
        return Item(item.source, item.content, label, item.arrival, self.is_good and role is Role.SENT)


def read_paths(
    paths: Iterable[str], *, lines: bool = False, label: str = "", spam_label: str | None = None
) -> Iterator[Item | Skipped]:
    """Read the paths lazily, in the order given, and each folder in sorted order.

    `spam_label` names the spam class, if it is not called spam. A path that does not exist raises MissingError at once.
    """
    labelling = Labelling.of(label, spam_label)
    return chain.from_iterable([read_path(path, labelling, lines) for path in paths])


def read_path(
    path: str, labelling: Labelling, lines: bool, claimed: Container[str] = (), text_column: str | None = None
) -> Iterable[Item | Skipped]:
    """Read one file, pipe or folder, leaving out the real paths in `claimed` that lie below it."""
    files = mail_files(path, claimed, labelling.is_mailbox) if is_folder(path) else [File(path, is_named=True)]
    return counted(chain.from_iterable(_read_labelled(file, labelling, lines, text_column) for file in files))


def skipped_folder(name: str, role: Role, messages: int = 1) -> Skipped:
    return Skipped(name, DRAFTS_FOLDER if role is Role.DRAFTS else JUNK_FOLDER, messages=messages)


def counted(items: Iterable[Item | Skipped]) -> Iterator[Item | Skipped]:
    """Report the messages that were left out for their role at the end, with one count for each folder."""
    left_out: Counter[Skipped] = Counter()
    for item in items:
        if isinstance(item, Skipped) and item.reason in (DRAFTS_FOLDER, JUNK_FOLDER):
            left_out[item] += 1
        else:
            yield item
    yield from (skip._replace(messages=count) for skip, count in left_out.items())


def head_of(path: str) -> bytes:
    try:
        return peek(file_blocks(path), _HEAD_BYTES)[0]
    except (OSError, DataError):
        return b""


def _read_labelled(
    file: File | Skipped, labelling: Labelling, lines: bool, text_column: str | None
) -> Iterator[Item | Skipped]:
    if isinstance(file, Skipped):
        yield file
        return
    folder, role = _folder_of(file, labelling.is_mailbox) if labelling.is_good else (file.folder, Role.KEPT)
    if (label := labelling.label_for(role)) is None and file.is_one_message:
        yield skipped_folder(folder, role)
        return
    for item in guarded(_read_file(file, label or "", lines, text_column), file.path):
        is_loose = item.source == file.path and not (file.is_one_message or labelling.is_mailbox)
        yield skipped_folder(folder, role) if label is None else labelling.apply(item, folder, role, is_loose=is_loose)


def _folder_of(file: File, in_mailbox: bool) -> tuple[str, Role]:
    """An mbox is a mail folder itself, with a role of its own."""
    name = plain_name(file.path)
    if not (file.is_named or file.is_one_message or name.endswith(_MESSAGE_SUFFIXES)):
        role = role_of(f"{file.folder_name}/{os.path.basename(file.path)}", in_mailbox=in_mailbox)
        if role is not file.role and (name.endswith(MBOX_SUFFIXES) or is_mbox(head_of(file.path))):
            return file.path, role
    return file.folder, file.role


def _read_file(file: File, label: str, lines: bool, text_column: str | None) -> Iterator[Item | Skipped]:
    path, name, blocks = file.path, plain_name(file.path), file_blocks(file.path)
    if lines:
        yield from split_lines(blocks, path)
    elif file.is_one_message or name.endswith(_MESSAGE_SUFFIXES):
        item = read_message(blocks, path)
        yield item._replace(arrival=file.arrival) if isinstance(item, Item) else item
    elif name.endswith(TABLE_SUFFIXES) or (file.is_named and name.endswith(".json")):
        yield from _read_table(file, label, text_column)
    else:
        head, blocks = peek(blocks, _HEAD_BYTES)
        if head.strip() and name.endswith(MBOX_SUFFIXES):
            yield from split_mbox(blocks, path)
        elif b"From " in head[:_HEAD_BYTES] and is_mbox(head):
            yield from _unnumbered_if_alone(guarded(split_mbox(blocks, path), path), path)
        else:
            yield read_message(blocks, path)


def _unnumbered_if_alone(items: Iterator[Item | Skipped], path: str) -> Iterator[Item | Skipped]:
    """Many programs save a single message with its From line, and its source is then just its path."""
    first, second = next(items), next(items, None)
    return iter([first._replace(source=path)]) if second is None else chain([first, second], items)


def _read_table(file: File, label: str, text_column: str | None) -> Iterable[Item | Skipped]:
    from nbspam.tables.cells import load_table
    from nbspam.tables.texts import NumbersError, read_texts

    try:
        return read_texts(load_table(file.path), file.path, label, text_column)
    except NbspamError as error:
        if isinstance(error, NumbersError) and not file.is_named:
            return [Skipped(file.path, "a table of numbers")]
        return [Skipped(file.path, "unusable table", error)]
