"""An IMAP account's URL, and where its secret comes from. No error here repeats what may be a secret."""

import os
import re
from typing import NamedTuple

from nbspam.errors import LoginError, TemporaryError, UsageError

_URL = r"(?i)(imaps?)://([^/]+)@(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(?:/(?:INBOX/?)?)?"
_PORTS = {"imap": 143, "imaps": 993}
_WAYS_TO_GIVE = "Give it with --password-command or in $NBSPAM_PASSWORD"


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


class Credentials:
    def __init__(self, password_command: str | None = None, oauth: bool = False) -> None:
        self.password_command = password_command
        self.oauth = oauth
        self._typed = ""

    def secret(self, account: Account) -> str:
        """The command runs at each login, since a token expires. A person is asked once."""
        if self.password_command:
            secret = _first_line_of(self.password_command)
        else:
            secret = os.environ.get("NBSPAM_PASSWORD", "").rstrip("\r\n") or self._typed or self._ask(account)
        if not secret:
            raise LoginError(f"the password of {account.name} is empty. {_WAYS_TO_GIVE}.")
        if re.search(r"[\0-\x08\n-\x1f\ud800-\udfff]", secret):
            raise LoginError(f"the password of {account.name} holds a control character, or is not UTF-8.")
        return secret

    def _ask(self, account: Account) -> str:
        import getpass

        if not os.isatty(0):
            raise UsageError(f"{account.name} needs a password, and there is no terminal to ask on. {_WAYS_TO_GIVE}.")
        try:
            self._typed = getpass.getpass(f"{'Token' if self.oauth else 'Password'} of {account.name}: ")
        except EOFError:
            return ""
        return self._typed


def _first_line_of(command: str) -> str:
    import subprocess

    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        # The shell's codes for a command that it cannot run. Any other may pass, as when a keyring is still locked.
        fault = UsageError if done.returncode in (126, 127) else TemporaryError
        raise fault(f"--password-command failed with exit code {done.returncode}.")
    return done.stdout.partition(b"\n")[0].removesuffix(b"\r").decode("utf-8-sig", "surrogateescape")
