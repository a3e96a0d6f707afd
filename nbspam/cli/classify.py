from typing import Any

import click

from nbspam.cli import options
from nbspam.cli.classifying import classify


@click.command("classify")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.model
@options.base
@options.lines
@options.mbox
@options.as_json
@options.min_confidence(0)
@click.option("-q", "--quiet", is_flag=True, help="Print nothing. Exit 0 for spam, 1 for not spam, 2 for unsure.")
@options.jobs
def command(**given: Any) -> int:
    """Classify standard input, or every message under the paths.

    Prints the label, the log-odds and the probability of spam, and for paths the source, separated by tabs.

    \b
    Examples:
      nbspam classify < message.eml
      nbspam classify --json ~/Maildir
    """
    return classify(**given)
