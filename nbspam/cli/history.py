import click

from nbspam.cli import options


@click.command("history")
@options.model
@options.as_json
def command(model: str | None, as_json: bool) -> None:
    """List the corrections, newest first.

    Prints the id, time, label, sender and subject of each, separated by tabs.

    \b
    Example:
      nbspam history | head
    """
    from nbspam.api.history import history
    from nbspam.report.history import show_history

    show_history(history(model), as_json)
