from typing import Any

import click

from nbspam.cli import options


@click.command("train")
@options.corpus
@options.login
@options.model
@options.settings
@options.max_tokens
@click.option("--user-dict", type=options.PATH, metavar="FILE", help="A jieba dictionary, which the model keeps.")
@click.option("--fresh", is_flag=True, help="Replace a model that has other classes, and drop its corrections.")
@options.as_json
@options.jobs
def command(corpora: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Train a model on labelled messages.

    A CORPUS is a Maildir, an IMAP URL, Gmail's exported mbox, a folder with one subfolder or mbox for each class, a
    labelled table, or a TREC index.

    \b
    Examples:
      nbspam train sample_corpus/
      nbspam train ~/Maildir
    """
    from nbspam.api.training import train
    from nbspam.report.console import progress
    from nbspam.report.training import show_trained

    with progress("Read") as advance:
        trained = train(*corpora, progress=advance, **options.given(given))
    show_trained(trained, as_json)
