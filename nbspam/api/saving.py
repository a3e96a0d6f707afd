"""Write a model file, with a backup of the one that it replaces."""

import os
from typing import BinaryIO

from nbspam.api import formats
from nbspam.api.loading import Path, is_model, load_knowledge, model_path
from nbspam.errors import ModelError, NewerModelError, WriteError
from nbspam.model.replace import back_up, backup_path, replacing
from nbspam.sources.item import cannot_read


def export(target: Path, *, model: Path | None = None) -> str:
    """Write a lossless copy of a model, as npz or JSON by the target's suffix. Returns the copy's path."""
    path = model_path(target)
    formats.format_of(path)
    with replacing(path) as draft:
        holds_model(path)
        save(draft, load_knowledge(model_path(model)), path)
    return path


def holds_model(path: str) -> bool:
    """Whether a model is there to be replaced. Anything else with content is refused."""
    try:
        if not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path)):
            return False
        if os.path.isfile(path) and is_model(path):
            return True
    except OSError as error:
        raise cannot_read(path, error) from error
    raise WriteError(f"{path} is not an nbspam model, so it is not replaced. Choose another name, or remove it.")


def save(draft: BinaryIO, knowledge: formats.Knowledge, path: str) -> None:
    formats.write(draft, knowledge, formats.format_of(path))
    draft.flush()
    # A damaged model must not take the place of a backup that may be the only way back.
    if holds_model(path) and not (holds_model(backup_path(path)) and _is_damaged(path)):
        back_up(path)


def _is_damaged(path: str) -> bool:
    try:
        load_knowledge(path)
    except ModelError as error:
        return not isinstance(error, NewerModelError)
    return False
