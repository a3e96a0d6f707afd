import click

from nbspam.api.loading import load_text_model, model_path
from nbspam.cli import options
from nbspam.delivery.pipe import pass_through
from nbspam.delivery.stamp import MIN_CONFIDENCE, Stamp
from nbspam.report.plain import complain


@click.command("filter")
@options.model
@options.base
@options.min_confidence(MIN_CONFIDENCE)
@click.option("--header", type=click.Choice(["spamassassin"]), help="Also write X-Spam-Status and X-Spam-Flag.")
def command(model: str | None, base: str | None, min_confidence: float, header: str | None) -> None:
    """Copy a message from standard input to standard output, with an X-Nbspam header.

    Whatever goes wrong, the whole message comes out, marked unsure, and the exit code is 0. It is 75 only if the
    message cannot be read or written.

    \b
    Example:
      nbspam filter < message.eml
    """

    def judge(raw: bytes) -> Stamp:
        return Stamp.of(load_text_model(model_path(model), base).classify(raw, min_confidence), min_confidence)

    pass_through(judge, complain, spamassassin=header is not None)
