"""Which files under a folder hold mail."""

import os
import re
import stat
from collections.abc import Container, Iterator
from typing import NamedTuple

from nbspam.errors import UsageError
from nbspam.sources.item import DELETED, Skipped, cannot_read, unreadable
from nbspam.sources.roles import Role, role_of

# What desktops, editors and mail programs keep beside messages.
_CLUTTER_NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "info.plist", "table_of_contents"}
    | {"msgfilterrules.dat", "popstate.dat", "filterlog.html", "junklog.html", "readme", "readme.md", "readme.txt"}
)
_CLUTTER_STARTS = (".", "~$", "dovecot.index", "dovecot-uid", "dovecot-keywords")
_CLUTTER_ENDS = ("~", ".msf", ".mozmsgs", ".lock", ".cmeta", ".ibex.index", ".ibex.index.data", ".ev-summary")
_MAILDIR_CLUTTER = ("dovecot", "courier", "maildir", "subscriptions")

# These stay strings, which `re` compiles on first use, since most runs need none of them.
_MAILDIR_FLAGS = r"[:;!]2,([A-Za-z]*)$"
_MAILDIR_TIME = r"\d{9,11}(?=[._])"


class File(NamedTuple):
    path: str
    is_one_message: bool = False
    arrival: float | None = None
    is_named: bool = False
    """Whether the user named the file itself, not only a folder that it lies in."""
    folder: str = ""
    role: Role = Role.KEPT
    """The mail folder that it lies in, and that folder's role."""


def is_url(address: str) -> bool:
    return address.lower().startswith(("imap://", "imaps://"))


def file_mode(path: str) -> int:
    """Return the mode of a path that the user gave, or raise MissingError."""
    if is_url(path):
        # The URL is not repeated, since it may hold a password.
        raise UsageError("an IMAP account is read whole, as the argument of sort, train or eval.")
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


def inbox_of(path: str) -> str | None:
    """The inbox of a whole mailbox: a Maildir, or a folder of them with one named INBOX, as mbsync makes."""
    names = [name for name in sorted(os.listdir(path)) if role_of(name) is Role.INBOX and not name.startswith(".")]
    return next(filter(is_maildir, [path, *(os.path.join(path, name) for name in names)]), None)


def maildir_flags(name: str) -> str:
    return flags[1] if (flags := re.search(_MAILDIR_FLAGS, name)) else ""


def maildir_time(name: str) -> float | None:
    return float(time[0]) if (time := re.match(_MAILDIR_TIME, name)) else None


def is_clutter(name: str) -> bool:
    name = name.lower()
    return name in _CLUTTER_NAMES or name.startswith(_CLUTTER_STARTS) or name.endswith(_CLUTTER_ENDS)


def list_folder(path: str) -> list[os.DirEntry[str]]:
    """List by name, with MH's message numbers in numeric order."""
    with os.scandir(path) as entries:
        return sorted(entries, key=lambda entry: (len(entry.name) if entry.name.isdigit() else 0, entry.name))


class Walk:
    """One pass over a tree, which leaves out the real paths in `claimed`: they are read under labels of their own.

    In a mailbox only the files in `cur` and `new` are mail.
    """

    def __init__(self, top: str, claimed: Container[str] = (), *, is_mailbox: bool = False) -> None:
        self.top = top
        self.claimed = claimed
        self.is_mailbox = is_mailbox
        self.visited: set[str] = set()

    def files(self) -> Iterator[File | Skipped]:
        # With no label to say otherwise, ~/Maildir/.Junk is junk also when it is named by itself.
        name = os.path.basename(os.path.abspath(self.top)) if self.is_mailbox and is_maildir(self.top) else ""
        return self._folder(self.top, "" if role_of(name) is Role.KEPT else name, self.top)

    def _folder(self, path: str, name: str, mail_folder: str) -> Iterator[File | Skipped]:
        """`name` is that of the mail folder below the top, and `mail_folder` its path: both leave out `cur`."""
        real = os.path.realpath(path)
        if real in self.visited:
            return
        self.visited.add(real)
        try:
            entries = list_folder(path)
        except OSError as error:
            yield unreadable(path, error)
            return
        holds_deliveries = os.path.basename(real) in ("cur", "new") and is_maildir(os.path.dirname(real))
        template = File("", holds_deliveries, folder=mail_folder, role=role_of(name))
        in_maildir = is_maildir(path)
        inside = os.path.join(real, "")
        for entry in entries:
            target = os.path.realpath(entry.path) if entry.is_symlink() else inside + entry.name
            # A link to a folder above would bring in its other classes.
            if target in self.claimed or inside.startswith(target.rstrip(os.sep) + os.sep):
                continue
            try:
                if not entry.is_dir():
                    yield from filter(None, [self._file(entry, template, in_maildir)])
                elif in_maildir and entry.name in ("cur", "new"):
                    yield from self._folder(entry.path, name, mail_folder)
                elif may_hold_mail(entry, in_maildir):
                    yield from self._folder(entry.path, f"{name}/{entry.name}", entry.path)
            except OSError as error:
                yield unreadable(entry.path, error)

    def _file(self, entry: os.DirEntry[str], template: File, in_maildir: bool) -> File | Skipped | None:
        name = entry.name
        if is_clutter(name) or (in_maildir and name.startswith(_MAILDIR_CLUTTER)):
            return None
        if self.is_mailbox and not template.is_one_message:
            return None
        if not entry.is_file():
            entry.stat()  # A broken link raises, and is reported as unreadable.
            return Skipped(entry.path, "not a regular file")
        if template.is_one_message:
            return _delivery(entry, template)
        # MH deletes a message by renaming it.
        if name[0] in ",#" and name[1:].isdigit():
            return Skipped(entry.path, DELETED)
        return template._replace(path=entry.path)


def may_hold_mail(subfolder: os.DirEntry[str], in_maildir: bool) -> bool:
    if in_maildir and (subfolder.name == "tmp" or subfolder.name.startswith("courier")):
        return False
    # Maildir++ names its subfolders with a leading dot.
    return not is_clutter(subfolder.name) or (subfolder.name.startswith(".") and is_maildir(subfolder.path))


def _delivery(entry: os.DirEntry[str], template: File) -> File | Skipped:
    flags = maildir_flags(entry.name)
    if "T" in flags:
        return Skipped(entry.path, DELETED)
    role = Role.DRAFTS if "D" in flags and template.role is Role.ALL else template.role
    return File(entry.path, True, maildir_time(entry.name), False, template.folder, role)
