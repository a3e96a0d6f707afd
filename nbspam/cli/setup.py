"""`setup`: the dialogue that leads from an address to a filter that keeps running."""

import os
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

import click

from nbspam.accounts import ROLES, Entry, accounts_path, ask_keyring, has_keyring, read_accounts, write_account
from nbspam.accounts.service import cron_line, service
from nbspam.bayes.settings import UNSURE_BAR
from nbspam.bayes.verdict import probability
from nbspam.cli import options
from nbspam.cli.output import printable, say, shortened, table, tr
from nbspam.cli.sort import Reporter
from nbspam.errors import UsageError
from nbspam.sort import Action, Event, TrainedOnMailbox
from nbspam.sort.session import FirstPass
from nbspam.sort.teaching import FEWEST_MESSAGES
from nbspam.sources.folders import Role, is_url
from nbspam.sources.mailbox import OAUTH_ADVICE, PROVIDERS, Account, Credentials, Folder, advice_for
from nbspam.sources.opening import mailbox_name, open_mailbox, with_roles
from nbspam.store.files import model_path
from nbspam.store.state import state_path
from nbspam.system import WINDOWS, patiently

_MAILS_SHOWN = 10
_UNSURE_FOLDER = "Unsure"
_USES = {
    Role.INBOX: "the inbox, which is sorted",
    Role.KEPT: "good mail",
    Role.ALL: "a view of other folders",
    Role.SENT: "sent mail",
    Role.JUNK: "spam",
    Role.UNSURE: "unsure mail",
}


@click.command("setup")
@click.argument("address", required=False)
@options.model
@options.login
@click.option("--yes", is_flag=True, help="Take the defaults, and ask nothing.")
@click.option("--no-service", is_flag=True, help="Install no background service.")
@click.option("--remove", is_flag=True, help="Forget the account and its password. No mail is touched.")
def setup_command(
    address: str | None, model: str | None, yes: bool, no_service: bool, remove: bool, **how: Any
) -> None:
    """Set up an account, or change one, and keep it sorted in the background.

    ADDRESS is your mail address, an IMAP URL or a Maildir.

    \b
    Examples:
      nbspam setup
      nbspam setup --remove me@qq.com
    """
    if not address and (remove or yes):
        raise UsageError("name the account, as in nbspam setup me@qq.com")
    entries = {entry.name: entry for entry in read_accounts()}
    mailbox = _mailbox_of(address or click.prompt(tr("Your mail address")).strip(), entries, yes, remove)
    entry = entries.get(mailbox_name(mailbox), Entry(unsure=tr(_UNSURE_FOLDER)))
    if remove:
        return _remove(entry, is_last=len(entries) == 1)
    entry = entry._replace(mailbox=mailbox, model=os.path.abspath(model_path(model or entry.model or None)))
    entry, secret = _with_login(entry, yes, **how) if is_url(mailbox) else (entry, "")
    entry = _try_out(entry, secret, yes)
    write_account(entry.name, entry, secret)
    say(tr(f"Saved the account in {accounts_path()}"))
    if not no_service and service().start():
        say(tr("nbspam now sorts in the background. When it is wrong, move the message, and it learns."))
    elif no_service or WINDOWS:
        say(tr("To sort your mail, run: nbspam sort --watch"))
    else:
        say(tr("No background service can be started here. Instead, add this line with crontab -e:"))
        say(cron_line())
    return say(tr("To see what it does: nbspam status"))


def _mailbox_of(typed: str, entries: dict[str, Entry], yes: bool, remove: bool) -> str:
    """A URL or a full path. A Chinese keyboard may have typed full-width signs."""
    address = normalize("NFKC", typed).lower()
    if known := [entry for name, entry in entries.items() if address in (name, name.rpartition("@")[0].lower())]:
        return known[0].mailbox
    if remove or os.path.exists(typed) or not re.fullmatch(r"[^\s/\\:]+@[\w.-]+", address):
        return typed if is_url(typed) else os.path.abspath(os.path.expanduser(typed))
    domain = address.rpartition("@")[2]
    host = next((host for host, domains in PROVIDERS.items() if domain in domains.split()), "")
    if not host and yes:
        raise UsageError(f"the server of {domain} is not known. Give it as in imaps://{address}@HOST")
    host = (
        host or normalize("NFKC", click.prompt(tr("Its IMAP server, as HOST or HOST:PORT"), f"imap.{domain}")).strip()
    )
    return f"{'imap' if host.endswith(':143') else 'imaps'}://{address}@{host}"


def _with_login(entry: Entry, yes: bool, password_command: str | None, oauth: bool) -> tuple[Entry, str]:
    """Returns the secret too, if the system's store is to keep it."""
    account = Account.from_url(entry.mailbox)
    advice, command = advice_for(account.host), password_command or entry.password_command
    entry = entry._replace(oauth=oauth or entry.oauth or advice == OAUTH_ADVICE)
    if is_asked := not (yes or password_command):
        say(tr(advice))
    if command or entry.oauth or not has_keyring():
        if is_asked:
            command = click.prompt(tr("A command that prints the secret, such as pass show mail"), command or None)
        elif not command:
            raise UsageError("the secret cannot be kept in the system's store here. Give --password-command.")
        if Credentials(command).secret(account) in re.split(r"""[\s'"]+""", command):
            raise UsageError("that command holds the secret itself, which would be written to a file.")
        return entry._replace(password_command=command), ""
    secret = os.environ.get("NBSPAM_PASSWORD", "").rstrip("\r\n") or ask_keyring("get_password", entry.name)
    if is_asked:
        question = tr("Password or code (Enter keeps the present one)" if secret else "Password or code")
        secret = click.prompt(question, secret or None, hide_input=True, show_default=False)
    return entry, secret or Credentials().secret(account)


def _try_out(entry: Entry, secret: str, yes: bool) -> Entry:
    """Log in, ask the remaining questions and learn a new mailbox. If that fails, no file of it is left."""
    report = partial(_report, Reporter(entry.name, as_json=False, is_dry=False))
    with open_mailbox(entry.mailbox, entry.session(report, secret).credentials) as mailbox:
        folders = sorted(mailbox.folders(), key=lambda folder: (folder.role is not Role.INBOX, folder.name))
        while changed := _with_a_folder_changed(entry, folders, yes):
            entry = changed
        if os.path.exists((session := entry.session(report)).state_path()):
            return entry if yes else _with_choices(entry)
        try:
            with session.opened(is_watched=True) as opened:
                assert opened
                with FirstPass(mailbox, *opened, session.options, report, session.shield).trial() as tried:
                    _show_trial(tried, entry.min_confidence)
                    return entry if yes else _with_choices(entry)
        except BaseException:
            _remove_state(entry)
            raise


def _report(reporter: Reporter, event: Event) -> None:
    if isinstance(event, TrainedOnMailbox):
        say(tr(f"Learned {event.messages.get('ham', 0):,} good messages and {event.messages.get('spam', 0):,} spams."))
    else:
        reporter.report(event)


def _with_a_folder_changed(entry: Entry, folders: list[Folder], yes: bool) -> Entry | None:
    folders = with_roles(folders, entry.junk, entry.unsure, {name: ROLES[use] for name, use in entry.folders.items()})
    rows = ([str(n), folder.name, tr(_USES.get(folder.role, "ignored"))] for n, folder in enumerate(folders, 1))
    table(tr(f"The folders of {entry.name}"), ["", tr("folder"), tr("taken for")], rows, left=3)
    question, numbers = tr("Press Enter if that is right, or give a folder's number"), click.IntRange(0, len(folders))
    if yes or not (number := click.prompt(f"\n{question}", 0, type=numbers, show_default=False)):
        return None
    if (folder := folders[number - 1]).role in (Role.INBOX, Role.UNSURE):
        say(tr("This folder cannot be changed."))
        return entry
    use = click.prompt(tr(f"What is {printable(folder.name)}"), type=click.Choice(ROLES))
    junk = folder.name if use == "junk" else "" if folder.name == entry.junk else entry.junk
    return entry._replace(junk=junk, folders={**entry.folders, folder.name: use})


def _show_trial(tried: list[Action], bar: float) -> None:
    if not tried:
        return say(
            tr(f"There is too little new mail for a trial. Sorting needs {FEWEST_MESSAGES} spams and as many good.")
        )
    places = {"Junk": bar, "unsure": UNSURE_BAR, "inbox": 0}
    goes = [(next(to for to, low in places.items() if probability(one.log_odds or 0) >= low), one) for one in tried]
    counts, kinds = Counter((to, one.label) for to, one in goes), {"ham": "mail that you kept", "spam": "mail in Junk"}
    rows = [[tr(name), *(str(counts[to, label]) for to in places)] for label, name in kinds.items()]
    table(
        tr("Where your latest mail would have gone, in a trial that did not train on it"), ["", *map(tr, places)], rows
    )
    if rows := [
        [tr(to), one.sender, shortened(one.subject)] for to, one in goes if one.label == "ham" and to != "inbox"
    ]:
        title = tr("Kept mail that would have left the inbox (nbspam allow ADDRESS protects a sender)")
        table(title, [tr("to"), tr("from"), tr("subject")], sorted(rows)[:_MAILS_SHOWN], left=3)
    return say()


def _with_choices(entry: Entry) -> Entry:
    folder = entry.unsure or tr(_UNSURE_FOLDER)
    question = tr(f'Move mail that is probably spam, but not surely, to the folder "{printable(folder)}"?')
    unsure = folder if click.confirm(question, bool(entry.unsure)) else ""
    rescue = click.confirm(tr("Bring back mail that your provider junks, when it is surely good?"), entry.rescue)
    click.confirm(tr("Sort new mail this way from now on?"), True, abort=True)
    return entry._replace(unsure=unsure, rescue=rescue)


def _remove(entry: Entry, is_last: bool) -> None:
    if not entry.mailbox:
        raise UsageError("no such account is set up. nbspam status lists them.")
    write_account(entry.name, None)
    if is_last:
        service().remove()
    elif service().is_installed():
        service().start()
    _remove_state(entry)
    say(tr(f"Forgot {entry.name} and its password. No mail was touched. What was learned stays in {entry.model}"))


def _remove_state(entry: Entry) -> None:
    for suffix in ("", ".lock"):
        patiently(partial(Path(state_path(entry.model, entry.name) + suffix).unlink, missing_ok=True))
