"""Find the place of nbspam's own header fields in a raw message, and take them out."""

import io
import re
from collections.abc import Iterable, Iterator

OWN_FIELD = "X-Nbspam"
# The verdict as SpamAssassin writes it, and as Exim's and Rspamd's usual settings do in its manner.
SPAMASSASSIN_FIELDS = (
    *("X-Spam-Status", "X-Spam-Flag", "X-Spam-Level", "X-Spam-Score", "X-Spam-Report", "X-Spam-Checker-Version"),
    *("X-Spam", "X-Spam-Bar", "X-Spam-Action", "X-Spam_score", "X-Spam_score_int", "X-Spam_bar", "X-Spam_report"),
)
_MAY_BE_STAMP = re.compile(rb"-(?i:nbspam|spam)")


def envelope_end(raw: bytes) -> int:
    """The length of the mbox From line that the message starts with, if any."""
    return raw.find(b"\n") + 1 if raw.startswith(b"From ") else 0


def line_end(raw: bytes) -> bytes:
    """The line end that the header uses. An mbox From line may have another."""
    first = raw.find(b"\n", envelope_end(raw))
    return b"\r\n" if first > 0 and raw[first - 1] == ord("\r") else b"\n"


def header_end(raw: bytes) -> int:
    """The offset just past the first empty line, which is as far as a delivery agent looks for fields."""
    # Where lines end in LF, procmail takes a line with only a CR for part of the header.
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    empty = re.search(rb"\n\r?\n" if line_end(raw) == b"\r\n" else rb"\n\n", raw)
    return empty.end() if empty else len(raw)


def between_verdicts(raw: bytes, spamassassin: bool, start: int = 0) -> Iterator[memoryview]:
    """The bytes from `start` on without nbspam's fields, and without SpamAssassin's if asked. Nothing is copied."""
    view = memoryview(raw)
    for found in _verdicts(raw, spamassassin):
        yield view[start : found.start()]
        start = found.end()
    yield view[start:]


def without_verdicts(raw: bytes) -> bytes:
    """The same object if it has none."""
    return joined(between_verdicts(raw, spamassassin=True)) if any(_verdicts(raw, spamassassin=True)) else raw


def joined(pieces: Iterable[bytes | memoryview]) -> bytes:
    """`bytes.join` would first make a list, and a header of forged fields can have millions of pieces."""
    whole = io.BytesIO()
    whole.writelines(pieces)
    return whole.getvalue()


def _verdicts(raw: bytes, spamassassin: bool) -> Iterable[re.Match[bytes]]:
    """The fields, in any letter case and however they are folded."""
    end = header_end(raw)
    # Far quicker than the pattern below, which most mail does not need.
    if not _MAY_BE_STAMP.search(raw, 0, end):
        return ()
    names = "|".join((OWN_FIELD, *SPAMASSASSIN_FIELDS * spamassassin)).encode()
    return re.compile(rb"(?im)^(?:%b)[ \t]*+:(?s:.*?)(?:\n(?![ \t][^\n]*\n)|\Z)" % names).finditer(raw, 0, end)


def own_fields(raw: bytes) -> tuple[tuple[str, str], ...]:
    """The name and value of nbspam's stamp, as one pair or none."""
    found = re.search(rb"(?im)^%b[ \t]*+:([^\r\n]{0,200})" % OWN_FIELD.encode(), raw[: header_end(raw)])
    return ((OWN_FIELD.lower(), found[1].decode("latin-1")),) if found else ()
