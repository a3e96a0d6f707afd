"""Every message under the paths that a command is given."""

import stat
from collections.abc import Container, Iterable, Iterator
from itertools import chain

from nbspam.sources.files import read_file
from nbspam.sources.folders import File, Walk, file_mode
from nbspam.sources.item import Item, Skipped


def read_paths(paths: Iterable[str], *, lines: bool = False, label: str = "") -> Iterator[Item | Skipped]:
    """Read the paths lazily, in the order given, and each folder in sorted order.

    A path that does not exist raises MissingError at once.
    """
    found = [(path, file_mode(path)) for path in paths]
    return chain.from_iterable(read_path(path, mode, label, lines) for path, mode in found)


def read_path(path: str, mode: int, label: str, lines: bool, claimed: Container[str] = ()) -> Iterator[Item | Skipped]:
    """Read one file, pipe or folder, leaving out the real paths in `claimed` that lie below it."""
    if not stat.S_ISDIR(mode):
        yield from read_file(File(path, is_named=True), label, lines=lines, is_regular=stat.S_ISREG(mode))
        return
    for found in Walk(label, claimed).files(path):
        if isinstance(found, Skipped):
            yield found
        else:
            yield from read_file(found, label, lines=lines)
