"""A message as the tokenizer is given it."""

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbspam import charsets, limits
from nbspam.errors import LimitError, NbspamError, describe
from nbspam.sources.item import Item, Skipped
from nbspam.text import addresses, headers, identity, marks, stamps
from nbspam.text.layout import layout
from nbspam.text.learned import learned_fields
from nbspam.text.mime import Walk
from nbspam.text.normalize import normalize


class Message(NamedTuple):
    """What was read from a mail or a plain text. All text is normalised."""

    subject: str = ""
    body: str = ""
    """The text that a mail reader surely shows: the mail's own, then that of forwarded mail and text attachments."""
    attachments: str = ""
    """The names of the attached files."""
    markup: str = ""
    """MIME types, HTML tags and link hosts, separated by spaces."""
    headers: str = ""
    """One "name: value" line for each field that is learned."""
    doubtful: str = ""
    """The text that a person may never see: hidden, faint or clipped, or in an alternative that is not shown."""
    alt: str = ""
    """The text that stands in for images."""
    sender_name: str = ""
    attributes: str = ""
    """The names of the HTML attributes, separated by spaces."""
    layout: str = ""
    """Tokens for how the mail is built, separated by spaces."""
    identity: int = 0
    """64 bits that are the same for every copy of this message."""
    raw_fields: tuple[tuple[str, str], ...] = ()
    """The header's (lower-case name, undecoded value) pairs, for `envelope.py`."""

    def digest(self) -> int:
        return xxh3_64_intdigest("\0".join(self[:5]).encode())


def is_empty(message: Message) -> bool:
    """Whether there is nothing to learn from it."""
    return not (any(message[:5]) or message.doubtful or message.alt)


def read(content: bytes | str | Message) -> Message:
    """What a source yields: bytes are a mail or a text file, and a string is plain text."""
    if isinstance(content, Message):
        return content
    return read_text(content) if isinstance(content, str) else _read_bytes(content)


def read_text(text: str) -> Message:
    """Plain text, such as a line or a table's cell, which is never taken for a header."""
    data = _without_mbox_quoting(text.removeprefix("\ufeff").encode(errors="ignore"))
    return Message(body=normalize(text[: limits.TEXT_BYTES]), identity=identity.of_text(data))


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


def _read_bytes(stamped: bytes) -> Message:
    if len(stamped) > limits.MESSAGE_BYTES:
        raise LimitError(f"the message is larger than {limits.MESSAGE_BYTES // 2**20} MB.")
    # What has been through `filter` is still the same message, also where it had no header before.
    raw = stamps.without_fields(stamped, (stamps.OWN_FIELD, *stamps.SPAMASSASSIN_FIELDS))
    stamp = [] if raw is stamped else [field for field in _split_header(stamped)[0] if field[0] == "x-nbspam"]
    raw = _without_mbox_quoting(raw)
    fields, body = _split_mail(raw)
    if not fields:
        text = charsets.decode(raw[: limits.TEXT_BYTES])
        # A mail saved whole as UTF-16 shows its header only now.
        if b"\0" in raw[:4]:
            fields, body = _split_mail(text.encode(errors="ignore"))
        if not fields:
            number = identity.of_text(raw.removeprefix(b"\xef\xbb\xbf"))
            return Message(body=normalize(text), identity=number, raw_fields=tuple(stamp))
    walk = Walk()
    text = walk.shown(fields, body)
    field = dict(reversed(fields))
    senders = addresses.mailboxes(field["from"]) if "from" in field else []
    doubtful = normalize(" ".join(walk.unshown))
    hosts = [token[5:] for token in walk.markup if token.startswith("link:")]
    return Message(
        subject=marks.without_tags(normalize(headers.decode(field.get("subject", ""), walk.charset))),
        body=normalize(text),
        attachments=normalize(" ".join(walk.attachments)),
        markup=normalize(" ".join(sorted(walk.markup))),
        headers=learned_fields(fields, walk.charset),
        doubtful=doubtful,
        alt=normalize(" ".join(walk.alt)),
        sender_name=normalize(headers.decode(" ".join(sender.name for sender in senders), walk.charset)),
        attributes=normalize(" ".join(sorted(walk.attributes))),
        layout=layout(field, senders[-1].address if senders else "", walk.hidden_characters, walk.images, hosts),
        identity=identity.of_mail(field, body),
        raw_fields=(*stamp, *fields),
    )


def _without_mbox_quoting(raw: bytes) -> bytes:
    """What has been through an mbox is the same message, whether or not its quoting was undone."""
    return re.sub(rb"(?m)^>++From ", b"From ", raw, count=limits.TEXT_CHARACTERS) if b">From " in raw else raw


def _split_mail(raw: bytes) -> tuple[headers.Fields, headers.Span]:
    """The fields and the body, or no fields if this is not a mail."""
    fields, body = _split_header(raw)
    return fields if headers.look_like_mail(fields) else [], body


def _split_header(raw: bytes) -> tuple[headers.Fields, headers.Span]:
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    raw = raw[stamps.envelope_end(raw) :]
    if b"\n" not in raw[:1_000] and b"\r" in raw[:1_000].rstrip():
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return headers.split(headers.Span.of(raw))
