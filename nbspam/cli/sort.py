import click

from nbspam.cli import options
from nbspam.report.sorting import Reporter
from nbspam.sorting.run import Options
from nbspam.sorting.session import Session
from nbspam.sources.mailboxes.account import Credentials
from nbspam.store.location import model_path


@click.command("sort")
@click.argument("mailbox", type=options.PATH)
@options.model
@options.base
@options.login
@click.option("--watch", is_flag=True, help="Keep running, and sort mail as it arrives.")
@click.option("--all", "everything", is_flag=True, help="Also sort the mail that was already in the inbox.")
@click.option("--dry-run", is_flag=True, help="Print what would be done, and change nothing.")
@click.option("--junk", metavar="FOLDER", help="The junk folder. Default: found by its attribute or name, or created.")
@options.min_confidence(0.9)
@options.as_json
def command(
    mailbox: str,
    model: str | None,
    base: str | None,
    password_command: str | None,
    oauth: bool,
    watch: bool,
    everything: bool,
    dry_run: bool,
    junk: str | None,
    min_confidence: float,
    as_json: bool,
) -> None:
    """Move new spam from the inbox to the junk folder, and learn from the moves that you make.

    MAILBOX is a Maildir or an IMAP URL. With no model, the first run trains one on the mailbox. Prints the action, the
    label, the log-odds, the folder, the sender and the subject, separated by tabs.

    \b
    Examples:
      nbspam sort ~/Maildir
      nbspam sort imaps://me@qq.com@imap.qq.com --password-command 'pass show qq' --watch
    """
    chosen = Options(min_confidence, junk, everything, dry_run)
    reporter, credentials = Reporter(as_json, dry_run), Credentials(password_command, oauth)
    paths = model_path(model), base and model_path(base)
    session = Session(mailbox, credentials, *paths, chosen, reporter.report, reporter.progress)
    (session.watch if watch else session.sort)()
