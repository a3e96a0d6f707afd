"""Find the place of nbspam's own header fields in a raw message, and take them out."""

import re
from collections.abc import Sequence

OWN_FIELD = "X-Nbspam"
SPAMASSASSIN_FIELDS = ("X-Spam-Status", "X-Spam-Flag")
_MAY_BE_STAMP = re.compile(rb"-(?i:nbspam|spam-[sf])")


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


def without_fields(raw: bytes, names: Sequence[str]) -> bytes:
    """The message without the named fields of a stamp, in any letter case and however they are folded."""
    end = header_end(raw)
    # Far quicker than the pattern below, which most mail does not need.
    if not _MAY_BE_STAMP.search(raw, 0, end):
        return raw
    field = rb"(?im)^(?:%b)[ \t]*+:(?s:.*?)(?:\n(?![ \t][^\n]*\n)|\Z)" % "|".join(names).encode()
    return b"".join([re.sub(field, b"", raw[:end]), memoryview(raw)[end:]])


def own_fields(raw: bytes) -> tuple[tuple[str, str], ...]:
    """The name and value of nbspam's stamp, as one pair or none."""
    found = re.search(rb"(?im)^%b[ \t]*+:([^\r\n]{0,200})" % OWN_FIELD.encode(), raw[: header_end(raw)])
    return ((OWN_FIELD.lower(), found[1].decode("latin-1")),) if found else ()
