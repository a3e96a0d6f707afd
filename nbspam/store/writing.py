"""Write a model file, and keep a backup of the one that it replaces."""

import os
import re
from collections.abc import Callable
from os.path import realpath
from typing import BinaryIO

from nbspam.bayes.data import ModelData
from nbspam.bayes.lexicon import with_lexicon
from nbspam.errors import ModelError, NewerModelError, UsageError, WriteError
from nbspam.items import cannot_read
from nbspam.store import npz
from nbspam.store.files import Path, back_up, backup_path, is_vacant, model_path, replacing
from nbspam.store.loading import Stored, is_model, model_of, read

# Both kinds of file name their format within so many bytes.
_START_BYTES = 1_000


def check_name(path: str) -> None:
    if not path.lower().endswith((".npz", ".json")):
        raise UsageError(f"a model's name must end in .npz or .json, and {path} does not.")


def is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def write(draft: BinaryIO, stored: Stored, path: str) -> None:
    """In the format that the suffix of `path` names."""
    _keep_older_format(path)
    if isinstance(stored, ModelData) and not is_json(path):
        npz.write_archive(draft, *npz.to_members(stored))
        return
    from nbspam.store import document, gaussian

    if isinstance(stored, ModelData):
        document.write_document(draft, document.to_document(stored))
    elif is_json(path):
        rows = [f"{row:016x}" for row in stored.rows.tolist()]
        document.write_document(draft, gaussian.to_header(stored) | {"rows": rows})
    else:
        npz.write_archive(draft, gaussian.to_header(stored), {"rows": stored.rows})


def write_with_backup(draft: BinaryIO, stored: Stored, path: str) -> None:
    write(draft, stored, path)
    draft.flush()
    # A damaged model must not take the place of a backup that may be the only way back.
    if holds_model(path) and not (holds_model(backup_path(path)) and _is_damaged(path)):
        back_up(path, backup_path(path))


def holds_model(path: str) -> bool:
    """Whether a model is there to be replaced. Anything else with content is refused."""
    try:
        if is_vacant(path):
            return False
        if os.path.isfile(path) and is_model(path):
            return True
    except OSError as error:
        raise cannot_read(path, error) from error
    raise WriteError(f"{path} is not an nbspam model, so it is not replaced. Choose another name, or remove it.")


def _keep_older_format(path: str) -> None:
    """The version that wrote the file could not open what replaces it, so a copy is the way back to that version."""
    if holds_model(path):
        with open(path, "rb") as file:
            found = re.search(rb'"format_version":\s*(\d+)', file.read(_START_BYTES))
        if found and int(found[1]) < npz.FORMAT_VERSION:
            back_up(path, f"{os.path.realpath(path)}.format{int(found[1])}.bak")


def _is_damaged(path: str) -> bool:
    try:
        read(path, check_all=True)
    except ModelError as error:
        return not isinstance(error, NewerModelError)
    return False


def save(stored: Callable[[], Stored], target: Path) -> str:
    """What is saved is asked for under the target's lock, in case it is read from that very file."""
    path = model_path(target)
    check_name(path)
    with replacing(path) as draft:
        holds_model(path)
        data = stored()
        if isinstance(data, ModelData) and data.base and realpath(data.base.path) == realpath(path):
            raise WriteError(f"{path} is the base of this personal model, so it is not replaced. Choose another name.")
        if isinstance(data, ModelData) and not is_json(path):
            data = with_lexicon(data)
        write_with_backup(draft, data, path)
    return path


def export(target: Path, *, model: Path | None = None) -> str:
    """Write a lossless copy of a model, as npz or JSON by the target's suffix. Returns the copy's path."""
    source = model_path(model)

    def checked() -> Stored:
        model_of(stored := read(source, check_all=True), source)
        return stored

    return save(checked, target)
