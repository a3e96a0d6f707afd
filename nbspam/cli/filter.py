from typing import Any

import click

from nbspam.cli import options
from nbspam.cli.filtering import filter_message
from nbspam.delivery.stamp import MIN_CONFIDENCE


@click.command("filter")
@options.model
@options.base
@options.min_confidence(MIN_CONFIDENCE)
@click.option("--header", type=click.Choice(["spamassassin"]), help="Also write X-Spam-Status and X-Spam-Flag.")
def command(**given: Any) -> int:
    """Copy a message from standard input to standard output, with an X-Nbspam header.

    Whatever goes wrong, the whole message comes out, marked unsure, and the exit code is 0. It is 75 only if the
    message cannot be read or written.

    \b
    Example:
      nbspam filter < message.eml
    """
    return filter_message(**given)
