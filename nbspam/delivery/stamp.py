"""The verdict as header fields, and `filter`, which adds them to a message and changes nothing else, come what may.

This runs when all else has failed, so it imports nothing that a broken installation could lack.
"""

import binascii
import io
import marshal
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from nbspam import limits
from nbspam.bayes.settings import JUNK_BAR
from nbspam.errors import LimitError, MissingError, ModelError, NbspamError, TemporaryError, UsageError, describe
from nbspam.mail import marks

if TYPE_CHECKING:
    from nbspam.bayes.verdict import Verdict

REQUIRED_POINTS = 5.0
_MOST_POINTS = 99.9
# The header goes out to whoever reads the mail, so it names the kind of fault and never a path.
_FAULTS: dict[type, str] = {MissingError: "no-model", ModelError: "bad-model", UsageError: "usage", LimitError: "limit"}

Complain = Callable[[Exception], None]

_BLOCK_BYTES = 2**20
# From this size a message can use up the memory that a mail system allows. Some libraries then abort the process.
_RISKY_BYTES = 2**19


class Stamp(NamedTuple):
    label: str
    details: str
    is_spam: bool = False
    points: float = 0.0
    """On SpamAssassin's scale, where spam has REQUIRED_POINTS or more."""

    @staticmethod
    def of(verdict: "Verdict", min_confidence: float | None) -> "Stamp":
        confidence = min(max(JUNK_BAR if min_confidence is None else min_confidence, 0.5), 1 - 1e-15)
        points = round(REQUIRED_POINTS + verdict.log_odds - math.log(confidence / (1 - confidence)), 1)
        # Exim compares the rounded points and ignores the verdict, so the two must never disagree.
        low, high = (REQUIRED_POINTS, _MOST_POINTS) if verdict.is_spam else (-_MOST_POINTS, REQUIRED_POINTS - 0.1)
        # Delivery rules match on "spam", so that is the spam class's name here, and no other class's.
        label = "spam" if verdict.is_spam else "ham" if verdict.label.casefold() == "spam" else verdict.label
        details = f"probability={verdict.probability:.4f}; log-odds={verdict.log_odds:.2f}"
        return Stamp(label, details, verdict.is_spam, min(max(points, low), high))

    @staticmethod
    def failed(error: BaseException) -> "Stamp":
        fault = next((code for kind, code in _FAULTS.items() if isinstance(error, kind)), "internal")
        return Stamp("unsure", f"error={fault}")

    def fields(self, spamassassin: bool) -> list[str]:
        fields = [f"{marks.OWN_FIELD}: {_header_word(self.label)}; {self.details}"]
        if spamassassin:
            answer = "Yes" if self.is_spam else "No"
            fields.append(f"X-Spam-Status: {answer}, score={self.points:.1f} required={REQUIRED_POINTS:.1f}")
            fields += ["X-Spam-Flag: YES"] * self.is_spam
        return fields

    def onto(self, raw: bytes, spamassassin: bool) -> bytes:
        return marks.joined(self.pieces(raw, spamassassin))

    def pieces(self, raw: bytes, spamassassin: bool) -> Iterator[bytes | memoryview]:
        """The stamped message, without a copy of it being made."""
        newline, at = marks.line_end(raw), marks.from_line_end(raw)
        # A message that starts with indented lines would have them read as the rest of our field.
        while raw.startswith((b" ", b"\t"), at) and (next_line := raw.find(b"\n", at) + 1):
            at = next_line
        yield memoryview(raw)[:at]
        yield b"".join([field.encode() + newline for field in self.fields(spamassassin)])
        yield from marks.between_verdicts(raw, spamassassin, at)


def _header_word(label: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9 ._-]{1,100}", label):
        return label
    return f"=?utf-8?B?{binascii.b2a_base64(label[:100].encode(errors='replace'), newline=False).decode()}?="


Judge = Callable[[bytes], Stamp]


class DeliveryError(NbspamError):
    """The message did not get through whole, so the mail system must keep it and try again."""

    exit_code = TemporaryError.exit_code


def pass_through(judge: Judge, complain: Complain, spamassassin: bool) -> None:
    """Raises nothing but DeliveryError. A message past the size limit is streamed, not held."""
    try:
        blocks = iter(lambda: os.read(0, _BLOCK_BYTES), b"")
        head = _head(blocks)
        stamp = (_judge_in_child if len(head) > _RISKY_BYTES and hasattr(os, "fork") else _judge)(judge, head, complain)
        with open(1, "wb", closefd=False) as output:
            output.writelines(stamp.pieces(head, spamassassin))
            if len(head) > limits.MESSAGE_BYTES:
                output.writelines(blocks)
    except Exception as error:
        cause = getattr(error, "strerror", None) or describe(error)
        raise DeliveryError(f"the message could not be passed on: {cause}.") from error


def _judge(judge: Judge, message: bytes, complain: Complain) -> Stamp:
    try:
        return judge(message)
    except Exception as error:
        complain(error)
        return Stamp.failed(error)


def _judge_in_child(judge: Judge, message: bytes, complain: Complain) -> Stamp:
    """However the child process ends, this one still has the message."""

    def ask_child(message: bytes) -> Stamp:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(writing, marshal.dumps(tuple(_judge(judge, message, complain))))
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            answer = pipe.read()
        # Where the mail system ignores SIGCHLD, no child is left to wait for.
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        if not answer:
            raise LimitError("the process that read the message died, probably for lack of memory.")
        return Stamp(*marshal.loads(answer))

    return _judge(ask_child, message, complain)


def _head(blocks: Iterator[bytes]) -> bytes:
    # Unlike a bytearray, this hands its bytes over without copying them.
    head = io.BytesIO()
    for block in blocks:
        head.write(block)
        if head.tell() > limits.MESSAGE_BYTES:
            break
    return head.getvalue()
