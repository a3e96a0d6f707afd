"""The `nbspam` group, which imports only the command that is run, and the options that several commands share."""

import inspect
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

import click

from nbspam import COMMANDS, __version__
from nbspam.bayes.settings import METHODS, SMOOTHINGS, UNSEEN, Settings
from nbspam.cli.output import tr, use_users_language
from nbspam.errors import UsageError

_COMPLETE = "_NBSPAM_COMPLETE"
TRANSLATED = ("setup", "status", "why", "sort", "allow", "block")
"""The commands of a mailbox's owner, which speak the user's language."""

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(readable=False)

model = click.option(
    "-m",
    "--model",
    type=PATH,
    metavar="FILE",
    help="The model. Default: $NBSPAM_MODEL, else nbspam/model.npz in ~/.local/share or %LOCALAPPDATA%.",
)
base = click.option(
    "--base",
    type=PATH,
    envvar="NBSPAM_BASE",
    metavar="FILE",
    help="The shared model on which the model rests, if that does not exist yet. Default: $NBSPAM_BASE.",
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Processes to use. Default: one for each core."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
lines = click.option("--lines", is_flag=True, help="Take each line of a file as a message.")
mbox = click.option("--mbox", is_flag=True, help="Take standard input as an mbox.")
plot = click.option("--plot", type=PATH, metavar="FILE", help="Draw a picture, as .png or .svg.")
max_tokens = click.option(
    "--max-tokens",
    type=click.IntRange(1),
    metavar="N",
    help=f"The most tokens that the model keeps. Default: {Settings().max_tokens:,}.",
)


def min_confidence(default: float | None, help: str) -> Callable[[Command], Command]:
    def check(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
        if value is not None and not 0 <= value <= 1:
            raise click.BadParameter("it must be from 0 to 1, such as 0.9.")
        return value

    return click.option("--min-confidence", type=float, default=default, callback=check, metavar="P", help=help)


def corpus(command: Command) -> Command:
    """Where labelled messages lie."""
    return _stacked(
        command,
        click.argument("corpora", metavar="[CORPUS]...", nargs=-1, type=PATH),
        click.option("--spam", multiple=True, type=PATH, help="Spam that lies elsewhere. Repeatable."),
        click.option("--ham", multiple=True, type=PATH, help="Ham that lies elsewhere. Repeatable."),
        lines,
        click.option("--label-column", metavar="COLUMN", help="A table's label column, by name or number from 1."),
        click.option("--text-column", metavar="COLUMN", help="A table's text column, by name or number from 1."),
    )


def settings(command: Command) -> Command:
    """How to train. An option that is not given is None."""
    return _stacked(
        command,
        click.option("--method", type=click.Choice(METHODS), help="Default: weighted."),
        click.option("--alpha", type=float, help="Laplace smoothing, for the other methods than weighted. Default: 1."),
        click.option("--prior", metavar="PRIOR", help="empirical (the default), uniform, or like spam=0.2,ham=0.8."),
        click.option("--unseen", type=click.Choice(UNSEEN), help="What to do with words never seen. Default: ignore."),
        click.option("--smoothing", type=click.Choice(SMOOTHINGS), help="For multinomial and mixed. Default: laplace."),
        click.option("--spam-label", metavar="LABEL", help="The class that is spam, if its name does not say so."),
    )


def _stacked(command: Command, *decorators: Callable[[Command], Command]) -> Command:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def login(command: Command) -> Command:
    """How to log in to an IMAP account."""
    return _stacked(
        command,
        click.option("--password-command", metavar="COMMAND", help="A shell command that prints the IMAP password."),
        click.option("--oauth", is_flag=True, help="Send the password as an OAuth 2 token."),
    )


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"nbspam.cli.{COMMANDS[cmd_name]}"), f"{cmd_name}_command")
        for part in [command, *(option for option in command.params if isinstance(option, click.Option))]:
            vars(part)["help"] = tr(inspect.cleandoc(vars(part)["help"] or ""))
        return command


@click.group(cls=_LazyGroup, no_args_is_help=False)
@click.version_option(__version__, message="nbspam %(version)s")
def group() -> None:
    """A naive Bayes spam filter for Chinese and English mail.

    \b
    Examples:
      nbspam train sample_corpus/
      nbspam classify < message.eml
    """


def invoke(arguments: Sequence[str]) -> int:
    """click's own main() is not used: it exits with 1 or 2, which are verdicts here."""
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        return shell_complete(group, {}, "nbspam", _COMPLETE, instruction)
    if arguments and arguments[0] in TRANSLATED:
        use_users_language()
    try:
        with group.make_context("nbspam", list(arguments)) as context:
            return group.invoke(context) or os.EX_OK
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        used = getattr(error, "ctx", None)
        name = used.command_path if used else "nbspam"
        raise UsageError(f"{' '.join(error.format_message().split())} See {name} --help") from None
