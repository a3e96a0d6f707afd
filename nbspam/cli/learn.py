"""The commands for corrections, and what they print: `learn`, `forget`, `allow`, `block`, `history` and `undo`."""

import os
from collections.abc import Iterable
from typing import Any

import click

from nbspam.bayes.senders import ALLOW, BLOCK
from nbspam.bayes.settings import TEXT_METHODS
from nbspam.cli import inputs, options
from nbspam.cli.output import after_saving, complain, json_line, printable, skipped_lines
from nbspam.corrections.history import Event, history, undo
from nbspam.corrections.lists import change_list, entries_of
from nbspam.errors import UsageError
from nbspam.items import Item, Skipped
from nbspam.labels import check_is_no_path
from nbspam.store.files import model_path
from nbspam.store.loading import stands_alone

_since = click.option(
    "--since", metavar="WHEN", help='All from a time such as "2027-01-31 14:00", or of the last 2h or 3d.'
)


def _list_options(command: options.Command) -> options.Command:
    remove = click.option("--remove", is_flag=True, help="Take them off the list.")
    return click.argument("typed", metavar="[ADDRESS]...", nargs=-1)(options.model(options.base(remove(command))))


@click.command("learn")
@click.argument("label")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.model
@options.base
@click.option("--new-class", is_flag=True, help="Allow a LABEL that the model does not have.")
@options.lines
@options.mbox
@click.option("--method", type=click.Choice(TEXT_METHODS), help="For a new model. Default: weighted.")
@options.max_tokens
@options.jobs
def learn_command(label: str, paths: tuple[str, ...], model: str | None, lines: bool, mbox: bool, **given: Any) -> int:
    """Teach the model that standard input, or every message under the paths, is LABEL.

    Prints what was done, the label and log-odds before and after, and the source, separated by tabs.

    \b
    Examples:
      nbspam learn spam < message.eml
      nbspam learn ham ~/Maildir
    """
    if not paths and os.path.isfile(label):
        # Or the command would first wait for standard input.
        check_is_no_path(label)
    items = inputs.to_correct(paths, lines=lines, mbox=mbox, label=label, model=model, base=given["base"])
    if given["base"] and stands_alone(path := model_path(model)):
        complain(f"{path} is a model of its own, so the base is not used. Remove it to start a personal model.")
    return _correct(label, items, model, **given)


@click.command("forget")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.model
@options.lines
@options.mbox
@options.jobs
def forget_command(paths: tuple[str, ...], model: str | None, lines: bool, mbox: bool, jobs: int | None) -> int:
    """Take standard input, or every message under the paths, out of the model.

    It stays out when the model is trained again. Prints what `learn` prints.

    \b
    Example:
      nbspam forget < message.eml
    """
    return _correct(None, inputs.to_correct(paths, lines=lines, mbox=mbox), model, jobs=jobs)


@click.command("allow")
@_list_options
def allow_command(**given: Any) -> None:
    """Keep mail from these addresses or @domains out of Junk. With none, list them.

    \b
    Example:
      nbspam allow no-reply@bank.example @example.org
    """
    _list(ALLOW, **given)


@click.command("block")
@_list_options
def block_command(**given: Any) -> None:
    """Send mail from these addresses or @domains to Junk. With none, list them.

    \b
    Example:
      nbspam block @offers.example
    """
    _list(BLOCK, **given)


@click.command("history")
@options.model
@_since
@options.as_json
def history_command(model: str | None, since: str | None, as_json: bool) -> None:
    """List the corrections, newest first.

    Prints the id, time, label, sender and subject of each, and the label and log-odds that it overruled,
    separated by tabs.

    \b
    Example:
      nbspam history | head
    """
    events = history(model, since=since)
    print("".join(f"{json_line(event) if as_json else _line(event)}\n" for event in events), end="")


@click.command("undo")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.model
@_since
@options.jobs
def undo_command(ids: tuple[str, ...], model: str | None, since: str | None, jobs: int | None) -> None:
    """Take corrections back, by the ids that `history` shows.

    \b
    Example:
      nbspam undo --since 2h
    """
    events = undo(*ids, since=since, model=model, jobs=jobs)
    after_saving("".join(f"undone\t{_line(event)}\n" for event in events))
    if not events:
        complain("there is no correction to undo.")
    if any(event.label is None for event in events):
        complain("forget erased its messages, so they count again only once they are trained or taught.")


def _correct(label: str | None, items: Iterable[Item | Skipped], model: str | None, **given: Any) -> int:
    """Returns the exit code: that of the first message that could not be read, if any."""
    from nbspam.corrections.learning import correct, read_lessons

    lessons, skipped = read_lessons(label, items, given["jobs"])
    lines = []
    for source, action, *verdicts in correct(lessons, model_path(model), **given):
        before, after = (f"{printable(verdict.label)}\t{verdict.log_odds:.4f}" for verdict in verdicts)
        lines.append(f"{action}\t{before}\t{after}\t{printable(source)}\n")
    after_saving("".join(lines))
    errors = [skip.error for skip in skipped if skip.error]
    for error in errors:
        complain(error)
    for line in skipped_lines(skip for skip in skipped if not skip.error):
        complain(line[0].lower() + line[1:])
    return errors[0].exit_code if errors else os.EX_OK


def _list(action: str, typed: tuple[str, ...], model: str | None, base: str | None, remove: bool) -> None:
    if typed:
        entries = change_list(action, typed, model_path(model), base=base, remove=remove)
        after_saving("".join(f"{'removed' if remove else action + 'ed'}\t{entry}\n" for entry in entries))
    elif remove:
        raise UsageError("--remove needs an address or an @domain.")
    else:
        print("".join(f"{printable(entry)}\n" for entry in entries_of(action, model_path(model))), end="")


def _line(event: Event) -> str:
    cells = [event.id, event.time, event.label or "(forgotten)", event.sender, event.subject]
    overruled = [event.overruled, f"{event.overruled_log_odds:.4f}"] if event.overruled else ["-", "-"]
    return "\t".join(map(printable, cells + overruled))
