"""Add the verdict to a raw message, and change nothing else.

This runs when all else has failed, so it imports nothing that a broken installation could lack.
"""

import binascii
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nbspam.errors import LimitError, MissingError, ModelError, UsageError
from nbspam.text import stamps

if TYPE_CHECKING:
    from nbspam.model.verdict import Verdict

MIN_CONFIDENCE = 0.9
REQUIRED_POINTS = 5.0
_MOST_POINTS = 99.9
# The header goes out to whoever reads the mail, so it names the kind of fault and never a path.
_FAULTS: dict[type, str] = {MissingError: "no-model", ModelError: "bad-model", UsageError: "usage", LimitError: "limit"}


class Stamp(NamedTuple):
    label: str
    details: str
    is_spam: bool = False
    points: float = 0.0
    """On SpamAssassin's scale, where spam has REQUIRED_POINTS or more."""

    @staticmethod
    def of(verdict: "Verdict", min_confidence: float) -> "Stamp":
        confidence = min(max(min_confidence, 0.5), 1 - 1e-15)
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
        fields = [f"{stamps.OWN_FIELD}: {_header_word(self.label)}; {self.details}"]
        if spamassassin:
            answer = "Yes" if self.is_spam else "No"
            fields.append(f"X-Spam-Status: {answer}, score={self.points:.1f} required={REQUIRED_POINTS:.1f}")
            fields += ["X-Spam-Flag: YES"] * self.is_spam
        return fields

    def onto(self, raw: bytes, spamassassin: bool) -> bytes:
        return stamps.joined(self.pieces(raw, spamassassin))

    def pieces(self, raw: bytes, spamassassin: bool) -> Iterator[bytes | memoryview]:
        """The stamped message, without a copy of it being made."""
        newline, at = stamps.line_end(raw), stamps.envelope_end(raw)
        # A message that starts with indented lines would have them read as the rest of our field.
        while raw.startswith((b" ", b"\t"), at) and (next_line := raw.find(b"\n", at) + 1):
            at = next_line
        yield memoryview(raw)[:at]
        yield b"".join([field.encode() + newline for field in self.fields(spamassassin)])
        yield from stamps.between_verdicts(raw, spamassassin, at)


def _header_word(label: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9 ._-]{1,100}", label):
        return label
    return f"=?utf-8?B?{binascii.b2a_base64(label[:100].encode(errors='replace'), newline=False).decode()}?="
