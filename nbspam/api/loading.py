"""Find a model file and open it."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nbspam.errors import MissingError, ModelError, UsageError
from nbspam.model.archive import Archive, damaged, starts_like_archive
from nbspam.model.classifier import Model
from nbspam.model.header import read_header
from nbspam.model.jsonfile import read_document, starts_like_json_model
from nbspam.sources.item import cannot_read

if TYPE_CHECKING:
    from nbspam.gaussian.model import GaussianModel
    from nbspam.training.state import State

Path = str | os.PathLike[str]

_START_BYTES = 200


def model_path(path: Path | None = None) -> str:
    """The path given, else $NBSPAM_MODEL, else the model in the XDG data folder."""
    if path is not None and not os.fspath(path):
        raise UsageError("the model's path is empty.")
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    folder = os.environ.get("XDG_DATA_HOME", "")
    return os.path.join(
        folder if os.path.isabs(folder) else os.path.expanduser("~/.local/share"), "nbspam", "model.npz"
    )


def load(path: Path | None = None) -> "Model | GaussianModel":
    """Open a model to classify with. An npz file is mapped, not read, so this is quick at any size."""
    return open_model(model_path(path))


def open_model(path: str, *, in_memory: bool = False) -> "Model | GaussianModel":
    """A model that is kept for long is held `in_memory`, since a mapped file can be overwritten under its reader."""
    with _as_damage(path):
        data = _contents(path, in_memory)
        if starts_like_archive(data[:_START_BYTES]):
            archive = Archive(data, path)
            if read_header(archive.header, path)[0].method != "gaussian":
                return Model(archive)
        from nbspam.api.formats import text_model
        from nbspam.training.state import State

        knowledge = _knowledge(data, path)
        return text_model(knowledge, path) if isinstance(knowledge, State) else knowledge


def load_text_model(path: str, *, in_memory: bool = False) -> Model:
    model = open_model(path, in_memory=in_memory)
    if not isinstance(model, Model):
        raise UsageError(f"{path} is a Gaussian model, for rows of numbers. This command needs a model of mail.")
    return model


def load_knowledge(path: str) -> "State | GaussianModel":
    """All that a model file holds, checked whole."""
    with _as_damage(path):
        return _knowledge(_contents(path, in_memory=False), path)


def is_model(path: str) -> bool:
    """Whether a file is one of ours, even if it is damaged."""
    with open(path, "rb") as file:
        start = file.read(_START_BYTES)
    return starts_like_archive(start) or starts_like_json_model(start)


def _knowledge(data: mmap.mmap | bytes, path: str) -> "State | GaussianModel":
    from nbspam.api import formats

    if starts_like_archive(data[:_START_BYTES]):
        return formats.from_archive(Archive(data, path))
    return formats.from_document(read_document(bytes(data), path), path)


def _contents(path: str, in_memory: bool) -> mmap.mmap | bytes:
    try:
        if not is_model(path):
            raise ModelError(f"{path} is not an nbspam model, or its start is damaged.")
        with open(path, "rb", buffering=0) as file:
            return file.read() if in_memory else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except FileNotFoundError:
        raise MissingError(f"there is no model at {path}. Make one with nbspam train, or name one with -m.") from None
    except OSError as error:
        raise cannot_read(path, error) from error


@contextmanager
def _as_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, RecursionError, UsageError) as error:
        raise damaged(path, "it is cut off or malformed") from error
