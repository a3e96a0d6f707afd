"""Labelled messages: class folders, mailboxes, TREC indexes, tables, and paths named with --spam and --ham."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from nbspam import charsets
from nbspam.errors import DataError, UsageError
from nbspam.sources import trec
from nbspam.sources.files import MBOX_SUFFIXES, TABLE_SUFFIXES, head_of, plain_name
from nbspam.sources.folders import inbox_of, is_clutter, is_folder, is_maildir, is_url, list_folder
from nbspam.sources.item import Item, Skipped, cannot_read
from nbspam.sources.labels import class_key, spam_class
from nbspam.sources.mailboxes.account import Credentials
from nbspam.sources.mailboxes.labelled import named_junk, read_account
from nbspam.sources.mbox import is_mbox
from nbspam.sources.paths import Labelling, read_path
from nbspam.sources.tables.cells import load_table
from nbspam.sources.tables.texts import read_table
from nbspam.sources.takeout import is_takeout

_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}


def read_corpus(
    corpora: Sequence[str],
    labelled: Sequence[tuple[str, str]] = (),
    *,
    lines: bool = False,
    label_column: str | None = None,
    text_column: str | None = None,
    spam_label: str | None = None,
    credentials: Credentials | None = None,
    junk_folders: Mapping[str, str] | None = None,
) -> Iterator[Item | Skipped]:
    """Read the corpora, then the (label, path) pairs. Where one path lies inside another, the deeper one wins.

    `junk_folders` gives, by mailbox, a folder that is junk whatever its name.
    A path that is missing or is no corpus raises at once, before any message is read.
    """
    roots = _named_roots(labelled)
    corpus_paths = {os.path.realpath(path): path for path in corpora if not is_url(path)}
    junk_folders, whole = junk_folders or {}, Labelling.of_mailbox(spam_label)
    parts: list[Iterable[Item | Skipped]] = [
        read_account(url, credentials or Credentials(), whole, junk_folders) for url in filter(is_url, corpora)
    ]
    classes: dict[str, tuple[str, str]] = {}
    mailboxes = []
    for path in corpus_paths.values():
        if _is_mailbox(path):
            mailboxes.append(path)
            classes |= {junk: (spam_label or "spam", junk) for junk in named_junk(path, junk_folders)}
        elif not is_folder(path):
            parts.append(_read_listing(path, label_column, text_column))
        elif index := _index_of(path):
            parts.append(_read_listing(index, None, None))
        else:
            found, loose = _classes(path, lines, roots.keys() | corpus_paths.keys())
            classes |= {os.path.realpath(member): (label, member) for label, member in found}
            parts.append(loose)
    roots = classes | roots
    claimed = roots.keys() | corpus_paths.keys()
    labels = list({class_key(label) for label, _ in roots.values()})
    spam = spam_class(labels, spam_label)
    spam_name = None if spam is None else labels[spam]
    parts += [read_path(path, whole, False, claimed) for path in mailboxes]
    parts += [read_path(path, Labelling.of(label, spam_name), lines, claimed) for label, path in roots.values()]
    return chain.from_iterable(parts)


def _is_mailbox(path: str) -> bool:
    """Whether the roles of its folders, and not their names, label the mail under a path."""
    if not is_folder(path):
        return os.path.isfile(path) and is_mbox(head := head_of(path)) and is_takeout(head)
    try:
        return is_maildir(path) or (inbox_of(path) is not None and not os.path.exists(os.path.join(path, "ham")))
    except OSError as error:
        raise cannot_read(path, error) from error


def _named_roots(labelled: Sequence[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    roots: dict[str, tuple[str, str]] = {}
    for label, path in labelled:
        other, _ = roots.setdefault(os.path.realpath(path), (label.strip(), path))
        if other != label.strip():
            raise UsageError(f"{path} is given as both {other} and {label}. Give it one label.")
    return roots


def _index_of(folder: str) -> str | None:
    index = trec.find_index(folder)
    return index if index and trec.is_index(charsets.decode(head_of(index)), index) else None


def _read_listing(path: str, label_column: str | None, text_column: str | None) -> Iterable[Item | Skipped]:
    """Read a corpus that is one file: a TREC index or a table."""
    is_mail = plain_name(path).endswith((*MBOX_SUFFIXES, ".eml")) or (os.path.isfile(path) and is_mbox(head_of(path)))
    if is_mail:
        raise DataError(f"{path} is mail with no labels. Name its class with --spam or --ham.")
    text = load_table(path)
    if not (label_column or text_column) and trec.is_index(text, path):
        return trec.read_index(text, path)
    return read_table(text, path, label_column, text_column)


def _classes(folder: str, lines: bool, claimed: Container[str]) -> tuple[list[tuple[str, str]], list[Skipped]]:
    """Return the (label, path) of each class in a corpus folder, and the loose files beside them."""
    try:
        entries = [entry for entry in list_folder(folder) if not is_clutter(entry.name)]
    except OSError as error:
        raise cannot_read(folder, error) from error
    unclaimed = [entry.path for entry in entries if os.path.realpath(entry.path) not in claimed]
    labels = {path: _class_of(path, lines) for path in unclaimed}
    found = [(label, path) for path, label in labels.items() if label]
    loose = [path for path, label in labels.items() if not label]
    if not found and (loose or not entries):
        raise _no_classes(folder, loose)
    if len(found) > 1 and all(label.lower() in _SPLITS for label, _ in found):
        names = " and ".join(label for label, _ in found)
        raise DataError(f"{folder} is split into {names}, which are not classes. Give one, such as {found[-1][1]}.")
    return found, [Skipped(path, "outside the class folders") for path in loose if not _is_readme(path)]


def _class_of(path: str, lines: bool) -> str:
    """Name the class that an entry of a corpus folder holds, or return "" for a loose file."""
    name = os.path.basename(path)
    name = name[:-3] if name.lower().endswith(".gz") else name
    stem, suffix = os.path.splitext(name)
    suffix = suffix.lower()
    # Thunderbird keeps the subfolders of Inbox in Inbox.sbd, and Apple Mail exports a folder named Inbox.mbox.
    if os.path.isdir(path):
        return (stem if suffix in (".sbd", *MBOX_SUFFIXES) else name).strip()
    if not os.path.isfile(path) or _is_readme(path):
        return ""
    if suffix in MBOX_SUFFIXES or (lines and suffix in ("", ".txt")):
        return stem.strip()
    may_be_mbox = suffix in ("", ".txt") or os.path.exists(path + ".msf")
    if may_be_mbox and is_mbox(head_of(path)):
        return (stem if suffix == ".txt" else name).strip()
    return ""


def _is_readme(path: str) -> bool:
    return os.path.basename(path).lower().startswith("readme")


def _no_classes(folder: str, loose: list[str]) -> DataError:
    if tables := [path for path in loose if plain_name(path).endswith(TABLE_SUFFIXES)]:
        way_out = f"To read a table, give the file itself, such as {tables[-1]}."
    else:
        way_out = (
            f"Put each class in a folder of its own, such as {os.path.join(folder, 'spam')}/, name the class with "
            "--spam or --ham, or add --lines for files such as spam.txt with one message a line."
        )
    return DataError(f"{folder} has no class folders. {way_out}")
