"""From what the user typed to a mailbox, and to one of its folders."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from nbspam.errors import UnavailableError, UsageError
from nbspam.sources.folders import Role, is_url, role_of
from nbspam.sources.mailbox import Account, Credentials, Folder, Mailbox
from nbspam.sources.maildir import Maildir
from nbspam.system import WINDOWS

DEFAULT_JUNK = "Junk"
_NAMEABLE = (Role.JUNK, Role.DOUBTFUL, Role.KEPT)


def mailbox_name(address: str) -> str:
    """One name for a mailbox, however its address is spelled."""
    return Account.from_url(address).name if is_url(address) else os.path.realpath(address)


@contextmanager
def open_mailbox(address: str, credentials: Credentials) -> Iterator[Mailbox]:
    mailbox: Mailbox
    if is_url(address):
        from nbspam.sources.imap import Imap

        mailbox = Imap(Account.from_url(address), credentials)
    elif WINDOWS:
        raise UnavailableError(f"on Windows only an IMAP account can be sorted, and {address} is no imaps:// URL.")
    else:
        mailbox = Maildir(address)
    with closing(mailbox):
        yield mailbox


def with_junk(folders: list[Folder], name: str | None) -> list[Folder]:
    """The folders, of which the one that the user names is junk."""
    named = find_folder(folders, name) if name else None
    role = named.role if named else role_of(name or "")
    if role not in _NAMEABLE:
        raise UsageError(f"{name} cannot be the junk folder, since it is the {role.value} folder.")
    return [folder._replace(role=Role.JUNK) if folder is named else folder for folder in folders]


def with_roles(folders: list[Folder], junk: str | None, unsure: str | None, others: Mapping[str, Role]) -> list[Folder]:
    """The folders, with the roles that the user names. That for unsure mail may have a name like "Maybe spam"."""
    roles = {find_folder(folders, name): role for name, role in others.items()}
    folders = with_junk([f if f.role is Role.INBOX else f._replace(role=roles.get(f, f.role)) for f in folders], junk)
    named = find_folder(folders, unsure) or Folder(unsure, role_of(unsure), unsure) if unsure else None
    if named and (named.role not in _NAMEABLE or named.is_declared or find_folder([named], junk or DEFAULT_JUNK)):
        raise UsageError(f"{unsure} cannot be for unsure mail, since it has another use. Give a name such as Unsure.")
    return [folder._replace(role=Role.UNSURE) if folder is named else folder for folder in folders]


def find_folder(folders: list[Folder], name: str) -> Folder | None:
    def plain(spelling: str) -> str:
        return spelling.casefold().replace("/", ".").strip(".").removeprefix("inbox.")

    exact = (folder for folder in folders if name in (folder.name, folder.location))
    alike = (folder for folder in folders if plain(folder.name) == plain(name))
    return next(exact, None) or next(alike, None)
