"""What each spamd request is answered with, and by whose model."""

import os
import re
import threading
from copy import deepcopy
from hashlib import sha256
from time import perf_counter
from typing import NamedTuple

from nbspam import limits
from nbspam.bayes.data import ModelData
from nbspam.bayes.model import TextModel
from nbspam.corrections.learning import Change, correct, read_lessons
from nbspam.delivery.counts import count_verdict
from nbspam.delivery.log import Log
from nbspam.delivery.protocol import PONG, Refusal, Request, reply, verdict_reply
from nbspam.delivery.stamp import Complain, Stamp
from nbspam.errors import NbspamError, UsageError, describe
from nbspam.items import Item
from nbspam.store import loading
from nbspam.store.loading import LiveModel, Version, load_text_model, open_base, version_of

# Loads the parsers and segmenters once, before the workers are forked, so that no request waits for them.
_WARM_UP = 'Content-Type: text/html\n\n<p style="color:red">我們的服務正在預熱 warm</p>'.encode("gbk")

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
            stored = loading.read(path)
            if isinstance(stored, ModelData):
                # A copy lies in memory, and so keeps no file open. A verdict has no use for the corrections' text.
                stored = deepcopy(stored._replace(journal=()))
            return loading.as_text_model(loading.model_of(stored, path, base), path)
        except Exception as error:
            self._complain(NbspamError(f"{describe(error)} The base judges this user's mail."))
            return base


class Service:
    def __init__(
        self,
        path: str,
        complain: Complain,
        *,
        min_confidence: float | None,
        allow_tell: bool,
        users: str | None,
        quiet: bool,
    ) -> None:
        """`users` is the folder of the personal models, if each user has one."""
        self.complain, self._min_confidence, self._allow_tell = complain, min_confidence, allow_tell
        self._log = None if quiet else Log()
        self._users = None if users is None else Users(users, complain)
        self._served = LiveModel(path, opener=self._open)
        self._loading = threading.Lock()
        # A server whose own model takes corrections may start from nothing, as `learn` does.
        if self._users or not allow_tell or os.path.exists(path):
            self._current()

    def answer(self, request: Request) -> bytes:
        try:
            if request.verb == "PING":
                return PONG
            return self._tell(request) if request.verb == "TELL" else self._check(request)
        except Refusal as refusal:
            if self._log:
                self._log.write(request, "none", None, 0, "error=refused")
            return refusal.reply
        except Exception as error:
            self.complain(error)
            code = error.exit_code if isinstance(error, NbspamError) else os.EX_SOFTWARE
            return Refusal(code, "see the server's log").reply

    def _current(self) -> TextModel:
        with self._loading:
            try:
                return self._served.current()
            except NbspamError as error:
                if not self._served.latest:
                    raise
                self.complain(NbspamError(f"{error} The model in memory stays in use."))
                return self._served.latest

    def _open(self, path: str, _base: str | None) -> TextModel:
        model = open_base(path) if self._users else load_text_model(path)
        model.warm()
        model.classify(_WARM_UP)
        return model

    def _check(self, request: Request) -> bytes:
        start, min_confidence = perf_counter(), self._min_confidence
        try:
            served = self._current()
            model = self._users.model(request.user, served) if self._users and request.user else served
            verdict = model.classify(request.message, min_confidence)
            stamp, log_odds, note = Stamp.of(verdict, min_confidence), verdict.log_odds, ""
        except Exception as error:
            self.complain(error)
            stamp = Stamp.failed(error)
            log_odds, note = None, stamp.details
        if self._users and request.user:
            outcome = "junked" if stamp.is_spam else "unsure" if stamp.label == "unsure" else "kept"
            count_verdict(self._users.path(request.user), outcome)
        if self._log:
            self._log.write(request, stamp.label, log_odds, perf_counter() - start, note)
        return verdict_reply(request, stamp, _body(request, stamp))

    def _tell(self, request: Request) -> bytes:
        if not self._allow_tell:
            raise Refusal(os.EX_NOPERM, "TELL needs --allow-tell")
        if self._users and not request.user:
            raise Refusal(os.EX_NOPERM, "TELL needs a User")
        start, label = perf_counter(), _label_to_teach(request)
        change = self._correct(request, label)
        if self._log:
            note = f"action={change.action}"
            self._log.write(request, label or "none", change.after.log_odds, perf_counter() - start, note)
        if change.action in ("known", "unknown"):
            return reply()
        return reply("DidSet: local" if label else "DidRemove: local")

    def _correct(self, request: Request, label: str | None) -> Change:
        path = self._users.path(request.user) if self._users else self._served.path
        base = self._current() if self._users else None
        lessons, skipped = read_lessons(label, [Item("TELL", request.message)])
        if skipped:
            raise Refusal(os.EX_DATAERR, f"the message is {skipped[0].reason}")
        return correct(lessons, path, base=base)[0]


def _label_to_teach(request: Request) -> str | None:
    """None if the message is to be forgotten."""
    to_set, to_remove = ("local" in request.fields.get(name, "").lower() for name in ("set", "remove"))
    label = request.fields.get("message-class", "").lower()
    if to_set == to_remove or (to_set and label not in ("spam", "ham")):
        raise Refusal(os.EX_PROTOCOL, "TELL needs Remove: local, or Set: local and a Message-class")
    return label if to_set else None


def _body(request: Request, stamp: Stamp) -> bytes | None:
    """Anyone who can connect can ask, so no reply names a token."""
    if request.verb == "CHECK":
        return None
    if request.verb == "SYMBOLS":
        return b"NBSPAM_SPAM" if stamp.is_spam else b"NBSPAM_UNSURE" if stamp.label == "unsure" else b"NBSPAM_HAM"
    if request.verb.startswith("REPORT"):
        wanted = stamp.is_spam or request.verb == "REPORT"
        return stamp.fields(spamassassin=False)[0].encode() + b"\n" if wanted else b""
    return stamp.onto(request.message if request.verb == "PROCESS" else _header(request.message), spamassassin=True)


def _header(message: bytes) -> bytes:
    """spamc appends what follows its own idea of the empty line, so any other cut would drop or repeat text."""
    empty = re.search(rb"\n\n|\r\n\r\n", message)
    return message[: empty.end()] if empty else message
