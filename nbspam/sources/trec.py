"""A TREC index: lines such as `spam ../data/000/000`, in order of arrival."""

import os
import re
from collections.abc import Iterator

from nbspam.errors import MissingError
from nbspam.sources.files import read_file
from nbspam.sources.folders import File
from nbspam.sources.item import Item, Skipped

_ENTRY = re.compile(r"(\w+)[ \t]+(\S.*)")
_SAMPLE_LINES = 20


def find_index(folder: str) -> str | None:
    """Return the index of a TREC corpus folder. Where there are several, `full` has every label."""
    paths = (os.path.join(folder, name) for name in ("full/index", "index"))
    return next((path for path in paths if os.path.isfile(path)), None)


def is_index(text: str, path: str) -> bool:
    """Tell an index from a table, whose second column names no files."""
    lines = filter(None, map(str.strip, text[:4096].splitlines()[:_SAMPLE_LINES]))
    targets = [entry[2] if (entry := _ENTRY.fullmatch(line)) else "" for line in lines]
    present = [target for target in targets if target and os.path.isfile(_locate(target, path))]
    if 2 * len(present) > len(targets):
        return True
    if targets and all(target.startswith("../") for target in targets):
        if present:
            return True
        raise MissingError(f"{path} lists messages that are not there, such as {_locate(targets[0], path)}.")
    return False


def read_index(text: str, path: str) -> Iterator[Item | Skipped]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if entry := _ENTRY.fullmatch(line):
            yield from read_file(File(_locate(entry[2], path), True, float(number)), entry[1])
        elif line:
            yield Skipped(f"{path}:{number}", "no label")


def _locate(target: str, index: str) -> str:
    folder = os.path.dirname(index)
    # Through a link, ".." is the parent of the folder that the link points to.
    if os.path.islink(folder):
        folder = os.path.realpath(folder)
    return os.path.normpath(os.path.join(folder, target.replace("\\", "/").replace("\0", "")))
