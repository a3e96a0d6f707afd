"""Options and input that several commands share."""

import io
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, BinaryIO, TypeVar

import click

from nbspam import limits
from nbspam.errors import MissingError, UsageError
from nbspam.model.settings import METHODS, SMOOTHINGS, UNSEEN, Settings
from nbspam.sources.item import Item, Skipped

Command = TypeVar("Command", bound=Callable[..., Any])

STDIN = "-"
PATH = click.Path(readable=False)

model = click.option(
    "-m",
    "--model",
    type=PATH,
    metavar="FILE",
    help="The model. Default: $NBSPAM_MODEL, else ~/.local/share/nbspam/model.npz.",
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


def min_confidence(default: float) -> Callable[[Command], Command]:
    def check(_context: click.Context, _option: click.Parameter, value: float) -> float:
        if not 0 <= value <= 1:
            raise click.BadParameter("it must be from 0 to 1, such as 0.9.")
        return value

    return click.option(
        "--min-confidence",
        type=float,
        default=default,
        callback=check,
        metavar="P",
        help=f"Say unsure if the winner's probability is below P. Default: {default}.",
    )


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


def stdin() -> BinaryIO:
    if sys.stdin is None:
        raise MissingError("standard input is closed.")
    return sys.stdin.buffer


def read_stdin() -> bytes:
    """One message, or enough of it to show that it is past the limit."""
    blocks, room = [], limits.MESSAGE_BYTES + 1
    while room and (block := stdin().read(min(room, 2**20))):
        blocks.append(block)
        room -= len(block)
    return b"".join(blocks)


def uses_stdin(paths: Sequence[str]) -> bool:
    return not paths or list(paths) == [STDIN]


def items(
    paths: Sequence[str], *, lines: bool = False, mbox: bool = False, label: str = ""
) -> Iterable[Item | Skipped]:
    """The messages under the paths or, with none, on standard input."""
    if lines and mbox:
        raise UsageError("--lines and --mbox cannot be combined.")
    if not uses_stdin(paths):
        from nbspam.sources.paths import read_paths

        return read_paths(paths, lines=lines, label=label)
    if lines:
        from nbspam.sources.lines import read_lines

        return read_lines(stdin(), STDIN)
    if mbox:
        from nbspam.sources.mbox import read_mbox

        return read_mbox(stdin(), STDIN)
    return [Item(STDIN, read_stdin())]


def to_correct(paths: Sequence[str], *, lines: bool, mbox: bool, label: str = "") -> Iterable[Item | Skipped]:
    """Like `items`, but a whole mailbox on standard input must not be taught as one message."""
    found = items(paths, lines=lines, mbox=mbox, label=label)
    if uses_stdin(paths) and not (lines or mbox):
        from nbspam.sources.mbox import read_mbox

        (item,) = found
        raw = item.content if isinstance(item, Item) else b""
        if (
            isinstance(raw, bytes)
            and raw.startswith(b"From ")
            and list(islice(read_mbox(io.BytesIO(raw), STDIN), 1, 2))
        ):
            raise UsageError("standard input holds several messages. Add --mbox.")
    return found


def one_message(path: str) -> bytes:
    found = list(islice(items([path]), 2))
    if len(found) > 1:
        raise UsageError(f"{path} holds several messages. Give one, or send it to standard input.")
    if found and isinstance(found[0], Skipped) and found[0].error:
        raise found[0].error
    content = found[0].content if found and isinstance(found[0], Item) else b""
    return content.encode() if isinstance(content, str) else content
