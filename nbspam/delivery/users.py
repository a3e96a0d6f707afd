"""A folder of personal models, one for each user name, of which the most recently used stay in memory."""

import os
import re
import threading
from copy import deepcopy
from hashlib import sha256
from typing import NamedTuple

from nbspam import limits
from nbspam.api.loading import as_text_model, model_of
from nbspam.delivery.pipe import Complain
from nbspam.delivery.served import Version, version_of
from nbspam.errors import NbspamError, UsageError, describe
from nbspam.model.knowledge import Knowledge
from nbspam.model.text_model import TextModel
from nbspam.store.reading import read

# Some file systems ignore case, so capitals are escaped. So are a first dot, which hides a file, and a first dash.
_ESCAPED = re.compile(rb"[^a-z0-9@._+-]|^[.-]")
# With its suffixes, and those of its draft and backup, a name stays within the 255 bytes that file systems allow.
_LONGEST_NAME = 200
# What a model's Python objects take, beside its columns.
_OVERHEAD_BYTES = 2**16


def file_name(user: str) -> str:
    """No two users share one, and none is a path."""
    name = user.encode(errors="surrogateescape")
    escaped = _ESCAPED.sub(lambda found: b"%%%02x" % ord(found[0]), name).decode()
    if len(escaped) > _LONGEST_NAME:
        escaped = f"{escaped[: _LONGEST_NAME // 2]}~{sha256(name).hexdigest()}"
    return f"{escaped}.npz"


class _Entry(NamedTuple):
    version: Version
    model: TextModel

    @property
    def size(self) -> int:
        return self.version.size + _OVERHEAD_BYTES


class Users:
    def __init__(self, folder: str, complain: Complain) -> None:
        if not folder or (os.path.exists(folder) and not os.path.isdir(folder)):
            raise UsageError(f'--users takes a folder, and "{folder}" is not one.')
        self._folder, self._complain = os.path.abspath(os.path.expanduser(folder)), complain
        self._base: TextModel | None = None
        self._entries: dict[str, _Entry] = {}
        """By path, from the least to the most recently used."""
        self._bytes = 0
        self._lock = threading.Lock()

    def path(self, user: str) -> str:
        return os.path.join(self._folder, file_name(user))

    def model(self, user: str, base: TextModel) -> TextModel:
        """The user's model, for which the base stands in while there is none or it cannot be used."""
        path = self.path(user)
        version = version_of(path)
        with self._lock:
            if base is not self._base:
                self._base, self._entries, self._bytes = base, {}, 0
            entry = self._take(path)
            if not version or not version.size:
                return base
            if not entry or entry.version != version:
                # If the folder also holds the base, a user may have its name.
                entry = _Entry(version, base if version == version_of(base.path) else self._load(path, base))
            self._keep(path, entry)
            return entry.model

    def _take(self, path: str) -> _Entry | None:
        if entry := self._entries.pop(path, None):
            self._bytes -= entry.size
        return entry

    def _keep(self, path: str, entry: _Entry) -> None:
        while self._entries and self._bytes + entry.size > limits.PERSONAL_MODEL_BYTES:
            self._take(next(iter(self._entries)))
        self._entries[path] = entry
        self._bytes += entry.size

    def _load(self, path: str, base: TextModel) -> TextModel:
        try:
            stored = read(path)
            if isinstance(stored, Knowledge):
                # A copy lies in memory, and so keeps no file open. A verdict has no use for the corrections' text.
                stored = deepcopy(stored._replace(journal=()))
            return as_text_model(model_of(stored, path, base), path)
        except Exception as error:
            self._complain(NbspamError(f"{describe(error)} The base judges this user's mail."))
            return base
