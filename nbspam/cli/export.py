import click

from nbspam.cli import options


@click.command("export")
@click.argument("file", type=options.PATH)
@options.model
def command(file: str, model: str | None) -> None:
    """Write a lossless copy of the model, as .npz or .json.

    \b
    Example:
      nbspam export copy.json
    """
    from nbspam.api.exporting import export
    from nbspam.report.console import say

    say(f"Wrote {export(file, model=model)}.")
