"""Change a model's journal: under its lock, and whole or not at all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os.path import abspath, realpath
from time import time
from typing import BinaryIO, cast

from nbspam.api.loading import as_text_model, model_of, open_base, with_base_found
from nbspam.errors import UsageError
from nbspam.methods import choose, layers, teaching
from nbspam.methods.lexicon import with_lexicon
from nbspam.methods.text import TextMethod
from nbspam.model import journal
from nbspam.model.journal import Correction
from nbspam.model.knowledge import Base, Knowledge
from nbspam.model.matrix import Matrix
from nbspam.model.prior import check_prior
from nbspam.model.settings import Settings
from nbspam.model.text_model import TextModel
from nbspam.store import writing
from nbspam.store.location import is_vacant
from nbspam.store.reading import read
from nbspam.store.replace import replacing
from nbspam.text.message import Message


class Edit:
    """A model and its journal as they are so far."""

    def __init__(self, model: TextModel, jobs: int | None = 1) -> None:
        self.original = self.model = model
        self.journal = journal.from_columns(model.knowledge.journal)
        self.jobs = jobs

    def now(self) -> float:
        """The time for new corrections. Each command's is later than the last, since it is part of their ids."""
        return round(max(time(), self.journal[-1].time + 0.001 if self.journal else 0), 3)

    def set_knowledge(self, knowledge: Knowledge) -> None:
        self.model = self._method.model(knowledge, self.model.base)

    def set_journal(self, corrections: Sequence[Correction]) -> None:
        self.set_knowledge(teaching.with_journal(self.model, self._method, self.journal, corrections, self.jobs))
        self.journal = list(corrections)
        if self.model.classes:
            check_prior(self.model.settings, self.model.classes)

    def erase_trained(self, messages: Iterable[tuple[int, Message]]) -> None:
        """Take messages, given with their digests, out of the trained layer."""
        model, method = self.model, self._method
        trained = set(model.knowledge.trained.digests().tolist())
        keys = {
            digest: Matrix.of_keys([method.tokens(message, model.segmenter)], method.groups).tokens
            for digest, message in messages
            if digest in trained
        }
        if keys:
            self.set_knowledge(model.knowledge._replace(trained=layers.without_messages(model.knowledge.trained, keys)))

    @property
    def _method(self) -> TextMethod:
        return cast(TextMethod, self.model.method)


@contextmanager
def editing(
    path: str, *, new: Settings | None = None, base: str | TextModel | None = None, jobs: int | None = 1
) -> Iterator[Edit]:
    """Yield the model at `path`, and save it if it has changed.

    Where there is none, a personal model is started if there is a `base`, and else one with the `new` settings. The
    base is its path, or a model from `open_base`.
    """
    writing.check_name(path)
    with replacing(path) as draft:
        edit = Edit(_opened(path, new, base), jobs)
        yield edit
        if edit.model is not edit.original:
            _write(draft, edit.model.knowledge, path)


def _write(draft: BinaryIO, knowledge: Knowledge, path: str) -> None:
    needs_lexicon = not writing.is_json(path) and layers.vocabulary_of(knowledge.taught).knows_chinese()
    writing.write(draft, with_lexicon(knowledge) if needs_lexicon else knowledge, path)


def _opened(path: str, new: Settings | None, base: str | TextModel | None) -> TextModel:
    base_path = base.path if isinstance(base, TextModel) else base and abspath(base)
    if base_path and realpath(base_path) == realpath(path):
        raise UsageError(f"{path} is both the model and the base. Name a file for the personal model with -m.")
    if not is_vacant(path) or not (base or new):
        stored = with_base_found(read(path), base_path)
        opened = base if isinstance(base, TextModel) else None
        if opened and isinstance(stored, Knowledge) and stored.base:
            # A base that is already open is the one that judges for this model, even if the model names another.
            stored = stored._replace(base=stored.base._replace(path=opened.path))
        return as_text_model(model_of(stored, path, opened), path)
    if not base:
        assert new
        return as_text_model(choose(new).model(Knowledge(new)), path)
    shared = base if isinstance(base, TextModel) else open_base(base, path)
    knowledge = Knowledge(shared.settings, base=Base(shared.path, shared.knowledge.fingerprint(), shared.classes))
    return as_text_model(model_of(knowledge, path, shared), path)
