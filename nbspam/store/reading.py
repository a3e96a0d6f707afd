"""Open a model file of any kind and format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from nbspam.errors import MissingError, ModelError, UsageError
from nbspam.model.column import Column
from nbspam.model.knowledge import Knowledge
from nbspam.sources.item import cannot_read
from nbspam.store import npz
from nbspam.store.archive import damaged, read_archive, starts_like_archive
from nbspam.store.header import FORMAT, check_versions

if TYPE_CHECKING:
    from nbspam.model.gaussian_model import GaussianModel

Stored: TypeAlias = "Knowledge | GaussianModel"

_START_BYTES = 200


def read(path: str, *, check_all: bool = False) -> Stored:
    """Of an npz file, next to nothing is read until it is needed, unless all of it is to be checked."""
    try:
        with open(path, "rb", buffering=0) as file, as_damage(path):
            start = file.read(_START_BYTES)
            if starts_like_archive(start):
                stored = _from_archive(file, path, check_all)
            elif _starts_like_json(start):
                stored = _from_json(start + file.read(), path)
            else:
                raise ModelError(f"{path} is not an nbspam model, or its start is damaged.")
            if isinstance(stored, Knowledge) and not _fits_together(stored):
                raise damaged(path, "its parts do not fit together")
            return stored
    except FileNotFoundError:
        raise MissingError(f"there is no model at {path}. Make one with nbspam train, or name one with -m.") from None
    except OSError as error:
        raise cannot_read(path, error) from error


def is_model(path: str) -> bool:
    """Whether a file is one of ours, even if it is damaged."""
    with open(path, "rb") as file:
        start = file.read(_START_BYTES)
    return starts_like_archive(start) or _starts_like_json(start)


@contextmanager
def as_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, RecursionError, UsageError) as error:
        raise damaged(path, "it is cut off or malformed") from error


def _starts_like_json(start: bytes) -> bool:
    return b"".join(start.removeprefix(b"\xef\xbb\xbf").split()).startswith(b'{"format":"%b"' % FORMAT.encode())


def _from_archive(file: BinaryIO, path: str, check_all: bool) -> Stored:
    header, members = read_archive(file, path)
    check_versions(header, path)
    for member in members.values() if check_all else ():
        for _ in member.blocks():
            pass
    if "columns" in header:
        from nbspam.store import gaussian

        return gaussian.from_header(header, members["rows"], path)
    if header["format_version"] == 1:
        from nbspam.store import format1

        return format1.from_members(header, members, path)
    return npz.from_members(header, members, path)


def _from_json(data: bytes, path: str) -> Stored:
    from nbspam.methods.lexicon import build_table
    from nbspam.store import document, format1, gaussian, jsonfile

    values = jsonfile.read_document(data, path)
    if "columns" in values:
        return gaussian.from_header(values, Column.listing("Q", (int(row, 16) for row in values["rows"])), path)
    knowledge: Knowledge = (format1 if values["format_version"] == 1 else document).from_document(values, path)
    if not knowledge.user_dict:
        return knowledge
    lexicon, total = build_table(knowledge.user_dict)
    return knowledge._replace(lexicon=lexicon, lexicon_total=total)


def _fits_together(knowledge: Knowledge) -> bool:
    tables = (knowledge.pinned, knowledge.contacts, knowledge.junked, knowledge.lexicon)
    return all(len(keys) == len(values) for keys, values in tables) and all(
        layer.counts.shape == (len(layer.classes), len(layer.keys))
        and len(layer.classes) == len(layer.messages) == len(layer.weights)
        and all(isinstance(name, str) for name in layer.classes)
        and all(type(total) is int and abs(total) < 2**62 for total in (*layer.messages, *layer.weights))
        for layer in (knowledge.trained, knowledge.taught)
    )
