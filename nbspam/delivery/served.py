"""The model that the server keeps in memory, and replaces when its file changes."""

import os
import threading
from collections.abc import Callable
from typing import NamedTuple

from nbspam.delivery.pipe import Complain
from nbspam.errors import NbspamError
from nbspam.model.text_model import TextModel

# Loads the parsers and segmenters once, before the workers are forked, so that no request waits for them.
_WARM_UP = 'Content-Type: text/html; charset=utf-8\n\n<p style="color:red">預熱 warm</p>'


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
    return Version(status.st_ino, status.st_size, status.st_ctime_ns)


class ServedModel:
    def __init__(self, path: str, open_model: Callable[[str], TextModel], complain: Complain) -> None:
        self.path, self._open, self._complain = path, open_model, complain
        self._model: TextModel | None = None
        self._versions: dict[str, Version | None] = {}
        """By path: of the model's file and, if it is a personal model, of its base."""
        self._loading = threading.Lock()

    def current(self) -> TextModel:
        """The newest model that loads. A damaged one is reported once, and the old one stays."""
        with self._loading:
            versions = {path: version_of(path) for path in self._versions or [self.path]}
            if self._model is None:
                self._model = self._load(versions)
            elif versions != self._versions:
                try:
                    self._model = self._load(versions)
                except NbspamError as error:
                    self._complain(NbspamError(f"{error} The model in memory stays in use."))
            return self._model

    def _load(self, versions: dict[str, Version | None]) -> TextModel:
        self._versions = versions
        model = self._open(self.path)
        if model.base:
            versions.setdefault(model.base.path, version_of(model.base.path))
        model.warm()
        model.classify(_WARM_UP)
        return model
