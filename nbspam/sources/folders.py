"""Which files under a folder hold mail."""

import os
import re
import stat
from collections.abc import Container, Iterator
from typing import NamedTuple

from nbspam.sources.item import DELETED, Skipped, cannot_read, unreadable

# What desktops, editors and mail programs keep beside messages.
_CLUTTER_NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "info.plist", "table_of_contents"}
    | {"msgfilterrules.dat", "popstate.dat", "filterlog.html", "junklog.html", "readme", "readme.md", "readme.txt"}
)
_CLUTTER_STARTS = (".", "~$", "dovecot.index", "dovecot-uid", "dovecot-keywords")
_CLUTTER_ENDS = ("~", ".msf", ".mozmsgs", ".lock", ".cmeta", ".ibex.index", ".ibex.index.data", ".ev-summary")
_MAILDIR_CLUTTER = ("dovecot", "courier", "maildir", "subscriptions")

# These stay strings, which `re` compiles on first use, since most runs need none of them.
# IMAP servers write 垃圾 and 已删除 in modified UTF-7.
_UNWANTED = r"(?i)(?:^|\.)(?:(?:junk|spam|trash|deleted|bulk|quarantine)(?![a-z])|垃圾|已删除|已刪除|&V4NXP|&XfJS[IK])"
_MAILDIR_DELETED = r"[:;!]2,[A-Z]*T[A-Za-z]*$"
_MAILDIR_TIME = r"\d{9,11}(?=[._])"


class File(NamedTuple):
    path: str
    is_one_message: bool = False
    arrival: float | None = None
    is_named: bool = False
    """Whether the user named the file itself, not only a folder that it lies in."""


def file_mode(path: str) -> int:
    """Return the mode of a path that the user gave, or raise MissingError."""
    try:
        return os.stat(path).st_mode
    except OSError as error:
        raise cannot_read(path, error) from error


def is_folder(path: str) -> bool:
    return stat.S_ISDIR(file_mode(path))


def is_maildir(path: str) -> bool:
    # Copies made by git or zip lose whichever of the three folders are empty.
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def is_clutter(name: str) -> bool:
    name = name.lower()
    return name in _CLUTTER_NAMES or name.startswith(_CLUTTER_STARTS) or name.endswith(_CLUTTER_ENDS)


def list_folder(path: str) -> list[os.DirEntry[str]]:
    """List by name, with MH's message numbers in numeric order."""
    with os.scandir(path) as entries:
        return sorted(entries, key=lambda entry: (len(entry.name) if entry.name.isdigit() else 0, entry.name))


class Walk:
    """One pass over a tree, which leaves out the real paths in `claimed`: they are read under labels of their own."""

    def __init__(self, label: str, claimed: Container[str] = ()) -> None:
        self.is_ham = label.lower() == "ham"
        self.claimed = claimed
        self.visited: set[str] = set()

    def files(self, folder: str) -> Iterator[File | Skipped]:
        real = os.path.realpath(folder)
        if real in self.visited:
            return
        self.visited.add(real)
        try:
            entries = list_folder(folder)
        except OSError as error:
            yield unreadable(folder, error)
            return
        parent, name = os.path.split(real)
        holds_deliveries = name in ("cur", "new") and is_maildir(parent)
        in_maildir = is_maildir(folder)
        inside = os.path.join(real, "")
        for entry in entries:
            target = os.path.realpath(entry.path) if entry.is_symlink() else inside + entry.name
            # A link to a folder above would bring in its other classes.
            if target in self.claimed or inside.startswith(target.rstrip(os.sep) + os.sep):
                continue
            try:
                if entry.is_dir():
                    yield from self._subfolder(entry, in_maildir)
                elif found := self._file(entry, holds_deliveries, in_maildir):
                    yield found
            except OSError as error:
                yield unreadable(entry.path, error)

    def _subfolder(self, entry: os.DirEntry[str], in_maildir: bool) -> Iterator[File | Skipped]:
        if in_maildir and (entry.name == "tmp" or entry.name.startswith("courier")):
            return
        # Maildir++ names its subfolders with a leading dot.
        if is_clutter(entry.name) and not (entry.name.startswith(".") and is_maildir(entry.path)):
            return
        if self._is_unwanted(entry.name):
            yield Skipped(entry.path, "junk or trash folder")
        else:
            yield from self.files(entry.path)

    def _file(self, entry: os.DirEntry[str], is_delivery: bool, in_maildir: bool) -> File | Skipped | None:
        name = entry.name
        if is_clutter(name) or (in_maildir and name.startswith(_MAILDIR_CLUTTER)):
            return None
        if not entry.is_file():
            entry.stat()  # A broken link raises, and is reported as unreadable.
            return Skipped(entry.path, "not a regular file")
        if is_delivery:
            return _delivery(entry)
        # MH deletes a message by renaming it.
        if name[0] in ",#" and name[1:].isdigit():
            return Skipped(entry.path, DELETED)
        if self.is_ham and ("." not in name or ".mbox" in name) and self._is_unwanted(name):
            return Skipped(entry.path, "junk or trash folder")
        return File(entry.path)

    def _is_unwanted(self, name: str) -> bool:
        return self.is_ham and re.search(_UNWANTED, name) is not None


def _delivery(entry: os.DirEntry[str]) -> File | Skipped:
    if re.search(_MAILDIR_DELETED, entry.name):
        return Skipped(entry.path, DELETED)
    time = re.match(_MAILDIR_TIME, entry.name)
    return File(entry.path, True, float(time[0]) if time else None)
