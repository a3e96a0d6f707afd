"""`sort`, which prints its actions on standard output and notices on standard error."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from nbspam.bayes.settings import JUNK_BAR
from nbspam.cli import options
from nbspam.cli.output import complain, json_line, printable
from nbspam.items import Skipped
from nbspam.sort import Action, Busy, Event, Progressed, Retrying, SortOptions, TooLittleKnown, TrainedOnMailbox
from nbspam.sort.session import Session
from nbspam.sources.mailbox import Credentials
from nbspam.store.files import model_path

_QUIET_MESSAGES = 50
_REDRAW_SECONDS = 0.1


@click.command("sort")
@click.argument("mailbox", type=options.PATH)
@options.model
@options.base
@options.login
@click.option("--watch", is_flag=True, help="Keep running, and sort mail as it arrives.")
@click.option("--all", "everything", is_flag=True, help="Also sort the mail that was already in the inbox.")
@click.option("--dry-run", is_flag=True, help="Print what would be done, and change nothing.")
@click.option("--junk", metavar="FOLDER", help="The junk folder. Default: found by its attribute or name, or created.")
@click.option("--unsure", metavar="FOLDER", help="Move mail that is probably spam, but not surely, to this folder.")
@click.option("--rescue", is_flag=True, help="Bring back mail that the provider junked, where it is surely good.")
@options.min_confidence(JUNK_BAR, f"Move mail whose probability of spam is at least P. Default: {JUNK_BAR}.")
@options.as_json
def sort_command(
    mailbox: str,
    model: str | None,
    base: str | None,
    password_command: str | None,
    oauth: bool,
    watch: bool,
    everything: bool,
    dry_run: bool,
    junk: str | None,
    unsure: str | None,
    rescue: bool,
    min_confidence: float,
    as_json: bool,
) -> None:
    """Move new spam from the inbox to the junk folder, and learn from the moves that you make.

    MAILBOX is a Maildir or an IMAP URL. The first run learns from the mail that is there. Prints the action, the
    label, the log-odds, the folder, the sender and the subject, separated by tabs.

    \b
    Examples:
      nbspam sort ~/Maildir
      nbspam sort imaps://me@qq.com@imap.qq.com --password-command 'pass show qq' --watch
    """
    chosen = SortOptions(min_confidence, junk, everything, dry_run, unsure, rescue)
    reporter, credentials = Reporter(as_json, dry_run), Credentials(password_command, oauth)
    paths = model_path(model), base and model_path(base)
    session = Session(mailbox, credentials, *paths, chosen, reporter.report, _uninterrupted)
    if watch:
        _watch_until_stopped(session)
    else:
        session.sort()


class _Stopped(BaseException):
    """SIGTERM has come."""


def _watch_until_stopped(session: Session) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Stopped

    before = signal.signal(signal.SIGTERM, stop)
    try:
        session.watch()
    except _Stopped:
        pass
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Reporter:
    def __init__(self, as_json: bool, is_dry: bool) -> None:
        self._as_json, self._is_dry = as_json, is_dry
        self._drawn_at: float | None = None

    def report(self, event: Event) -> None:
        if isinstance(event, Progressed):
            self._draw(*event)
        elif not isinstance(event, Action | TrainedOnMailbox):
            complain(_notice(event))
        elif self._as_json:
            kind = {"action": "trained"} if isinstance(event, TrainedOnMailbox) else {}
            print(json_line(kind | event._asdict() | {"dry_run": self._is_dry}), flush=True)
        else:
            name, *cells = _cells(event)
            print("\t".join([f"would be {name}" if self._is_dry else name, *map(printable, cells)]), flush=True)

    def _draw(self, doing: str, done: int, total: int) -> None:
        """One line that rewrites itself on a terminal, and is gone when the work is done."""
        if total < _QUIET_MESSAGES or not os.isatty(2):
            return
        if done >= total:
            os.write(2, b"\r\x1b[K")
        elif self._drawn_at is None or time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            os.write(2, f"\x1b[K{doing} {done:,} of {total:,} messages\r".encode())


def _cells(event: Action | TrainedOnMailbox) -> list[str]:
    if isinstance(event, TrainedOnMailbox):
        return ["trained", ", ".join(f"{name} {size:,}" for name, size in event.messages.items())]
    log_odds = "-" if event.log_odds is None else f"{event.log_odds:.4f}"
    return [event.action, event.label, log_odds, event.folder, event.sender, event.subject]


def _notice(event: TooLittleKnown | Busy | Retrying | Skipped) -> str:
    if isinstance(event, TooLittleKnown):
        lacking = "spam" if event.spam < event.needed else "good mail"
        return (
            f"too little {lacking} to be safe: {event.spam:,} spam and {event.ham:,} good messages are known, and "
            f"nothing is moved until there are {event.needed} of each. Move spam to the junk folder, and nbspam "
            "learns. If this model was made from other mail, replace it: nbspam train MAILBOX"
        )
    if isinstance(event, Busy):
        return f"another nbspam is sorting {event.mailbox}, so this one has nothing to do."
    if isinstance(event, Retrying):
        return f"{str(event.error).rstrip('.')}. Trying again in {event.seconds} s."
    return f"{event.error} It stays where it is."
