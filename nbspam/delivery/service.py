"""What each spamd request is answered with."""

import os
import re
from collections.abc import Callable

from nbspam.api.learning import apply
from nbspam.api.loading import load_text_model
from nbspam.delivery.protocol import PONG, Refusal, Request, reply, verdict_reply
from nbspam.delivery.stamp import Stamp
from nbspam.errors import NbspamError
from nbspam.model.text_model import TextModel
from nbspam.sources.item import Item

# Loads the parsers and segmenters once, before the workers are forked, so that no request waits for them.
_WARM_UP = 'Content-Type: text/html; charset=utf-8\n\n<p style="color:red">預熱 warm</p>'


class Service:
    def __init__(
        self, path: str, min_confidence: float, allow_tell: bool, complain: Callable[[Exception], None]
    ) -> None:
        self._path, self._min_confidence, self._allow_tell = path, min_confidence, allow_tell
        self.complain = complain
        self._version = self._file_version()
        # A server that takes corrections may start from nothing, as `learn` does.
        self._model = None if allow_tell and not self._version else self._load()

    def answer(self, request: Request) -> bytes:
        try:
            if request.verb == "PING":
                return PONG
            return self._tell(request) if request.verb == "TELL" else self._check(request)
        except Refusal as refusal:
            return refusal.reply
        except Exception as error:
            self.complain(error)
            code = error.exit_code if isinstance(error, NbspamError) else os.EX_SOFTWARE
            return Refusal(code, "see the server's log").reply

    def _check(self, request: Request) -> bytes:
        try:
            stamp = Stamp.of(self._current().classify(request.message, self._min_confidence), self._min_confidence)
        except Exception as error:
            self.complain(error)
            stamp = Stamp.failed(error)
        return verdict_reply(request, stamp, _body(request, stamp))

    def _tell(self, request: Request) -> bytes:
        if not self._allow_tell:
            raise Refusal(os.EX_NOPERM, "TELL needs --allow-tell")
        to_set, to_remove = ("local" in request.fields.get(name, "").lower() for name in ("set", "remove"))
        kind = request.fields.get("message-class", "").lower()
        if to_set == to_remove or (to_set and kind not in ("spam", "ham")):
            raise Refusal(os.EX_PROTOCOL, "TELL needs Remove: local, or Set: local and a Message-class")
        changes, skipped = apply(
            self._label(kind) if to_set else None, [Item("TELL", request.message)], self._path, jobs=1
        )
        if skipped:
            raise Refusal(os.EX_DATAERR, f"the message is {skipped[0].reason}")
        if changes[0].action in ("known", "unknown"):
            return reply()
        return reply("DidSet: local" if to_set else "DidRemove: local")

    def _label(self, kind: str) -> str:
        """The protocol has only "ham" for the other of two classes, whatever the model calls it."""
        if kind == "ham" and os.path.exists(self._path):
            # The file is what gets corrected, and it may be newer than the model in memory.
            model = load_text_model(self._path)
            if model.spam is not None and len(model.classes) == 2:
                return model.classes[1 - model.spam]
        return kind

    def _current(self) -> TextModel:
        """The newest model that loads. A damaged one is reported once, and the old one stays."""
        version = self._file_version()
        if self._model is None:
            self._model, self._version = self._load(), version
        elif version != self._version:
            self._version = version
            try:
                self._model = self._load()
            except NbspamError as error:
                self.complain(NbspamError(f"{error} The model in memory stays in use."))
        return self._model

    def _load(self) -> TextModel:
        model = load_text_model(self._path)
        model.warm()
        model.classify(_WARM_UP)
        return model

    def _file_version(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns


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
