"""The `nbspam` group, which imports only the command that is run."""

import os
from collections.abc import Sequence
from importlib import import_module

import click

from nbspam import __version__
from nbspam.cli import COMMANDS
from nbspam.errors import UsageError

_COMPLETE = "_NBSPAM_COMPLETE"


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"nbspam.cli.{cmd_name}").command if cmd_name in COMMANDS else None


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
    try:
        with group.make_context("nbspam", list(arguments)) as context:
            return group.invoke(context) or os.EX_OK
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        used = getattr(error, "ctx", None)
        hint = f"{used.command_path if used else 'nbspam'} --help"
        raise UsageError(f"{' '.join(error.format_message().split())} See {hint}") from None
