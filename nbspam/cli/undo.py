import click

from nbspam.cli import options


@click.command("undo")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.model
@click.option("--since", metavar="WHEN", help='All from a time such as "2027-01-31 14:00", or of the last 2h or 3d.')
@options.jobs
def command(ids: tuple[str, ...], model: str | None, since: str | None, jobs: int | None) -> None:
    """Take corrections back, by the ids that `history` shows.

    \b
    Example:
      nbspam undo --since 2h
    """
    from nbspam.api.history import undo
    from nbspam.report.history import show_undone

    show_undone(undo(*ids, since=since, model=model, jobs=jobs))
