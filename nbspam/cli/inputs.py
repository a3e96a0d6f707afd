"""The messages that a command is given: paths, or standard input."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from io import BufferedReader
from itertools import islice
from typing import cast

from nbspam.bayes.model import only_content
from nbspam.errors import MissingError, UsageError
from nbspam.items import STDIN as STDIN
from nbspam.items import Item, Skipped, guarded, read_blocks, read_message
from nbspam.store.files import is_vacant, model_path
from nbspam.store.loading import open_model

# A byte order mark or empty lines may come before an mbox's first From line.
_MBOX_LEAD = 16
_PIPE_SECONDS = 0.5


def stdin() -> BufferedReader:
    if sys.stdin is None:
        raise MissingError("standard input is closed.")
    return cast(BufferedReader, sys.stdin.buffer)


def has_piped_input() -> bool:
    """For a command that also works without. A script may leave its input open and silent, so it waits only briefly."""
    import select

    try:
        if sys.stdin is None or sys.stdin.isatty():
            return False
        # Windows cannot wait on a pipe, and may claim that it can seek in one.
        if sys.platform == "win32" and not os.path.isfile(0):
            import _winapi
            import msvcrt

            time.sleep(_PIPE_SECONDS)
            return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0])
        return bool((stdin().seekable() or select.select([stdin()], [], [], _PIPE_SECONDS)[0]) and stdin().peek(1))
    except OSError:
        return False


def uses_stdin(paths: Sequence[str]) -> bool:
    return not paths or list(paths) == [STDIN]


def items(
    paths: Sequence[str], *, lines: bool = False, mbox: bool = False, label: str = "", spam_label: str | None = None
) -> Iterable[Item | Skipped]:
    """The messages under the paths or, with none, on standard input."""
    if lines and mbox:
        raise UsageError("--lines and --mbox cannot be combined.")
    if uses_stdin(paths) and not (lines or mbox):
        return [read_message(read_blocks(stdin(), STDIN), STDIN)]
    from nbspam.sources.files import Labelling, counted, read_paths
    from nbspam.sources.streams import split_lines, split_mbox

    if not uses_stdin(paths):
        return read_paths(paths, lines=lines, label=label, spam_label=spam_label)
    found = guarded((split_lines if lines else split_mbox)(read_blocks(stdin(), STDIN), STDIN), STDIN)
    return counted(map(Labelling.of(label, spam_label).apply, found))


def to_correct(
    paths: Sequence[str], *, lines: bool, mbox: bool, label: str = "", model: str | None = None, base: str | None = None
) -> Iterable[Item | Skipped]:
    """Like `items`, but a whole mailbox on standard input must not be taught as one message."""
    if lines or mbox or not uses_stdin(paths):
        return items(paths, lines=lines, mbox=mbox, label=label, spam_label=_spam_label(model, base) if label else None)
    [item] = items(paths)
    if isinstance(item, Item) and isinstance(item.content, bytes) and b"From " in item.content[:_MBOX_LEAD]:
        from nbspam.sources.streams import is_mbox, split_mbox

        if is_mbox(item.content) and len(list(islice(split_mbox(iter([item.content]), STDIN), 2))) > 1:
            raise UsageError("standard input holds several messages. Add --mbox.")
    return [item]


def _spam_label(model: str | None, base: str | None) -> str | None:
    """The name of the model's spam class, the only one that junk folders may teach."""
    if is_vacant(path := model_path(model)) and not base:
        return None
    loaded = open_model(path, base)
    return None if loaded.spam is None else loaded.classes[loaded.spam]


def one_message(path: str) -> bytes:
    content = only_content(items([path]), path)
    return content.encode() if isinstance(content, str) else content
