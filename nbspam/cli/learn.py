import os

import click

from nbspam.api.learning import apply, check_is_no_path
from nbspam.api.loading import model_path, stands_alone
from nbspam.cli import inputs, options
from nbspam.model.settings import TEXT_METHODS
from nbspam.report.corrections import show_changes
from nbspam.report.plain import complain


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
def command(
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
