"""Every message under the paths that a command is given, labelled as its folder's role allows."""

import os
import stat
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from nbspam.sources.files import is_mbox_file, read_file
from nbspam.sources.folders import File, Walk, file_mode
from nbspam.sources.item import DRAFTS_FOLDER, JUNK_FOLDER, Item, Skipped
from nbspam.sources.labels import class_key
from nbspam.sources.roles import GOOD, Role, role_of
from nbspam.sources.takeout import labelled_role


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
