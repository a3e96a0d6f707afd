"""The messages that a command is given: paths, or standard input."""

import io
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import BinaryIO

from nbspam import limits
from nbspam.errors import MissingError, UsageError
from nbspam.sources.item import Item, Skipped

STDIN = "-"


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
    if lines or mbox or not uses_stdin(paths):
        return items(paths, lines=lines, mbox=mbox, label=label)
    raw = read_stdin()
    if raw.startswith(b"From "):
        from nbspam.sources.mbox import read_mbox

        if len(list(islice(read_mbox(io.BytesIO(raw), STDIN), 2))) > 1:
            raise UsageError("standard input holds several messages. Add --mbox.")
    return [Item(STDIN, raw)]


def one_message(path: str) -> bytes:
    found = list(islice(items([path]), 2))
    if len(found) > 1:
        raise UsageError(f"{path} holds several messages. Give one, or send it to standard input.")
    if found and isinstance(found[0], Skipped) and found[0].error:
        raise found[0].error
    content = found[0].content if found and isinstance(found[0], Item) else b""
    return content.encode() if isinstance(content, str) else content
