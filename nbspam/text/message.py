"""A message as the tokenizer is given it."""

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbspam import charsets, limits
from nbspam.errors import LimitError, NbspamError, describe
from nbspam.sources.item import Item, Skipped
from nbspam.text import headers, stamps
from nbspam.text.learned import learned_fields
from nbspam.text.mime import Walk
from nbspam.text.normalize import normalize


class Message(NamedTuple):
    """Normalised text. Two mails with equal fields are the same message, however each was saved."""

    subject: str = ""
    body: str = ""
    attachments: str = ""
    """The names of the attached files."""
    markup: str = ""
    """MIME types, HTML tags and link hosts, separated by spaces."""
    headers: str = ""
    """One "name: value" line for each field that is learned."""

    def digest(self) -> int:
        return xxh3_64_intdigest("\0".join(self).encode())


def read_text(text: str) -> Message:
    """Plain text, such as a line or a table's cell, which is never taken for a header."""
    return Message(body=normalize(text[: limits.TEXT_BYTES]))


def read(content: bytes | str) -> Message:
    """What a source yields: bytes are a mail or a text file, and a string is plain text."""
    return read_text(content) if isinstance(content, str) else read_with_unshown(content)[0]


def read_item(item: Item | Skipped) -> Message | Skipped:
    """Like `read`, but one bad message never ends a batch."""
    if isinstance(item, Skipped):
        return item
    try:
        return read(item.content)
    except LimitError as error:
        return Skipped(item.source, "past a limit", LimitError(f"{item.source}: {error}"))
    except Exception as error:
        return Skipped(item.source, "unreadable", NbspamError(f"{item.source}: {describe(error)}"))


def read_any(message: bytes | str) -> Message:
    """What a program passes: a mail or a plain text, as bytes or already decoded."""
    return read(message.encode(errors="ignore") if isinstance(message, str) else bytes(message))


def read_with_unshown(raw: bytes) -> tuple[Message, list[str]]:
    """The message, and the texts in it that a mail reader does not show, which are not scored."""
    if len(raw) > limits.MESSAGE_BYTES:
        raise LimitError(f"the message is larger than {limits.MESSAGE_BYTES // 2**20} MB.")
    # What has been through `filter` is still the same message, also where it had no header before.
    raw = stamps.without_fields(raw, (stamps.OWN_FIELD, *stamps.SPAMASSASSIN_FIELDS))
    # And so is what has been through an mbox, whether or not its quoting was undone.
    if b">From " in raw:
        raw = re.sub(rb"(?m)^>++From ", b"From ", raw, count=limits.TEXT_CHARACTERS)
    fields, body = _split_mail(raw)
    if not fields:
        text = charsets.decode(raw[: limits.TEXT_BYTES])
        # A mail saved whole as UTF-16 shows its header only now.
        if b"\0" in raw[:4]:
            fields, body = _split_mail(text.encode(errors="ignore"))
        if not fields:
            return read_text(text), []
    walk = Walk()
    text = walk.shown(fields, body)
    subject = next((value for name, value in fields if name == "subject"), "")
    message = Message(
        subject=normalize(headers.decode(subject, walk.charset)),
        body=normalize(text),
        attachments=normalize(" ".join(walk.attachments)),
        markup=normalize(" ".join(sorted(walk.markup))),
        headers=learned_fields(fields, walk.charset),
    )
    return message, walk.unshown


def _split_mail(raw: bytes) -> tuple[headers.Fields, headers.Span]:
    """The fields and the body, or no fields if this is not a mail."""
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    raw = raw[stamps.envelope_end(raw) :]
    if b"\n" not in raw[:1_000] and b"\r" in raw[:1_000].rstrip():
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    fields, body = headers.split(headers.Span.of(raw))
    return fields if headers.look_like_mail(fields) else [], body
