import click

from nbspam.api.learning import apply
from nbspam.api.loading import model_path
from nbspam.cli import inputs, options
from nbspam.report.corrections import show_changes


@click.command("forget")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.model
@options.lines
@options.mbox
@options.jobs
def command(paths: tuple[str, ...], model: str | None, lines: bool, mbox: bool, jobs: int | None) -> int:
    """Take standard input, or every message under the paths, out of the model.

    It stays out when the model is trained again. Prints what `learn` prints.

    \b
    Example:
      nbspam forget < message.eml
    """
    return show_changes(*apply(None, inputs.to_correct(paths, lines=lines, mbox=mbox), model_path(model), jobs=jobs))
