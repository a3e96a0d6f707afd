"""Find the mail in the bytes that were saved, past what stores and filters have put around it."""

import re
from typing import NamedTuple

from nbspam import charsets, limits
from nbspam.errors import LimitError
from nbspam.text import addresses, headers, stamps
from nbspam.text.content import Content
from nbspam.text.headers import Fields, Span
from nbspam.text.mime import Part, Splitter

BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Mail(NamedTuple):
    data: bytes
    """The bytes that the spans of its parts point into."""
    fields: Fields
    root: Part
    content: Content


def as_sent(raw: bytes) -> bytes:
    """What has been through `filter` or an mbox is still the same message, also where it had no header before."""
    if len(raw) > limits.MESSAGE_BYTES:
        raise LimitError(f"the message is larger than {limits.MESSAGE_BYTES // 2**20} MB.")
    return without_mbox_quoting(stamps.without_verdicts(raw))


def without_mbox_quoting(raw: bytes) -> bytes:
    return re.sub(rb"(?m)^>++From ", b"From ", raw, count=limits.TEXT_CHARACTERS) if b">From " in raw else raw


def open_mail(sent: bytes) -> Mail | None:
    """None if this is plain text."""
    fields, body = _split(sent)
    # A mail saved whole as UTF-16 shows its header only when it is decoded.
    if not fields and b"\0" in sent[:4]:
        fields, body = _split(as_sent(charsets.decode(sent[: limits.TEXT_BYTES]).encode(errors="ignore")))
    if not fields:
        return None
    splitter, root, reports = Splitter(), Part.of(fields, body), []
    while wrapped := _wrapped_by_spamassassin(root, splitter):
        report, original_fields, original = wrapped
        if _was_relayed(fields):
            reports.append(report)
        fields, root = original_fields, original
    content = Content(splitter)
    content.add(root)
    for report in reports:
        content.add_as_doubtful(report)
    return Mail(body.data, fields, root, content)


def _split(raw: bytes) -> tuple[Fields, Span]:
    """The fields and the body, or no fields if this is not a mail."""
    raw = raw.removeprefix(BYTE_ORDER_MARK).lstrip(b"\r\n")
    start = stamps.envelope_end(raw)
    opening = raw[start : start + 1_000]
    if b"\n" not in opening and b"\r" in opening.rstrip():
        raw, start = as_sent(raw[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")), 0
    fields, body = headers.split(Span(raw, start, len(raw)), is_outermost=True)
    return fields if headers.look_like_mail(fields) else [], body


def _wrapped_by_spamassassin(root: Part, splitter: Splitter) -> tuple[Part, Fields, Part] | None:
    """The report, and the fields and root of the original, if the mail is nothing but these two."""
    data, start, end = root.body
    if root.media_type != "multipart/mixed" or data.find(b"x-spam-type=", start, min(end, start + 2**16)) < 0:
        return None
    # The parts are split again if this is no wrapper, and must not count twice towards the limits.
    match Splitter().children(root):
        case [report, attached] if (
            report.media_type == "text/plain" and attached.parameters.get("x-spam-type") == "original"
        ):
            decoder = attached.decoder
            message = Span.of(decoder(data[attached.body.start : attached.body.end])) if decoder else attached.body
            fields, original = splitter.enclosed(attached, message)
            senders = {addresses.sole_address(part.field.get("from", "")) for part in (root, original)}
            return (report, fields, original) if fields and len(senders) == 1 else None
    return None


def _was_relayed(fields: Fields) -> bool:
    """A wrapper that came from another host may be a spammer's, with the pitch in place of the report."""
    hops = (value for name, value in fields if name == "received")
    return not all(re.search(r"(?i)with\s++(?:SpamAssassin|LMTP)|^\s*+by\s", hop) for hop in hops)
