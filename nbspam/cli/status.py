"""`status` and `why`, which tell what `sort` and `serve --users` have done."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from nbspam.accounts import NO_ACCOUNT, Entry, read_accounts
from nbspam.bayes.verdict import BEYOND_DOUBT, probability
from nbspam.cli import options
from nbspam.cli.output import iso_time, json_line, printable, say, shortened, table, tr
from nbspam.delivery.counts import counts_by_user
from nbspam.errors import MissingError, UsageError
from nbspam.labels import fold
from nbspam.sort.teaching import FEWEST_MESSAGES
from nbspam.store.files import model_path
from nbspam.store.state import KEPT_DAYS, Judged, Record, locked, scratch_state, state_path, state_paths
from nbspam.system import command_line

_SPANS = (7, KEPT_DAYS)
_COUNTS = ("arrived", "junked", "unsure", "rescued", "missed")
_WORTH_A_LOOK = 5
_MATCHES_SHOWN = 3
_SHOWN = ("folder", "sender", "subject", "log_odds")
_QUOTED = ("subject", "phrase", "sender")
_SET_ASIDE = {"junked": "spam", "found": "spam", "unsure": "unsure"}
_TOO_LITTLE = f"nothing is moved until {FEWEST_MESSAGES} spams and as many good messages are known. Move spam to Junk."
_OUTCOMES = {
    "junked": "nbspam moved it to {}, as spam.",
    "unsure": "nbspam was unsure of it, and put it in {}.",
    "kept": "nbspam left it in the inbox.",
    "found": "Your provider or another filter put it in {}.",
    "brought back": "Your provider junked it, and nbspam brought it back.",
    "unjudged": "nbspam knew too little to judge it.",
}


@click.command("status")
@options.model
@click.option("--users", type=options.PATH, metavar="DIR", help="Count for the users of serve --users DIR.")
@options.as_json
def status_command(model: str | None, users: str | None, as_json: bool) -> None:
    """Show whether each account is being sorted, what was caught, and which mail deserves a look.

    \b
    Example:
      nbspam status
    """
    for status in _statuses(model) if users is None else _counts_of_users(os.path.expanduser(users)):
        print(json_line(status)) if as_json else _show_status(status)


@click.command("why")
@click.argument("words", nargs=-1, required=True)
@options.model
def why_command(words: tuple[str, ...], model: str | None) -> None:
    """Find recent mail by WORDS of its sender or subject, and show why it went where it did.

    \b
    Example:
      nbspam why invoice
    """
    wanted, found = fold(" ".join(words)).split(), []
    for path, entry in _mailboxes(model).items():
        with scratch_state(path) as state:
            texts = ((mail, fold(f"{mail.name} {mail.sender} {mail.subject}")) for mail, _ in state.verdicts())
            found += [(mail, entry.model) for mail, text in texts if all(word in text for word in wanted)]
    if not found:
        raise MissingError(f"no mail that was sorted in the last {KEPT_DAYS} days has that in its sender or subject.")
    if len(found) > _MATCHES_SHOWN:
        say(tr(f"{len(found):,} messages match. These are the latest, and more words find others."))
    for mail, path in sorted(found, key=lambda match: match[0].arrival)[-_MATCHES_SHOWN:]:
        _show_why(mail, path)


def _mailboxes(model: str | None) -> dict[str, Entry]:
    """By the path of their state: the accounts, or else the mailboxes that `sort MAILBOX` has sorted with the model."""
    accounts = {} if model else {state_path(entry.model, entry.name): entry for entry in read_accounts()}
    if not (found := accounts or dict.fromkeys(state_paths(model_path(model)), Entry(model=model_path(model)))):
        raise UsageError(NO_ACCOUNT)
    return found


def _statuses(model: str | None) -> Iterator[dict[str, Any]]:
    for path, entry in _mailboxes(model).items():
        with scratch_state(path) as state:
            verdicts, last = state.verdicts(), state.note("last pass")
            doubtful = sorted((mail for mail, now in verdicts if _is_doubtful(mail, now)), key=lambda m: m.log_odds)
            yield {
                "account": entry.name if entry.mailbox else os.fsdecode(state.note("mailbox") or ""),
                "watched": bool(state.note("is watched")) and _is_in_use(path),
                "last_pass": last and iso_time(last),
                "fault": state.note("fault") or (None if state.note("said too little at") is None else _TOO_LITTLE),
                **{f"last_{days}_days": _counts(verdicts, time.time() - days * 86_400) for days in _SPANS},
                "worth_a_look": [{key: getattr(mail, key) for key in _SHOWN} for mail in doubtful[:_WORTH_A_LOOK]],
            }


def _is_in_use(path: str) -> bool:
    with locked(path, wait=False) as is_free:
        return not is_free


def _counts(verdicts: list[tuple[Judged, Record]], since: float) -> dict[str, int]:
    counts = Counter[str]()
    for mail, record in (pair for pair in verdicts if pair[0].arrival >= since):
        counts.update(["arrived", mail.outcome])
        counts["rescued"] += record.is_rescued and mail.outcome in ("junked", "found", "brought back")
        counts["missed"] += record.label == "spam" and mail.outcome in ("kept", "unjudged")
    return {name: counts[name] for name in _COUNTS}


def _is_doubtful(mail: Judged, record: Record) -> bool:
    """A filter set it aside with some doubt, and the user has neither moved nor deleted it."""
    is_still_there = record.label == _SET_ASIDE.get(mail.outcome) and record.half_moved_at is None
    return is_still_there and mail.log_odds < BEYOND_DOUBT


def _counts_of_users(folder: str) -> Iterator[dict[str, Any]]:
    if not os.path.isdir(folder):
        raise MissingError(f'--users takes the folder of serve --users, and "{folder}" is not one.')
    for user, by_age in counts_by_user(folder).items():
        counts = {days: sum((by_age[age] for age in range(days)), Counter[str]()) for days in _SPANS}
        yield {"account": user} | {f"last_{days}_days": {k: counts[days][k] for k in _COUNTS} for days in _SPANS}


def _show_status(status: dict[str, Any]) -> None:
    say(f"== {status['account']} ==")
    if "watched" in status:
        say(tr("Being watched." if status["watched"] else "Not being watched. To start the service, run nbspam setup."))
        say(tr(f"Last pass: {(status['last_pass'] or '-')[:16].replace('T', ' ')}"))
    if status.get("fault"):
        say(tr(f"Fault: {status['fault']}"))
    rows = [[tr(f"last {days} days"), *map(str, status[f"last_{days}_days"].values())] for days in _SPANS]
    table("", ["", *map(tr, _COUNTS)], rows)
    if mails := [mail.values() for mail in status.get("worth_a_look", ())]:
        rows = [[*(shortened(text, 32) for text in texts), f"{probability(odds):.1%}"] for *texts, odds in mails]
        header = [tr("folder"), tr("from"), tr("subject"), tr("chance of spam")]
        table(tr("Worth a look (nbspam why WORDS tells more)"), header, rows, left=3)
    say()


def _show_why(mail: Judged, model: str) -> None:
    print(f"\n== {printable(mail.subject)} ==")
    say(f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(mail.arrival))}  {mail.name} {mail.sender}")
    outcome = "kept" if mail.folder == "INBOX" and mail.outcome == "unsure" else mail.outcome
    say(tr(_OUTCOMES[outcome].format(mail.folder)))
    rows = []
    for kind, text, part in mail.reasons:
        rows.append([tr(kind), text if kind in _QUOTED else ", ".join(map(tr, text.split(", "))), f"{part:+.1f}"])
    if rows:
        title = f"Chance of spam then: {probability(mail.log_odds):.1%}. The main reasons (+ speaks for spam)"
        table(tr(title), [tr("kind"), tr("what"), tr("weight")], rows, left=2)
        say()
    # A sender chooses the address, which must be neither an option nor the shell's syntax.
    rest = command_line([*["-m", model] * (model != model_path()), *["--"] * mail.sender.startswith("-"), mail.sender])
    if not mail.sender:
        say(tr("It has no sender to allow or block. Move it, and nbspam learns."))
    elif mail.outcome in _SET_ASIDE:
        say(tr(f"To have this sender's mail taken for good: nbspam allow {rest}"))
    else:
        say(tr(f"To send this sender's mail to Junk: nbspam block {rest}"))
