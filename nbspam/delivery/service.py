"""What each spamd request is answered with."""

import os
import re
from time import perf_counter
from typing import NamedTuple

from nbspam.api.learning import Change, Lesson, apply, teach
from nbspam.api.loading import load_text_model, open_base
from nbspam.delivery.log import Log
from nbspam.delivery.pipe import Complain
from nbspam.delivery.protocol import PONG, Refusal, Request, reply, verdict_reply
from nbspam.delivery.served import ServedModel
from nbspam.delivery.stamp import Stamp
from nbspam.delivery.users import Users
from nbspam.errors import NbspamError
from nbspam.model.text_model import TextModel
from nbspam.sources.item import Item


class Options(NamedTuple):
    min_confidence: float
    allow_tell: bool
    users: str | None
    """The folder of the personal models, if each user has one."""
    quiet: bool


class Service:
    def __init__(self, path: str, options: Options, complain: Complain) -> None:
        self._options, self.complain = options, complain
        self._log = None if options.quiet else Log()
        self._users = None if options.users is None else Users(options.users, complain)
        self._served = ServedModel(path, open_base if self._users else load_text_model, complain)
        # A server whose own model takes corrections may start from nothing, as `learn` does.
        if self._users or not options.allow_tell or os.path.exists(path):
            self._served.current()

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

    def _check(self, request: Request) -> bytes:
        start, min_confidence = perf_counter(), self._options.min_confidence
        try:
            verdict = self._model_for(request.user).classify(request.message, min_confidence)
            stamp, log_odds, note = Stamp.of(verdict, min_confidence), verdict.log_odds, ""
        except Exception as error:
            self.complain(error)
            stamp = Stamp.failed(error)
            log_odds, note = None, stamp.details
        if self._log:
            self._log.write(request, stamp.label, log_odds, perf_counter() - start, note)
        return verdict_reply(request, stamp, _body(request, stamp))

    def _model_for(self, user: str) -> TextModel:
        served = self._served.current()
        return self._users.model(user, served) if self._users and user else served

    def _tell(self, request: Request) -> bytes:
        if not self._options.allow_tell:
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
        item = Item("TELL", request.message)
        path = self._users.path(request.user) if self._users else self._served.path
        base = self._served.current() if self._users else None
        changes, skipped = (
            teach([Lesson(item, label)], path, base=base) if label else apply(None, [item], path, base=base, jobs=1)
        )
        if skipped:
            raise Refusal(os.EX_DATAERR, f"the message is {skipped[0].reason}")
        return changes[0]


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
