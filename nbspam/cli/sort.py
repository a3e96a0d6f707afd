"""`sort`, which prints its actions on standard output and notices on standard error."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import click

from nbspam.bayes.settings import JUNK_BAR
from nbspam.cli import options
from nbspam.cli.output import complain, draw, iso_time, json_line, printable, tr
from nbspam.errors import NbspamError, UsageError, describe
from nbspam.sort import Action, Event, Progressed, SortOptions, TrainedOnMailbox
from nbspam.sort.session import Session
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import mailbox_name
from nbspam.store.files import model_path
from nbspam.system import WINDOWS

_BAR_WIDTH = 30


@click.command("sort")
@click.argument("mailbox", required=False, type=options.PATH)
@options.model
@options.base
@options.login
@click.option("--watch", is_flag=True, help="Keep running, and sort mail as it arrives.")
@click.option("--all", is_flag=True, help="Also sort the mail that was already in the inbox.")
@click.option("--dry-run", is_flag=True, help="Print what would be done, and change nothing.")
@click.option("--junk", metavar="FOLDER", help="The junk folder. Default: found by its attribute or name, or created.")
@click.option("--unsure", metavar="FOLDER", help="Move mail that is probably spam, but not surely, to this folder.")
@click.option("--rescue", is_flag=True, help="Bring back mail that the provider junked, where it is surely good.")
@options.min_confidence(JUNK_BAR, f"Move mail whose probability of spam is at least P. Default: {JUNK_BAR}.")
@options.as_json
def sort_command(
    mailbox: str | None, model: str | None, base: str | None, watch: bool, as_json: bool, **given: Any
) -> int | None:
    """Move new spam from the inbox to the junk folder, and learn from the moves that you make.

    MAILBOX is a Maildir or an IMAP URL. With none, all accounts that are set up are sorted. Prints the action, the
    label, the log-odds, the folder, the sender, the subject, the time and the account, separated by tabs.

    \b
    Examples:
      nbspam sort --watch
      nbspam sort ~/Maildir
    """
    credentials = Credentials(given.pop("password_command"), given.pop("oauth"))
    chosen, base = SortOptions(**given), base and model_path(base)
    if watch:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(SystemExit):
        if mailbox is not None:
            report = Reporter(mailbox_name(mailbox), as_json, chosen.dry_run).report
            shield = nullcontext if WINDOWS else _uninterrupted
            Session(mailbox, credentials, model_path(model), base, chosen, report, shield).sort(watch)
        elif model or base or any(credentials) or chosen._replace(all=False, dry_run=False) != SortOptions(JUNK_BAR):
            raise UsageError("that option needs a MAILBOX. To change an account that is set up, run nbspam setup.")
        else:
            return _sort_accounts(chosen, watch, as_json)
    return None


def _sort_accounts(given: SortOptions, watch: bool, as_json: bool) -> int:
    """Each account has a thread, so that none waits for another's server. Returns the exit code of the first fault."""
    from nbspam.accounts import NO_ACCOUNT, Entry, read_accounts
    from nbspam.accounts.service import run_unattended

    def run(entry: Entry) -> None:
        session = entry.session(Reporter(entry.name, as_json, given.dry_run, f"{entry.name}: ").report)
        chosen = session.options._replace(all=given.all, dry_run=given.dry_run)
        try:
            session._replace(options=chosen, shield=lambda: moving[entry.name]).sort(watch)
        except Exception as error:
            complain(f"{entry.name}: {tr(describe(error))}")
            codes.append(getattr(error, "exit_code", NbspamError.exit_code))

    if watch and sys.executable.endswith("pythonw.exe"):
        run_unattended()
    if not (entries := read_accounts()):
        raise UsageError(NO_ACCOUNT)
    codes, moving = list[int](), {entry.name: threading.Lock() for entry in entries}
    try:
        for thread in (threads := [threading.Thread(target=run, args=[entry], daemon=True) for entry in entries]):
            thread.start()
        # A wait with no end could not be interrupted on Windows.
        while alive := [thread for thread in threads if thread.is_alive()]:
            alive[0].join(1)
    finally:
        # A move that has begun is finished, and no other begins before the process ends.
        for lock in moving.values():
            lock.acquire()
    return next(iter(codes), 0)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Reporter:
    def __init__(self, account: str, as_json: bool, is_dry: bool, prefix: str = "") -> None:
        self._account, self._as_json, self._is_dry, self._prefix = account, as_json, is_dry, prefix
        self._refreshed = 0

    def report(self, event: Event) -> None:
        if isinstance(event, Progressed):
            doing, done, total = event
            bar = ("#" * (_BAR_WIDTH * done // (total or 1))).ljust(_BAR_WIDTH, "-")
            draw(tr(f"[{bar}] {doing}: {done:,} of {total:,} messages") if 0 < done < total else "")
        elif event is None:
            if self._refreshed:
                self.report(f"messages taken as ordinary training: {self._refreshed:,}.")
            self._refreshed = 0
        elif isinstance(event, str):
            complain(self._prefix + tr(event))
        elif isinstance(event, Action) and event.action == "refreshed" and not self._as_json and os.isatty(1):
            self._refreshed += 1
        else:
            # In one write, so that the lines of several accounts do not mix.
            print(f"{self._line(event)}\n", end="", flush=True)

    def _line(self, event: Action | TrainedOnMailbox) -> str:
        now = iso_time(time.time())
        if self._as_json:
            kind = {"action": "trained"} if isinstance(event, TrainedOnMailbox) else {}
            return json_line(kind | event._asdict() | {"dry_run": self._is_dry, "time": now, "account": self._account})
        return "would be " * self._is_dry + "\t".join(map(printable, [*_cells(event), now, self._account]))


def _cells(event: Action | TrainedOnMailbox) -> list[str]:
    if isinstance(event, TrainedOnMailbox):
        return ["trained", ", ".join(f"{name} {size:,}" for name, size in event.messages.items())]
    log_odds = "-" if event.log_odds is None else f"{event.log_odds:.4f}"
    return [event.action, event.label, log_odds, event.folder, event.sender, event.subject]
