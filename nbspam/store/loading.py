"""Open a model file of any kind and format."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

from nbspam.bayes.data import Base, Column, ModelData
from nbspam.bayes.model import Model, TextModel
from nbspam.bayes.settings import Settings
from nbspam.errors import MissingError, ModelError, UsageError
from nbspam.items import cannot_read
from nbspam.store import npz
from nbspam.store.files import Path, is_vacant, model_path
from nbspam.store.npz import FORMAT, check_versions, damaged, read_archive, starts_like_archive
from nbspam.system import WINDOWS, open_to_read

if TYPE_CHECKING:
    from nbspam.bayes.gaussian import GaussianModel

Stored: TypeAlias = "ModelData | GaussianModel"

_START_BYTES = 200


def read(path: str, *, check_all: bool = False) -> Stored:
    """Of an npz file, next to nothing is read until it is needed, unless all of it is to be checked."""
    try:
        with open_to_read(path) as file, _as_damage(path):
            start = file.read(_START_BYTES)
            if starts_like_archive(start):
                stored = _from_archive(file, path, check_all)
            elif _starts_like_json(start):
                stored = _from_json(start + file.read(), path)
            else:
                raise ModelError(f"{path} is not an nbspam model, or its start is damaged.")
            if isinstance(stored, ModelData) and not _fits_together(stored):
                raise damaged(path, "its parts do not fit together")
            return stored
    except FileNotFoundError:
        raise MissingError(f"there is no model at {path}. Make one with nbspam train, or name one with -m.") from None
    except OSError as error:
        raise cannot_read(path, error) from error


def is_model(path: str) -> bool:
    """Whether a file is one of ours, even if it is damaged."""
    with open_to_read(path) as file:
        start = file.read(_START_BYTES)
    return starts_like_archive(start) or _starts_like_json(start)


@contextmanager
def _as_damage(path: str) -> Iterator[None]:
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

        return gaussian.from_header(header, members["rows"])
    if header["format_version"] == 1:
        from nbspam.store import format1

        return _with_aliases(format1.from_members(header, members), header)
    return _with_aliases(npz.from_members(header, members), header)


def _from_json(text: bytes, path: str) -> Stored:
    from nbspam.bayes.lexicon import with_table
    from nbspam.store import document, format1, gaussian

    values = document.read_document(text, path)
    if "columns" in values:
        return gaussian.from_header(values, Column.listing("Q", (int(row, 16) for row in values["rows"])))
    data: ModelData = (format1 if values["format_version"] == 1 else document).from_document(values)
    data = _with_aliases(data, values)
    return with_table(data) if data.user_dict else data


def _with_aliases(data: ModelData, header: dict[str, Any]) -> ModelData:
    if not header.get("has_text_digests", True):
        return data
    from nbspam.store.format1 import aliases_of

    return data._replace(aliases=aliases_of)


def _fits_together(data: ModelData) -> bool:
    return all(len(keys) == len(values) for keys, values in data.tables().values()) and all(
        layer.counts.shape == (len(layer.classes), len(layer.keys))
        and len(layer.classes) == len(layer.messages) == len(layer.weights)
        and all(isinstance(name, str) for name in layer.classes)
        and all(type(total) is int and abs(total) < 2**62 for total in (*layer.messages, *layer.weights))
        for layer in (data.trained, data.taught)
    )


def load(path: Path | None = None, *, base: Path | None = None) -> Model:
    """Open a model to classify with. The `base` stands in for a personal model that does not exist yet."""
    model = open_model(model_path(path), None if base is None else model_path(base))
    model.hold()
    return model


def open_model(path: str, base: str | None = None, *, check_all: bool = False) -> Model:
    """Like `load`, but quick at any size, since the file is searched in place. For a process that soon ends."""
    if base and is_vacant(path):
        return open_base(base)
    return model_of(_with_base_found(read(path, check_all=check_all), base), path)


def _with_base_found(stored: Stored, base: str | None) -> Stored:
    """Where the base that a personal model names has gone, the one that is given takes its place."""
    if base and isinstance(stored, ModelData) and stored.base and not os.path.exists(stored.base.path):
        return stored._replace(base=stored.base._replace(path=os.path.abspath(base)))
    return stored


def model_of(stored: Stored, path: str, base: TextModel | None = None) -> Model:
    """A personal model opens the base that it names, unless that is given."""
    if not isinstance(stored, ModelData):
        return stored
    if stored.base:
        base = base or open_base(stored.base.path, path)
        if base.settings.method != stored.settings.method or not set(stored.base.classes) <= set(base.classes):
            raise ModelError(
                f"{path} no longer fits its base {stored.base.path}, which now has another method or other classes. "
                "Train the base as before, or remove the personal model."
            )
        stored = stored._replace(settings=base.settings._replace(max_tokens=stored.settings.max_tokens))
    with _as_damage(path):
        return TextModel(stored, base if stored.base else None)


def open_base(path: str, personal: str = "a personal model") -> TextModel:
    try:
        stored = read(path)
    except MissingError as error:
        cause = str(error) if os.path.exists(path) else f"there is no model at {path}. Name its place with --base."
        raise MissingError(f"the base of {personal} cannot be opened: {cause}") from None
    if not isinstance(stored, ModelData) or stored.base:
        raise UsageError(f"{path} cannot be a base, which must be a model of mail and no personal model itself.")
    base = as_text_model(model_of(stored, path), path)
    base.path = os.path.abspath(path)
    return base


def open_to_change(path: str, if_missing: Settings | None, base: str | TextModel | None) -> TextModel:
    """Where there is no model, a personal one is started if there is a `base`, and else one with these settings.

    The base is its path, or a model from `open_base`, which then judges even if the personal model names another.
    """
    opened, base = (base, base.path) if isinstance(base, TextModel) else (None, base)
    if base and os.path.realpath(base) == os.path.realpath(path):
        raise UsageError(f"{path} is both the model and the base. Name a file for the personal model with -m.")
    stored: Stored
    if is_vacant(path) and base:
        opened = opened or open_base(base, path)
        stored = ModelData(opened.settings, base=Base(opened.path, opened.data.fingerprint(), opened.classes))
    else:
        stored = ModelData(if_missing) if if_missing and is_vacant(path) else _with_base_found(read(path), base)
    if opened and isinstance(stored, ModelData) and stored.base:
        stored = stored._replace(base=stored.base._replace(path=opened.path))
    return as_text_model(model_of(stored, path, opened), path)


def stands_alone(path: str) -> bool:
    """Whether there is a model at `path` that rests on no base."""
    return not is_vacant(path) and not getattr(read(path), "base", None)


def load_text_model(path: str, base: str | None = None) -> TextModel:
    return as_text_model(open_model(path, base), path)


def as_text_model(model: Model, path: str) -> TextModel:
    if not isinstance(model, TextModel):
        raise UsageError(f"{path} is a Gaussian model, for rows of numbers. This command needs a model of mail.")
    return model


class Version(NamedTuple):
    """What tells one state of a file from the next."""

    inode: int
    size: int
    changed: int


def version_of(path: str) -> Version | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    # On Windows, ctime is when the file was made.
    return Version(status.st_ino, status.st_size, status.st_mtime_ns if WINDOWS else status.st_ctime_ns)


class LiveModel:
    """A model for a process that keeps running. It is opened again whenever its file or its base has changed."""

    def __init__(
        self, path: str, base: str | None = None, opener: Callable[[str, str | None], TextModel] = load_text_model
    ) -> None:
        self.path, self._base, self._open = path, base, opener
        self._versions: dict[str, Version | None] = {path: None}
        self.latest: TextModel | None = None
        """The last that could be opened."""

    def current(self) -> TextModel:
        """A change that cannot be opened raises once. After that the model from before it stays in use."""
        versions = {path: version_of(path) for path in self._versions}
        if self.latest is None or versions != self._versions:
            self._versions = versions
            self.latest = self._open(self.path, self._base)
            if base := (self.latest.base or self.latest).path:
                versions.setdefault(base, version_of(base))
        return self.latest
