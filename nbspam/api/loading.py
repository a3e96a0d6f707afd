"""Find a model file and open it."""

import os

from nbspam.errors import MissingError, ModelError, UsageError
from nbspam.methods import choose
from nbspam.model.classifier import Model
from nbspam.model.knowledge import Knowledge
from nbspam.model.text_model import TextModel
from nbspam.store.location import is_vacant
from nbspam.store.location import model_path as model_path
from nbspam.store.reading import Stored, as_damage, read

Path = str | os.PathLike[str]


def load(path: Path | None = None, *, base: Path | None = None) -> Model:
    """Open a model to classify with. The `base` stands in for a personal model that does not exist yet."""
    model = open_model(model_path(path), base and model_path(base))  # type: ignore[arg-type]
    model.hold()
    return model


def open_model(path: str, base: str | None = None, *, check_all: bool = False) -> Model:
    """Like `load`, but quick at any size, since the file is searched in place. For a process that soon ends."""
    if base and is_vacant(path):
        return open_base(base)
    return model_of(with_base_found(read(path, check_all=check_all), base), path)


def with_base_found(stored: Stored, base: str | None) -> Stored:
    """Where the base that a personal model names has gone, the one that is given takes its place."""
    if base and isinstance(stored, Knowledge) and stored.base and not os.path.exists(stored.base.path):
        return stored._replace(base=stored.base._replace(path=os.path.abspath(base)))
    return stored


def model_of(stored: Stored, path: str, base: TextModel | None = None) -> Model:
    """A personal model opens the base that it names, unless that is given."""
    if isinstance(stored, Knowledge) and stored.base:
        base = base or open_base(stored.base.path, path)
        if base.settings.method != stored.settings.method or not set(stored.base.classes) <= set(base.classes):
            raise ModelError(
                f"{path} no longer fits its base {stored.base.path}, which now has another method or other classes. "
                "Train the base as before, or remove the personal model."
            )
        stored = stored._replace(settings=base.settings._replace(max_tokens=stored.settings.max_tokens))
    else:
        base = None
    with as_damage(path):
        return choose(stored.settings).model(stored, base)


def open_base(path: str, personal: str = "a personal model") -> TextModel:
    try:
        stored = read(path)
    except MissingError as error:
        cause = str(error) if os.path.exists(path) else f"there is no model at {path}. Name its place with --base."
        raise MissingError(f"the base of {personal} cannot be opened: {cause}") from None
    if not isinstance(stored, Knowledge) or stored.base:
        raise UsageError(f"{path} cannot be a base, which must be a model of mail and no personal model itself.")
    base = as_text_model(model_of(stored, path), path)
    base.path = os.path.abspath(path)
    return base


def stands_alone(path: str) -> bool:
    """Whether there is a model at `path` that rests on no base."""
    return not is_vacant(path) and not getattr(read(path), "base", None)


def load_text_model(path: str, base: str | None = None) -> TextModel:
    return as_text_model(open_model(path, base), path)


def as_text_model(model: Model, path: str) -> TextModel:
    if not isinstance(model, TextModel):
        raise UsageError(f"{path} is a Gaussian model, for rows of numbers. This command needs a model of mail.")
    return model
