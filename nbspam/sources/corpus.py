"""Labelled messages: class folders, mailboxes, TREC indexes, tables, and paths named with --spam and --ham."""

import glob
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from nbspam import charsets
from nbspam.errors import DataError, MissingError, UsageError
from nbspam.items import (
    NO_LABEL,
    Item,
    Skipped,
    cannot_read,
    file_blocks,
    plain_name,
    read_message,
    without_compression,
)
from nbspam.labels import class_key, spam_name
from nbspam.sources import folders
from nbspam.sources.files import MBOX_SUFFIXES, TABLE_SUFFIXES, Labelling, head_of, read_path, skipped_folder
from nbspam.sources.folders import GOOD, Role, is_folder, is_maildir, is_url, role_of
from nbspam.sources.mailbox import Credentials, Flag, Folder, Mailbox, Stat
from nbspam.sources.maildir import Maildir
from nbspam.sources.opening import find_folder, mailbox_name, open_mailbox, with_junk
from nbspam.sources.streams import is_mbox
from nbspam.tables.cells import load_table
from nbspam.tables.texts import read_table

_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
_PROGRAMS_ROLES = {Role.INBOX, Role.SENT, Role.DRAFTS, Role.TRASH}
# A line of a TREC index, and how many of them tell it from a table.
_ENTRY = re.compile(r"(\w+)[ \t]+(\S.*)")
_SAMPLE_LINES = 20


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
    junk_folders, whole = junk_folders or {}, Labelling("ham", is_good=True, junk_label=spam_label or "spam")
    parts: list[Iterable[Item | Skipped]] = [
        _read_account(url, credentials or Credentials(), whole, junk_folders) for url in filter(is_url, corpora)
    ]
    classes: dict[str, tuple[str, str]] = {}
    mailboxes = []
    for path in corpus_paths.values():
        if os.path.isfile(os.path.join(path, "prefs.js")):
            # A Thunderbird profile has its accounts in Mail and ImapMail.
            mailboxes += sorted(glob.glob(os.path.join(glob.escape(path), "*Mail", "*", "")))
        elif _is_mailbox(path, lines):
            mailboxes.append(path)
            classes |= {junk: (spam_label or "spam", junk) for junk in _named_junk(path, junk_folders)}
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
    spam = spam_name(list({class_key(label) for label, _ in roots.values()}), spam_label)
    parts += [read_path(path, whole, False, claimed) for path in mailboxes]
    parts += [read_path(path, Labelling.of(label, spam), lines, claimed, text_column) for label, path in roots.values()]
    return chain.from_iterable(parts)


def _is_mailbox(path: str, lines: bool) -> bool:
    """Whether the roles of its folders, and not their names, label the mail under a path."""
    if not is_folder(path):
        return os.path.isfile(path) and is_mbox(head := head_of(path)) and folders.is_takeout(head)
    try:
        stems = {name: os.path.splitext(without_compression(name))[0] for name in os.listdir(path)}
    except OSError as error:
        raise cannot_read(path, error) from error
    if is_maildir(path) or "ham" in stems.values():
        return is_maildir(path)
    roles = {name: role_of(stem) for name, stem in stems.items() if not (lines or name.startswith("."))}
    # A class may be called inbox or trash. A mail program makes several such folders, or an inbox in its own format.
    has_own_inbox = any(
        role is Role.INBOX and (name.endswith((".msf", *MBOX_SUFFIXES)) or is_mbox(head_of(os.path.join(path, name))))
        for name, role in roles.items()
    )
    return has_own_inbox or folders.inbox_of(path) is not None or len(_PROGRAMS_ROLES.intersection(roles.values())) > 1


def _named_roots(labelled: Sequence[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    roots: dict[str, tuple[str, str]] = {}
    for label, path in labelled:
        other, _ = roots.setdefault(os.path.realpath(path), (label.strip(), path))
        if other != label.strip():
            raise UsageError(f"{path} is given as both {other} and {label}. Give it one label.")
    return roots


def _index_of(folder: str) -> str | None:
    """The index of a TREC corpus folder. Where there are several, `full` has every label."""
    paths = filter(os.path.isfile, (os.path.join(folder, name) for name in ("full/index", "index")))
    return next((path for path in paths if _is_index(charsets.decode(head_of(path)), path)), None)


def _read_listing(path: str, label_column: str | None, text_column: str | None) -> Iterable[Item | Skipped]:
    """Read a corpus that is one file: a TREC index or a table."""
    is_mail = plain_name(path).endswith((*MBOX_SUFFIXES, ".eml")) or (os.path.isfile(path) and is_mbox(head_of(path)))
    if is_mail:
        raise DataError(f"{path} is mail with no labels. Name its class with --spam or --ham.")
    text = load_table(path)
    if not (label_column or text_column) and _is_index(text, path):
        return _read_index(text, path)
    return read_table(text, path, label_column, text_column)


def _classes(folder: str, lines: bool, claimed: Container[str]) -> tuple[list[tuple[str, str]], list[Skipped]]:
    """Return the (label, path) of each class in a corpus folder, and the loose files beside them."""
    entries = [entry for entry in folders.list_folder(folder) if not folders.is_clutter(entry.name)]
    paths = [entry.path for entry in entries if not entry.name.lower().startswith("readme")]
    labels = {path: _class_of(path, lines) for path in paths if os.path.realpath(path) not in claimed}
    found = [(label, path) for path, label in labels.items() if label]
    loose = [path for path, label in labels.items() if not label]
    if not found and (loose or not paths):
        raise _no_classes(folder, loose)
    if len(found) > 1 and all(label.lower() in _SPLITS for label, _ in found):
        names = " and ".join(label for label, _ in found)
        raise DataError(f"{folder} is split into {names}, which are not classes. Give one, such as {found[-1][1]}.")
    return found, [Skipped(path, "outside the class folders") for path in loose]


def _class_of(path: str, lines: bool) -> str:
    """Name the class that an entry of a corpus folder holds, or return "" for a loose file."""
    name = without_compression(os.path.basename(path))
    stem, suffix = os.path.splitext(name)
    suffix = suffix.lower()
    # Thunderbird keeps the subfolders of Inbox in Inbox.sbd, and Apple Mail exports a folder named Inbox.mbox.
    if os.path.isdir(path):
        return (stem if suffix in (".sbd", *MBOX_SUFFIXES) else name).strip()
    if not os.path.isfile(path):
        return ""
    if suffix in MBOX_SUFFIXES or (lines and suffix in ("", ".txt")):
        return stem.strip()
    may_be_mbox = suffix in ("", ".txt") or os.path.exists(path + ".msf")
    if may_be_mbox and is_mbox(head_of(path)):
        return (stem if suffix == ".txt" else name).strip()
    return ""


def _no_classes(folder: str, loose: list[str]) -> DataError:
    if tables := [path for path in loose if plain_name(path).endswith(TABLE_SUFFIXES)]:
        way_out = f"To read a table, give the file itself, such as {tables[-1]}."
    else:
        way_out = (
            f"Put each class in a folder of its own, such as {os.path.join(folder, 'spam')}/, name the class with "
            "--spam or --ham, or add --lines for files such as spam.txt with one message a line."
        )
    return DataError(f"{folder} has no class folders. {way_out}")


def _is_index(text: str, path: str) -> bool:
    """Tell an index from a table, whose second column names no files."""
    lines = filter(None, map(str.strip, text[:4096].splitlines()[:_SAMPLE_LINES]))
    targets = [entry[2] if (entry := _ENTRY.fullmatch(line)) else "" for line in lines]
    present = [target for target in targets if target and os.path.isfile(_locate(target, path))]
    leads_up = bool(targets) and all(target.startswith("../") for target in targets)
    if leads_up and not present:
        raise MissingError(f"{path} lists messages that are not there, such as {_locate(targets[0], path)}.")
    return leads_up or 2 * len(present) > len(targets)


def _read_index(text: str, path: str) -> Iterator[Item | Skipped]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if entry := _ENTRY.fullmatch(line):
            item = read_message(file_blocks(file := _locate(entry[2], path)), file)
            yield item._replace(label=entry[1], arrival=float(number)) if isinstance(item, Item) else item
        elif line:
            yield Skipped(f"{path}:{number}", NO_LABEL)


def _locate(target: str, index: str) -> str:
    folder = os.path.dirname(index)
    # Through a link, ".." is the parent of the folder that the link points to.
    if os.path.islink(folder):
        folder = os.path.realpath(folder)
    return os.path.normpath(os.path.join(folder, target.replace("\\", "/").replace("\0", "")))


def _read_account(
    url: str, credentials: Credentials, labelling: Labelling, junk_folders: Mapping[str, str]
) -> Iterator[Item | Skipped]:
    with open_mailbox(url, credentials) as mailbox:
        junk = junk_folders.get(mailbox_name(url))
        listing = sorted(with_junk(mailbox.folders(), junk), key=lambda folder: folder.role is Role.ALL)
        has_views = listing[-1].role is Role.ALL
        elsewhere: set[Stat] = set()
        for folder in listing:
            if mailbox.status(folder) is None or (keys := mailbox.keys(folder)) is None:
                yield Skipped(folder.name, "unreadable", MissingError(f"the server cannot open {folder.name}."))
                continue
            stats = mailbox.stats(folder, keys) if has_views else {}
            flags = mailbox.flags(folder, keys) if folder.role in GOOD else {}
            if folder.role is Role.ALL:
                # Of All Mail only the archived mail is new. The rest may be junk, trash or drafts.
                keys = {k for k, stat in stats.items() if stat not in elsewhere and Flag.DRAFT not in flags.get(k, ())}
            elsewhere.update(stats.values())
            marked = {key for key in keys if Flag.JUNK in flags.get(key, ())}
            yield from _labelled(mailbox, folder, keys - marked, labelling.label_for(folder.role))
            yield from _labelled(mailbox, folder, marked, None)


def _named_junk(path: str, junk_folders: Mapping[str, str]) -> list[str]:
    """The path of a Maildir's junk folder, if `sort` was given its name."""
    name = junk_folders.get(mailbox_name(path))
    folder = find_folder(Maildir(path).folders(), name) if name else None
    return [os.path.realpath(folder.location)] if folder else []


def _labelled(mailbox: Mailbox, folder: Folder, keys: set[str], label: str | None) -> Iterator[Item | Skipped]:
    if label is not None:
        for _, item in mailbox.read(folder, keys):
            yield item._replace(label=label, is_sent=folder.role is Role.SENT) if isinstance(item, Item) else item
    elif keys:
        yield skipped_folder(folder.name, folder.role, len(keys))
