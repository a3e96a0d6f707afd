"""All that sorting asks of the model. Nothing is imported or opened until it is needed."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nbspam.errors import DataError, UsageError, listed
from nbspam.sorting.decisions import HAM, SPAM
from nbspam.sources.item import Item, Skipped
from nbspam.store.location import is_vacant

if TYPE_CHECKING:
    from nbspam.model.text_model import TextModel
    from nbspam.model.verdict import Verdict
    from nbspam.text.message import Message


class Classifier:
    def __init__(self, path: str, base: str | None = None) -> None:
        self.path = path
        self._base = base
        self._loaded: tuple[object, TextModel] | None = None

    def folder(self) -> str:
        return os.path.dirname(os.path.realpath(self.path))

    def exists(self) -> bool:
        return bool(self._base) or not is_vacant(self.path)

    def sizes(self) -> dict[str, int]:
        """How many messages the model has of spam, and of all else."""
        if not self.exists():
            return {SPAM: 0, HAM: 0}
        model = self._model()
        if model.spam is None and len(model.classes) > 1:
            raise UsageError(
                f"sort needs a spam class, and the model has {listed(model.classes)}. Train with --spam-label."
            )
        sizes = model.sizes
        spam = 0 if model.spam is None else sizes[model.classes[model.spam]]
        return {SPAM: spam, HAM: sum(sizes.values()) - spam}

    def judge(self, message: "Message", min_confidence: float) -> "Verdict":
        return self._model().judge([message], min_confidence)[0]

    def load(self) -> None:
        """Do now what the next message would otherwise wait for."""
        if self.exists():
            self._model()

    def train(self, items: Callable[[], Iterable[Item | Skipped]]) -> dict[str, int]:
        """Make the model, and return its messages by class."""
        from nbspam.api.training import train_items

        try:
            return train_items(items(), self.path).messages
        except DataError:
            # Training needs two classes, and a new mailbox may have one.
            self.teach((item, False) for item in items() if isinstance(item, Item))
            return self.sizes()

    def teach(self, lessons: Iterable[tuple[Item, bool]]) -> set[str]:
        """Teach each item its label, as a correction or not. Returns the sources of those that were news."""
        from nbspam.api.learning import Lesson, teach

        named = (Lesson(item, item.label, is_correction) for item, is_correction in lessons)
        changes, _ = teach(named, self.path, base=self._base)
        return {change.source for change in changes if change.action != "known"}

    def _model(self) -> "TextModel":
        """The model as it is now, which `learn` or `train` may have replaced meanwhile."""
        from nbspam.api.loading import load_text_model

        version = [_version(path) for path in (self.path, self._base) if path]
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = (version, load_text_model(self.path, self._base))
        return self._loaded[1]


def _version(path: str) -> tuple[int, int] | None:
    found = os.stat(path) if os.path.exists(path) else None
    return found and (found.st_ino, found.st_ctime_ns)


@contextmanager
def scratch_classifier(path: str, base: str | None) -> Iterator[Classifier]:
    """For a dry run: a copy of the model, which can be taught."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, os.path.basename(path))
        if os.path.exists(path):
            shutil.copyfile(path, copy)
        yield Classifier(copy, base)
