"""`train` and `export`, and what they print."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from nbspam.bayes.corpus import Suspect
from nbspam.bayes.settings import Settings
from nbspam.cli import options
from nbspam.cli.output import json_line, progress, say, skipped_lines
from nbspam.errors import listed
from nbspam.items import Skipped, count_by_reason
from nbspam.store.writing import export
from nbspam.training import Trained, train

_FEW_MESSAGES = 50
_SUSPECTS_SHOWN = 10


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
def train_command(corpora: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Train a model on labelled messages.

    A CORPUS is a Maildir, an IMAP URL, Gmail's exported mbox, a folder with one subfolder or mbox for each class, a
    labelled table, or a TREC index.

    \b
    Examples:
      nbspam train sample_corpus/
      nbspam train ~/Maildir
    """
    with progress("Read") as advance:
        trained = train(*corpora, progress=advance, **options.given(given))
    values = trained._asdict() | {"skipped": count_by_reason(trained.skipped)}
    return print(json_line(values)) if as_json else show_trained(trained)


@click.command("export")
@click.argument("file", type=options.PATH)
@options.model
def export_command(file: str, model: str | None) -> None:
    """Write a lossless copy of the model, as .npz or .json.

    \b
    Example:
      nbspam export copy.json
    """
    say(f"Wrote {export(file, model=model)}.")


def show_trained(trained: Trained) -> None:
    method = Settings(trained.method)
    sizes = ", ".join(f"{name} {size:,}" for name, size in trained.messages.items())
    say(f"Trained the {trained.method} method on {sum(trained.messages.values()):,} {method.unit}: {sizes}.")
    show_skipped(trained.skipped)
    if trained.corrections:
        say(f"Corrections carried over: {trained.corrections:,}.")
    if method.is_calibrated:
        show_if_little_is_known(trained.messages)
    say(f"Wrote {trained.path}" + (f" with {trained.tokens:,} tokens." if trained.tokens else "."))
    if trained.giveaways:
        say(f"Set aside, since it gives the folder away and new mail will not have it: {listed(trained.giveaways)}.")
    show_suspects(
        "An earlier correction overrules the folder of these (see nbspam history)", "taught as", trained.overruled
    )
    show_suspects("These look misfiled, and count for next to nothing", "looks like", trained.misfiled)


def show_suspects(title: str, verb: str, suspects: Sequence[Suspect]) -> None:
    if suspects:
        say(f"{title}:")
    for source, label, likely, sender, subject in suspects[:_SUSPECTS_SHOWN]:
        say(f'  {source}: filed as {label}, {verb} {likely}: {sender or "no sender"}, "{subject[:70]}"')
    if len(suspects) > _SUSPECTS_SHOWN:
        say(f"  and {len(suspects) - _SUSPECTS_SHOWN:,} more, which --json lists.")


def show_if_little_is_known(sizes: dict[str, int]) -> None:
    if len(sizes) < 2:
        say("Every verdict is unsure until the model has two classes.")
    elif min(sizes.values()) < _FEW_MESSAGES:
        say(f"With fewer than {_FEW_MESSAGES} messages in a class, expect cautious verdicts.")


def show_skipped(skipped: Iterable[Skipped]) -> None:
    for line in skipped_lines(skipped):
        say(line)
