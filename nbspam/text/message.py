"""A message as the tokenizer is given it."""

from typing import NamedTuple

from nbspam import charsets, limits
from nbspam.errors import LimitError, NbspamError, describe
from nbspam.sources.item import Item, Skipped
from nbspam.text import addresses, headers, identity, marks, stamps
from nbspam.text.layout import layout
from nbspam.text.learned import learned_fields
from nbspam.text.mail import BYTE_ORDER_MARK, Mail, as_sent, open_mail, without_mbox_quoting
from nbspam.text.normalize import normalize, normalize_fairly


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
    data = without_mbox_quoting(text.removeprefix("\ufeff").encode(errors="ignore"))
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


def _read_bytes(raw: bytes) -> Message:
    sent = as_sent(raw)
    stamp = () if sent is raw else stamps.own_fields(raw)
    if mail := open_mail(sent):
        return _read_mail(mail, stamp)
    body = normalize(charsets.decode(sent[: limits.TEXT_BYTES]))
    return Message(body=body, identity=identity.of_text(sent.removeprefix(BYTE_ORDER_MARK)), raw_fields=stamp)


def _read_mail(mail: Mail, stamp: tuple[tuple[str, str], ...]) -> Message:
    field, content = mail.root.field, mail.content
    senders = addresses.mailboxes(field["from"]) if "from" in field else []
    sender = senders[-1].address if senders else ""
    return Message(
        subject=marks.without_tags(normalize(headers.decode(field.get("subject", ""), content.charset))),
        body=normalize("\n".join(content.shown)),
        attachments=normalize(" ".join(content.file_names())),
        markup=normalize(" ".join(sorted(content.markup))),
        headers=learned_fields(mail.fields, content.charset),
        doubtful=normalize_fairly(content.doubtful),
        alt=normalize(" ".join(content.alt)),
        sender_name=normalize(headers.decode(" ".join([name for name, _ in senders]), content.charset)),
        attributes=normalize(" ".join(sorted(content.attributes))),
        layout=layout(field, sender, content.hidden_characters, content.images, content.link_hosts),
        identity=identity.of_mail(field, mail.root.body),
        raw_fields=(*stamp, *mail.fields),
    )
