"""What sorting and training need of a mailbox, and the address and secret by which one is opened."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple, Protocol

from nbspam.errors import LoginError, TemporaryError, UsageError
from nbspam.items import Item, Skipped
from nbspam.sources.folders import Role

WATCHED = (Role.INBOX, Role.JUNK, Role.UNSURE)
"""The folders whose every change matters, and without which a mailbox cannot be sorted."""

_URL = r"(?i)(imaps?)://([^/]+)@(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(?:/(?:INBOX/?)?)?"
_PORTS = {"imap": 143, "imaps": 993}
_WAYS_TO_GIVE = "Give it with --password-command or in $NBSPAM_PASSWORD"

PROVIDERS = {
    "imap.qq.com": "qq.com vip.qq.com foxmail.com",
    **{f"imap.{name}": name for name in ("163.com", "126.com", "yeah.net", "sina.com", "sina.cn", "sohu.com")},
    **{f"imap.{name}": name for name in ("139.com", "189.cn", "aliyun.com", "aol.com", "fastmail.com", "yandex.com")},
    "imap.gmail.com": "gmail.com googlemail.com",
    "imap.mail.me.com": "icloud.com me.com mac.com",
    "imap.mail.yahoo.com": "yahoo.com",
    "outlook.office365.com": "outlook.com hotmail.com live.com msn.com",
}
"""Each IMAP server, and the domains of its addresses."""
OAUTH_ADVICE = "Microsoft takes only OAuth: add --oauth, with a command that prints a token."
_ADVICE = {
    r"qq|foxmail|163|126|yeah|sina|139": "Turn IMAP on in the web mail's settings, and give the authorisation code "
    "(授权码) that it shows, not the account's password.",
    r"gmail|googlemail|icloud|me|yahoo|aol|fastmail|yandex": "Give an app password, made in the account's security "
    "settings.",
    r"outlook|office365|hotmail|live": OAUTH_ADVICE,
}


class Folder(NamedTuple):
    name: str
    """As a person reads it."""
    role: Role
    location: str
    """As the file system or the server spells it."""
    is_declared: bool = False
    """Whether the user or the server gave the role, and not only the name."""


class Status(NamedTuple):
    generation: str
    """Changes when another folder takes this one's name, or the server numbers its messages anew."""
    version: str | None
    """Changes whenever the folder's mail does. None where that cannot be told."""


class Stat(NamedTuple):
    arrival: float
    size: int


class Flag(Enum):
    SEEN = auto()
    ANSWERED = auto()
    DRAFT = auto()
    JUNK = auto()
    """A keyword that a mail program sets, for its user or for its own filter."""


class Mailbox(Protocol):
    """A key names one message for as long as it stays in its folder. A message that has gone is left out of results."""

    def folders(self) -> list[Folder]: ...

    def status(self, folder: Folder) -> Status | None:
        """None for a folder that cannot be opened."""

    def keys(self, folder: Folder) -> set[str] | None:
        """Of the messages that are not flagged as deleted. None if, not being watched, it cannot be opened."""

    def flags(self, folder: Folder, keys: Collection[str]) -> dict[str, set[Flag]]: ...

    def stats(self, folder: Folder, keys: Collection[str]) -> dict[str, Stat]: ...

    def read(self, folder: Folder, keys: Collection[str]) -> Iterator[tuple[str, Item | Skipped]]: ...

    def move(self, folder: Folder, key: str, target: Folder) -> bool:
        """Whether the message was still there to move."""

    def finish_move(self, folder: Folder, key: str) -> None:
        """Remove the original that an interrupted move left behind, once its copy is known to have arrived."""

    def create(self, name: str) -> Folder:
        """Make a folder, which the caller gives its role."""

    def wait(self, seconds: float) -> None:
        """Return early if the inbox has changed since its status was taken."""

    def close(self) -> None: ...


class Account(NamedTuple):
    scheme: str
    user: str
    host: str
    port: int

    @classmethod
    def from_url(cls, url: str) -> "Account":
        from urllib.parse import unquote

        if ":" in url.partition("://")[2].rpartition("@")[0]:
            raise UsageError(f"a password in the URL would be seen by other users of this machine. {_WAYS_TO_GIVE}.")
        parts = re.fullmatch(_URL, url)
        if not parts or not unquote(parts[2]).isprintable() or not 0 < int(parts[4] or 1) < 2**16:
            raise UsageError("write the account as imaps://USER@HOST[:PORT], such as imaps://me@qq.com@imap.qq.com")
        scheme = parts[1].lower()
        return cls(scheme, unquote(parts[2]), parts[3].strip("[]").lower(), int(parts[4] or _PORTS[scheme]))

    @property
    def name(self) -> str:
        """The same by TLS and by STARTTLS."""
        return f"{self.user}@{self.host}" + ("" if self.port in _PORTS.values() else f":{self.port}")


def advice_for(host: str) -> str:
    """Which secret a server wants, and where to get it."""
    known = (advice for names, advice in _ADVICE.items() if re.search(rf"\b(?:{names})\.(?:com|net|cn)$", host))
    return next(known, "IMAP must be on. Many providers want an authorisation code (授权码) or an app password.")


class Credentials(NamedTuple):
    password_command: str | None = None
    oauth: bool = False
    stored: Callable[[], str] | None = None
    """Gets the secret from the system's store."""

    def is_typed(self) -> bool:
        return not self.password_command and not os.environ.get("NBSPAM_PASSWORD")

    def secret(self, account: Account) -> str:
        """The command runs at each login, since a token expires. A person is asked once."""
        ways = _WAYS_TO_GIVE
        if self.password_command:
            secret = _first_line_of(self.password_command)
        elif self.stored:
            secret, ways = self.stored(), "Run nbspam setup again"
        else:
            secret = os.environ.get("NBSPAM_PASSWORD", "").rstrip("\r\n") or _ask(account, self.oauth)
        if not secret:
            raise LoginError(f"the password of {account.name} is empty. {ways}.")
        if re.search(r"[\0-\x08\n-\x1f\ud800-\udfff]", secret):
            raise LoginError(f"the password of {account.name} holds a control character, or is not UTF-8.")
        return secret


@cache
def _ask(account: Account, is_token: bool) -> str:
    import getpass
    from gettext import gettext

    if not os.isatty(0):
        raise UsageError(f"{account.name} needs a password, and there is no terminal to ask on. {_WAYS_TO_GIVE}.")
    try:
        return getpass.getpass(gettext("Token of {}: " if is_token else "Password of {}: ").format(account.name))
    except EOFError:
        return ""


def _first_line_of(command: str) -> str:
    import subprocess

    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        # The shell's codes for a command that it cannot run. Any other may pass, as when a keyring is still locked.
        fault = UsageError if done.returncode in (126, 127) else TemporaryError
        raise fault(f"--password-command failed with exit code {done.returncode}.")
    return done.stdout.partition(b"\n")[0].removesuffix(b"\r").decode("utf-8-sig", "surrogateescape")
