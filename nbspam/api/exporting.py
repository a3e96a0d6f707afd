"""Copy a model, into either format."""

from collections.abc import Callable
from os.path import realpath

from nbspam.api.loading import Path, model_of, model_path
from nbspam.errors import WriteError
from nbspam.methods.lexicon import with_lexicon
from nbspam.model.knowledge import Knowledge
from nbspam.store import writing
from nbspam.store.reading import Stored, read
from nbspam.store.replace import replacing


def export(target: Path, *, model: Path | None = None) -> str:
    """Write a lossless copy of a model, as npz or JSON by the target's suffix. Returns the copy's path."""
    source = model_path(model)

    def checked() -> Stored:
        model_of(stored := read(source, check_all=True), source)
        return stored

    return save(checked, target)


def save(stored: Callable[[], Stored], target: Path) -> str:
    """What is saved is asked for under the target's lock, in case it is read from that very file."""
    path = model_path(target)
    writing.check_name(path)
    with replacing(path) as draft:
        writing.holds_model(path)
        knowledge = stored()
        if isinstance(knowledge, Knowledge) and knowledge.base and realpath(knowledge.base.path) == realpath(path):
            raise WriteError(f"{path} is the base of this personal model, so it is not replaced. Choose another name.")
        if isinstance(knowledge, Knowledge) and not writing.is_json(path):
            knowledge = with_lexicon(knowledge)
        writing.write_with_backup(draft, knowledge, path)
    return path
