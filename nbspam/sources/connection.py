"""Connect to an IMAP server safely, and log in."""

import ipaddress
import logging
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from nbspam import __version__
from nbspam.errors import LoginError, TemporaryError, UnavailableError
from nbspam.sources.mailbox import Account, Credentials, advice_for

_TIMEOUT_SECONDS = 60
# A refusal that will pass: the response codes of RFC 5530, and the words of Gmail and of Microsoft 365.
TRY_LATER = r"(?i)\[(?:UNAVAILABLE|INUSE|LIMIT|THROTTLED)\]|too many \w* ?connections|request is throttled"


class Client(IMAPClient):  # type: ignore[misc]
    def _poll_socket(self, sock: Any, timeout: float | None = None) -> Any:
        # News that came in one packet with the answer to IDLE is already buffered, where polling cannot see it.
        return timeout == 0 or super()._poll_socket(sock, timeout)


def connect(account: Account, credentials: Credentials) -> Client:
    # It would print a warning for each answer that is not ASCII.
    logging.getLogger("imapclient").setLevel(logging.ERROR)
    secret = credentials.secret(account)
    with explained(account):
        context = ssl.create_default_context()
        if os.environ.get("SSL_CERT_FILE"):
            # From 3.13 Python refuses an authority that lacks some extensions, as a private one often does.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        client = Client(
            account.host, account.port, ssl=account.scheme == "imaps", ssl_context=context, timeout=_TIMEOUT_SECONDS
        )
        try:
            if account.scheme == "imap":
                _start_tls(client, account, context)
            _log_in(client, account, secret, credentials.oauth)
            _introduce(client)
        except BaseException:
            hang_up(client)
            raise
    # Names go back to the server exactly as it spelled them, and times keep their zone.
    client.folder_encode = client.normalise_times = False
    return client


def hang_up(client: Client) -> None:
    with suppress(OSError, IMAPClientError):
        client.shutdown()


@contextmanager
def explained(account: Account) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        advice = (
            "It must name this host, and come from an authority in $SSL_CERT_FILE."
            if os.environ.get("SSL_CERT_FILE")
            else "If a private authority signed it, name that authority's certificate in $SSL_CERT_FILE."
        )
        cause = error.verify_message.rstrip(".")
        raise UnavailableError(f"the certificate of {account.host} is not trusted: {cause}. {advice}") from None
    except (OSError, IMAPClientAbortError, UnicodeError) as error:
        raise TemporaryError(f"the connection to {account.host}:{account.port} failed: {error!s:.300}") from None
    except IMAPClientError as error:
        raise TemporaryError(f"{account.host} answered: {error!s:.300}") from None


def _start_tls(client: Client, account: Account, context: ssl.SSLContext) -> None:
    if client.has_capability("STARTTLS"):
        client.starttls(context)
    elif not is_loopback(account.host):
        raise UnavailableError(f"{account.host} offers no STARTTLS, so the password was not sent. Use imaps://.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _log_in(client: Client, account: Account, secret: str, oauth: bool) -> None:
    try:
        if oauth:
            client.oauth2_login(account.user, secret)
        # LOGIN is what every provider takes, but it carries only ASCII, and the user's name goes unquoted.
        elif secret.isascii() and re.fullmatch(r"[\w.@+=/'-]+", account.user, re.ASCII):
            client.login(account.user, secret)
        else:
            client.plain_login(account.user, secret)
    except IMAPClientError as error:
        answer = _without(secret, error.__context__ or error)
        if isinstance(error.__context__, IMAPClientAbortError) or re.search(rf"{TRY_LATER}|\[SERVERBUG\]", str(error)):
            raise TemporaryError(f"{account.host} cannot log in now: {answer}") from None
        advice = "Check that the token is fresh and allows IMAP." if oauth else advice_for(account.host)
        raise LoginError(f'{account.host} refused {account.user}: "{answer}". {advice}') from None


def _without(secret: str, error: BaseException) -> str:
    """The server's answer, unless it repeats some of the secret in any spelling."""
    first = error.args[0] if error.args else ""
    answer = first.decode(errors="replace") if isinstance(first, bytes) else str(first)
    pieces = re.findall(r"\w{4,}", secret) or [secret]
    is_safe = not any(piece in answer for piece in pieces) and not re.search(r"[A-Za-z0-9+]{24}", answer)
    return answer[:300].rstrip(".") if is_safe else "(an answer that may repeat the password)"


def _introduce(client: Client) -> None:
    """163 and 126 open no folder for a client that has not said what it is."""
    if client.has_capability("ID"):
        with unless_refused():
            client.id_({"name": "nbspam", "version": __version__})


@contextmanager
def unless_refused() -> Iterator[None]:
    """Go on if the server says no, but not if the connection is lost."""
    try:
        yield
    except IMAPClientAbortError:
        raise
    except IMAPClientError:
        pass
