"""The commands for corrections, and what they print: `learn`, `forget`, `history` and `undo`."""

import os
from collections.abc import Sequence

import click

from nbspam.bayes.settings import TEXT_METHODS
from nbspam.cli import inputs, options
from nbspam.cli.output import after_saving, complain, json_line, printable, skipped_lines
from nbspam.corrections.history import Event
from nbspam.corrections.learning import Change, apply, check_is_no_path
from nbspam.items import Skipped
from nbspam.store.loading import model_path, stands_alone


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
def learn_command(
    label: str,
    paths: tuple[str, ...],
    model: str | None,
    base: str | None,
    new_class: bool,
    lines: bool,
    mbox: bool,
    method: str | None,
    max_tokens: int | None,
    jobs: int | None,
) -> int:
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
    items = inputs.to_correct(paths, lines=lines, mbox=mbox, label=label, model=model, base=base)
    if base and stands_alone(path := model_path(model)):
        complain(f"{path} is a model of its own, so the base is not used. Remove it to start a personal model.")
    return show_changes(
        *apply(
            label,
            items,
            model_path(model),
            base=base,
            new_class=new_class,
            method=method,
            max_tokens=max_tokens,
            jobs=jobs,
        )
    )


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
    return show_changes(*apply(None, inputs.to_correct(paths, lines=lines, mbox=mbox), model_path(model), jobs=jobs))


@click.command("history")
@options.model
@options.as_json
def history_command(model: str | None, as_json: bool) -> None:
    """List the corrections, newest first.

    Prints the id, time, label, sender and subject of each, separated by tabs.

    \b
    Example:
      nbspam history | head
    """
    from nbspam.corrections.history import history

    show_history(history(model), as_json)


@click.command("undo")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.model
@click.option("--since", metavar="WHEN", help='All from a time such as "2027-01-31 14:00", or of the last 2h or 3d.')
@options.jobs
def undo_command(ids: tuple[str, ...], model: str | None, since: str | None, jobs: int | None) -> None:
    """Take corrections back, by the ids that `history` shows.

    \b
    Example:
      nbspam undo --since 2h
    """
    from nbspam.corrections.history import undo

    show_undone(undo(*ids, since=since, model=model, jobs=jobs))


def show_changes(changes: list[Change], skipped: list[Skipped]) -> int:
    """Returns the exit code: that of the first message that could not be read, if any."""
    after_saving("".join(map(_line, changes)))
    errors = [skip.error for skip in skipped if skip.error]
    for error in errors:
        complain(error)
    for line in skipped_lines(skip for skip in skipped if not skip.error):
        complain(line[0].lower() + line[1:])
    return errors[0].exit_code if errors else os.EX_OK


def _line(change: Change) -> str:
    before, after = (f"{printable(verdict.label)}\t{verdict.log_odds:.4f}" for verdict in (change.before, change.after))
    return f"{change.action}\t{before}\t{after}\t{printable(change.source)}\n"


def show_history(events: Sequence[Event], as_json: bool) -> None:
    print("".join(f"{json_line(event) if as_json else _event_line(event)}\n" for event in events), end="")


def show_undone(events: Sequence[Event]) -> None:
    after_saving("".join(f"undone\t{_event_line(event)}\n" for event in events))
    if not events:
        complain("there is no correction to undo.")
    if any(event.label is None for event in events):
        complain("forget erased its messages, so they count again only once they are trained or taught.")


def _event_line(event: Event) -> str:
    return "\t".join(map(printable, (event.id, event.time, event.label or "(forgotten)", event.sender, event.subject)))
