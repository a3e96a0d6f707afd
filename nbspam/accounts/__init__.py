"""The accounts that `setup` has made: one TOML file that a person can edit, and their secrets in the system's store."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keyring
import tomlkit
from platformdirs import user_config_dir

from nbspam import charsets
from nbspam.bayes.settings import JUNK_BAR
from nbspam.errors import TemporaryError, UsageError, listed
from nbspam.sort import Report, SortOptions
from nbspam.sort.session import Session
from nbspam.sources.folders import Role, is_url
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import mailbox_name
from nbspam.store.files import model_path, replacing

ROLES = {"good": Role.KEPT, "junk": Role.JUNK, "sent": Role.SENT, "ignored": Role.DOUBTFUL}
"""What a person may say that a folder is."""
NO_ACCOUNT = "no account is set up. Run nbspam setup."
_KINDS = {str: "text in quotes", bool: "true or false", float: "a number such as 0.99", dict: "a table"}


class Entry(NamedTuple):
    """One [[account]] of the file. Its keys are named as the options of `sort` are."""

    mailbox: str = ""
    model: str = ""
    password_command: str = ""
    oauth: bool = False
    junk: str = ""
    unsure: str = ""
    rescue: bool = False
    min_confidence: float = JUNK_BAR
    folders: Mapping[str, str] = {}

    @property
    def name(self) -> str:
        return mailbox_name(self.mailbox)

    def session(self, report: Report, secret: str = "") -> Session:
        login = Credentials(self.password_command, self.oauth, lambda: secret or ask_keyring("get_password", self.name))
        roles = {name: ROLES[role] for name, role in self.folders.items()}
        options = SortOptions(self.min_confidence, self.junk, unsure=self.unsure, rescue=self.rescue, roles=roles)
        return Session(self.mailbox, login, self.model, None, options, report)


def accounts_path() -> str:
    return os.path.join(user_config_dir("nbspam", appauthor=False), "accounts.toml")


def read_accounts() -> list[Entry]:
    text = _text()
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{accounts_path()} is not TOML: {error}.") from None
    tables = document.pop("account", [])
    if document or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise _mistake(text, 0, next(iter(document), "account"), "each account must start with [[account]].")
    entries: list[Entry] = []
    for number, table in enumerate(tables, 1):
        for key, value in ({"mailbox": ""} | table).items():
            try:
                _check(key, value, entries)
            except UsageError as error:
                raise _mistake(text, number, key, str(error)) from None
        entry = Entry(**table)
        entries.append(entry._replace(mailbox=os.path.expanduser(entry.mailbox), model=model_path(entry.model or None)))
    return entries


def _check(key: str, value: Any, earlier: list[Entry]) -> None:
    if key not in Entry._fields:
        raise UsageError(f'there is no key "{key}". The keys are {listed(Entry._fields)}.')
    if type(value) is not (kind := type(Entry._field_defaults[key])) or (kind is float and not 0 <= value <= 1):
        raise UsageError(f"{key} takes {_KINDS[kind]}.")
    if key == "folders" and not all(role in list(ROLES) for role in value.values()):
        raise UsageError(f"a folder is one of {listed(ROLES)}.")
    # The service does not run in the folder in which the file was edited.
    if key in ("mailbox", "model") and not is_url(value) and not os.path.isabs(os.path.expanduser(value)):
        raise UsageError(f"{key} needs a full path or, for IMAP, a URL such as imaps://me@qq.com@imap.qq.com")
    if key == "mailbox" and mailbox_name(os.path.expanduser(value)) in [entry.name for entry in earlier]:
        raise UsageError("this mailbox is listed twice.")


def _mistake(text: str, account: int, key: str, cause: str) -> UsageError:
    """tomllib keeps no positions, so the key is looked for from the heading of its account, which counts from 1."""
    starts = [0, *(found.start() for found in re.finditer(r"(?m)^[ \t]*\[\[", text)), len(text)]
    start, end = starts[account : account + 2] if 0 < account < len(starts) - 1 else (0, len(text))
    found = re.compile(rf"(?m)^[^#=\n]*\b{re.escape(key)}\b").search(text, start, end)
    line = text.count("\n", 0, found.start() if found else start) + 1
    return UsageError(f"{accounts_path()}, line {line}: {cause}")


def _text() -> str:
    return charsets.decode(path.read_bytes()) if (path := Path(accounts_path())).exists() else ""


def write_account(name: str, entry: Entry | None, secret: str = "") -> None:
    """Add, change or, with None, remove an account and its secret. The rest of the file stays as it was written."""
    with replacing(accounts_path()) as draft:
        old, document = {entry.name: entry for entry in read_accounts()}, tomlkit.parse(_text())
        tables, index = document.setdefault("account", tomlkit.aot()), [*old, name].index(name)
        if name not in old:
            tables.append(tomlkit.table())
        if entry:
            before = old.get(name, Entry())._asdict()
            tables[index].update({key: value for key, value in entry._asdict().items() if value != before[key]})
        elif len(tables) > 1:
            del tables[index]
        else:
            del document["account"]
        if secret:
            ask_keyring("set_password", name, secret)
        elif has_keyring() and ask_keyring("get_password", name):
            ask_keyring("delete_password", name)
        draft.write((tomlkit.dumps(document) or "\n").encode())


def has_keyring() -> bool:
    """The stores that keyring ranks below 1 keep secrets in a file, or nowhere."""
    chosen = keyring.get_keyring()
    return any(store.priority >= 1 for store in getattr(chosen, "backends", [chosen]))


def ask_keyring(function: str, *arguments: str) -> str:
    """Each store has errors of its own. One that is locked, or not yet started, may open later."""
    try:
        return getattr(keyring, function)("nbspam", *arguments) or ""
    except Exception as error:
        raise TemporaryError(f"cannot use the system's store of passwords: {error!s:.200}") from None
