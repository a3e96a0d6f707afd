"""What Windows does differently. Every command imports this, so it loads its libraries only where they are used."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from typing import BinaryIO, TypeVar

Result = TypeVar("Result")

WINDOWS = sys.platform == "win32"
# How long a file may be held by another: a reader waits only for a rename, a writer also for a scanner or a backup.
_READER_SECONDS, _WRITER_SECONDS = 1, 30


def expanded(arguments: list[str]) -> list[str]:
    """Expand * and ? as a Unix shell would. Neither can be part of a file's name here, but a bracket can."""
    from glob import glob

    return [word for given in arguments for word in sorted(glob(given.replace("[", "[[]"))) or [given]]


def command_line(words: list[str]) -> str:
    """To be pasted into a shell. cmd and PowerShell share no escape, so what either acts on within quotes becomes ?."""
    import shlex

    if not WINDOWS:
        return shlex.join(words)
    return " ".join('"' + re.sub(r"[^\w .@+=&'():\\/~-]", "?", word) + '"' for word in words)


@contextmanager
def replacing(target: str, draft_path: str) -> Iterator[BinaryIO]:
    """As `store.files.replacing`. An open file cannot be renamed, so the lock is a file beside the draft."""
    from filelock import FileLock

    with FileLock(draft_path + ".lock"):
        try:
            with open(draft_path, "wb") as draft:
                yield draft
                draft.flush()
                os.fsync(draft.fileno())
            if os.path.getsize(draft_path):
                patiently(lambda: os.replace(draft_path, target))
        finally:
            with suppress(OSError):
                os.unlink(draft_path)


def patiently(action: Callable[[], Result], *, reads: bool = False) -> Result:
    """A file that is in use gives the same error as one that is forbidden, so only waiting tells them apart."""
    deadline = time.monotonic() + (_READER_SECONDS if reads else _WRITER_SECONDS)
    while WINDOWS and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


# For a file that another process may be replacing at this moment.
open_to_read = (lambda path: patiently(lambda: FileIO(path), reads=True)) if WINDOWS else FileIO
