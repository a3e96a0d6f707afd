"""From the bytes that were saved to a message: its text, who wrote it to whom, and its identity.

Models remember a message by its identity, which is therefore made from the bytes as sent, however they are read.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_intdigest

from nbspam import charsets, limits
from nbspam.errors import LimitError, NbspamError, describe
from nbspam.items import EMPTY, Item, Skipped
from nbspam.mail import headers, marks
from nbspam.mail.content import Content
from nbspam.mail.headers import Fields, Span
from nbspam.mail.mime import Part, Splitter
from nbspam.mail.spelling import normalize

_AUTHORS_FIELDS = ("message-id", "date", "from", "to", "cc")
_WHITE_SPACE = b" \t\r\n"
_BLOCK_BYTES = 2**20
_MOST_WORDS = 100_000

# Searching for ">" first would stop at every tag.
_QUOTED_FROM = re.compile(rb"From (?<=>From )")
# Whatever is cut ends a line, and what is left of that line must not turn into a boundary.
_GAP = b"[cut]\n"

# Under a country's domain, these are registries, as in example.com.cn.
_REGISTRIES = frozenset({"ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"})

_MESSAGE_ID = r"<([^<>\s]++)>"
_TITLE_CHARACTERS = 200

PASSED, FAILED = "passed", "failed"
_RESULT = r"(?:^|;)\s*+(dmarc|spf)\s*+=\s*+(?:soft|hard)?(\w++)"
_FAILURES = {("dmarc", "fail"), ("spf", "fail")}
_PASSED_FOR = r"(?:^|;)\s*+(?:dkim|spf)\s*+=\s*+pass\b[^;]*?\s(?:header\.[di]|smtp\.mailfrom)\s*+=\s*+([^\s;]++)"
_AUTOMATIC_FIELD = (
    r"(?im)^(?:auto-submitted:\s*+(?!no)|x-auto(?:reply|respond):|precedence:\s*+(?:bulk|junk|auto_reply)"
    r"|content-type:\s*+multipart/report|to:\s*+<?[^@\s]*(?:unsub|opt-?out)[^@\s]*@)"
)
_AUTOMATIC_TEXT = (
    r"(?i)(?:auto(?:matic)?[ -]?(?:reply|response)|out of (?:the )?office|自动[回答]复|自動回覆)\s*+:"
    r"|(?:re: ?)?(?:please )?(?:unsubscribe|remove me|退订|退訂|取消订阅|(?:remove|stop)\W*$)"
)


class Message(NamedTuple):
    """What was read from a mail or a plain text. All text is normalised, except `doubtful`."""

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
    """The text that a person may never see: hidden, faint or clipped, or in an alternative that is not shown.

    No verdict reads it, so it is left as it was written.
    """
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
    """The header's (lower-case name, undecoded value) pairs."""
    unread: tuple[Span, ...] = ()
    """The stretches of the mail that make no difference to any of this, in order."""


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
    return Message(body=normalize(text[: limits.TEXT_BYTES]), identity=_text_identity(data))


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
    sent = _as_sent(raw)
    stamp = () if sent is raw else marks.own_fields(raw)
    fields, body = _fields_and_body(sent)
    # A mail saved whole as UTF-16 shows its header only when it is decoded.
    if not fields and b"\0" in sent[:4]:
        fields, body = _fields_and_body(_as_sent(charsets.decode(sent[: limits.TEXT_BYTES]).encode(errors="ignore")))
    if fields:
        return _read_mail(fields, body, stamp)
    text = normalize(charsets.decode(sent[: limits.TEXT_BYTES]))
    unread = (Span(sent, limits.TEXT_BYTES, len(sent)),)
    return Message(body=text, identity=_text_identity(sent.removeprefix(BOM_UTF8)), raw_fields=stamp, unread=unread)


def _read_mail(fields: Fields, body: Span, outer_fields: tuple[tuple[str, str], ...]) -> Message:
    splitter, root, reports = Splitter(), Part.of(fields, body), []
    while wrapped := _wrapped_by_spamassassin(root, splitter):
        report, original_fields, root = wrapped
        if _was_relayed(fields):
            reports.append(report)
            # Whoever sent the wrapper could write any results into the original, so those of the wrapper come first.
            outer_fields += tuple([pair for pair in fields if pair[0] == "authentication-results"])
        fields = original_fields
    field, content = root.field, Content(splitter, root, reports)
    senders = headers.mailboxes(field["from"]) if "from" in field else []
    sender = senders[-1].address if senders else ""
    return Message(
        subject=marks.without_tags(normalize(headers.decode(field.get("subject", ""), content.charset))),
        body=normalize("\n".join(content.shown)),
        attachments=normalize(" ".join(content.file_names())),
        markup=normalize(" ".join(sorted(content.markup))),
        headers=marks.learned_fields(fields, content.charset),
        doubtful=" ".join(content.doubtful).strip(),
        alt=normalize(" ".join(content.alt)),
        sender_name=normalize(headers.decode(" ".join([name for name, _ in senders]), content.charset)),
        attributes=normalize(" ".join(sorted(content.attributes))),
        layout=_layout(field, sender, content),
        identity=_mail_identity(field, root.body),
        raw_fields=(*outer_fields, *fields),
        unread=tuple(sorted(span for span in content.unread if span.data is body.data)),
    )


def _as_sent(raw: bytes) -> bytes:
    """What has been through `filter` or an mbox is still the same message, also where it had no header before."""
    if len(raw) > limits.MESSAGE_BYTES:
        raise LimitError(f"the message is larger than {limits.MESSAGE_BYTES // 2**20} MB.")
    return _without_mbox_quoting(marks.without_verdicts(raw))


def _without_mbox_quoting(raw: bytes) -> bytes:
    return re.sub(rb"(?m)^>++From ", b"From ", raw, count=limits.TEXT_CHARACTERS) if _QUOTED_FROM.search(raw) else raw


def _fields_and_body(raw: bytes) -> tuple[Fields, Span]:
    """The fields and the body, or no fields if this is not a mail."""
    raw = raw.removeprefix(BOM_UTF8).lstrip(b"\r\n")
    start = marks.from_line_end(raw)
    opening = raw[start : start + 1_000]
    if b"\n" not in opening and b"\r" in opening.rstrip():
        raw, start = _as_sent(raw[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")), 0
    fields, body = headers.fields_and_body(Span(raw, start, len(raw)), is_outermost=True)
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
            senders = {headers.sole_address(part.field.get("from", "")) for part in (root, original)}
            return (report, fields, original) if fields and len(senders) == 1 else None
    return None


def _was_relayed(fields: Fields) -> bool:
    """A wrapper that came from another host may be a spammer's, with the pitch in place of the report."""
    hops = (value for name, value in fields if name == "received")
    return not all(re.search(r"(?i)with\s++(?:SpamAssassin|LMTP)|^\s*+by\s", hop) for hop in hops)


def _mail_identity(field: dict[str, str], body: Span) -> int:
    """White space does not count, since programs on the way fold fields anew and change the ends of lines."""
    subject = marks.raw_subject_without_tags(field.get("subject", ""))
    header = "\0".join([*(field.get(name, "") for name in _AUTHORS_FIELDS), subject, ""])
    hasher = xxh3_64(header.encode("latin-1").translate(None, _WHITE_SPACE))
    data, start, end = body
    for at in range(start, end, _BLOCK_BYTES):
        hasher.update(data[at : min(at + _BLOCK_BYTES, end)].translate(None, _WHITE_SPACE))
    return hasher.intdigest()


def _text_identity(text: bytes) -> int:
    """With no header to tell two short texts apart, the breaks between words count, though not what they are."""
    *words, rest = text.split(None, _MOST_WORDS) or [b""]
    return xxh3_64_intdigest(b" ".join([*words, rest.translate(None, _WHITE_SPACE)]))


def kept(raw: bytes, message: Message) -> bytes:
    """The mail without what is not read: the bodies of attachments that are not text, and text past the limits.

    It reads as `raw` does, but may have another identity.
    """
    if not (cuts := [span for span in message.unread if span.end - span.start > len(_GAP)]):
        return raw
    pieces, at = [f"{name}:{value}\n".encode("latin-1") for name, value in marks.own_fields(raw)], 0
    for data, start, end in cuts:
        pieces += [data[at:start], _GAP]
        at = end
    return b"".join([*pieces, data[at:]])


def _layout(field: dict[str, str], sender: str, content: Content) -> str:
    counts = {"hidden": content.hidden_characters, "images": content.images, "links": len(content.link_hosts)}
    # Each count is rounded down to a power of two.
    tokens = [f"{name}:{1 << count.bit_length() >> 1}" for name, count in counts.items()]
    if not sender:
        return " ".join(tokens)
    home = registered_domain(sender)
    if content.link_hosts:
        at_home = {registered_domain(host) == home for host in set(content.link_hosts)}
        tokens.append("links:" + ("mixed" if len(at_home) == 2 else _whose(at_home.pop())))
    for name in ("return-path", "reply-to"):
        if name in field:
            tokens.append(f"{name}:{_whose(registered_domain(headers.sole_address(field[name])) == home)}")
    return " ".join(tokens)


def _whose(is_senders: bool) -> str:
    return "same-domain" if is_senders else "other-domain"


def registered_domain(host_or_address: str) -> str:
    """What its owner registered, near enough."""
    labels = host_or_address.rpartition("@")[2].rstrip(".").split(".")
    is_under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return ".".join(labels[-3:] if is_under_registry else labels[-2:])


class Envelope(NamedTuple):
    sender: str
    recipients: list[str]
    """The addresses of To and Cc, in lower case."""
    message_id: str
    """Without its angle brackets, as `replies_to` gives them. Empty if there is none."""
    date: float | None
    """In seconds since 1970."""


def envelope(message: Message) -> Envelope:
    listed = (mailbox.address for value in _values(message, "to", "cc") for mailbox in headers.mailboxes(value))
    written = next(iter(_values(message, "message-id")), "")
    message_id = found[1] if (found := re.search(_MESSAGE_ID, written)) else written.strip("<> \t\r\n")
    return Envelope(sender_address(message), list(dict.fromkeys(filter(None, listed))), message_id, date_of(message))


def sender_address(message: Message) -> str:
    """The address in From, in lower case. Empty unless there is exactly one."""
    return headers.sole_address(",".join(_values(message, "from")))


def replies_to(message: Message) -> list[str]:
    """The ids in In-Reply-To and References."""
    values = _values(message, "in-reply-to", "references")
    return list(dict.fromkeys(re.findall(_MESSAGE_ID, " ".join(values)))) if values else []


def sender_proof(message: Message) -> str:
    """What the receiving server verified: PASSED for the domain in From, FAILED, some other domain, or "" for nothing.

    A list that puts its own address in From vouches for no author, so there the proof is the name in From.
    """
    address, proof = sender_address(message), ""
    fields = [_without_comments(value.lower()) for value in _values(message, "authentication-results")]
    # Only the topmost field is surely the user's own server's. Those below may be the sender's, and prove nothing.
    if fields:
        passed = {registered_domain(domain) for domain in re.findall(_PASSED_FOR, fields[0])}
        top, anywhere = (set(re.findall(_RESULT, text)) for text in (fields[0], ";".join(fields)))
        if ("dmarc", "pass") in top or registered_domain(address) in passed:
            proof = PASSED
        # Some servers write a field for each check. Forwarded mail then fails SPF in one, and passes DMARC in another.
        elif _FAILURES & (top if ("dmarc", "pass") in anywhere and ("dmarc", "fail") not in anywhere else anywhere):
            return FAILED
        else:
            proof = "".join(f"@{domain}" for domain in sorted(passed))
    posts_to = _values(message, "list-post", "x-beenthere", "mailing-list")
    if " via " in message.sender_name or address in re.findall(r"[^\s<>:;,?]+", " ".join(posts_to).lower()):
        return f"{proof} list {message.sender_name}"
    return proof


def fails_authentication(message: Message) -> bool:
    return sender_proof(message) == FAILED


def _without_comments(value: str) -> str:
    """Nor quoted strings, since the sender writes parts of both."""
    pieces, depth = [], 0
    for token in re.findall(r'(?s)"(?:\\.|[^"\\])*+"|\\.|[()]|[^"()\\]++', value):
        depth += token == "("
        if not depth and token[0] not in '"\\':
            pieces.append(token)
        depth -= token == ")" and depth > 0
    return " ".join(pieces)


def is_automatic(message: Message) -> bool:
    """Whether a sent message is an absence notice, a receipt or a request to unsubscribe, and so no letter."""
    header = "\n".join(f"{name}:{value}" for name, value in message.raw_fields)
    texts = (message.subject, message.body[:100])
    return bool(re.search(_AUTOMATIC_FIELD, header) or any(re.match(_AUTOMATIC_TEXT, text) for text in texts))


def filed_log_odds(message: Message) -> float | None:
    """The log-odds with which nbspam stamped the message as spam, if it did."""
    for stamp in _values(message, marks.OWN_FIELD.lower()):
        if found := re.match(r"(?s)\s*+spam\s*+;.*?log-odds=(-?\d{1,9}(?:\.\d+)?)", stamp):
            return float(found[1])
    return None


def _values(message: Message, *names: str) -> list[str]:
    """The bytes of a field come as Latin-1, and an address may be in UTF-8."""
    values = (value for name, value in message.raw_fields if name in names)
    return [
        value if value.isascii() else value.encode("latin-1", "replace").decode(errors="replace") for value in values
    ]


def date_of(message: Message) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        parsed = parsedate_tz(next(iter(_values(message, "date")), ""))
        return float(mktime_tz(parsed)) if parsed else None
    except (ValueError, OverflowError):
        return None


def read_messages(items: Iterable[Item | Skipped]) -> tuple[list[tuple[Item, Message]], list[Skipped]]:
    """Parse what can be learned, and say why the rest cannot."""
    messages, skipped = [], []
    for item in items:
        message = read_item(item)
        if isinstance(message, Skipped):
            skipped.append(message)
        elif is_empty(message):
            skipped.append(Skipped(item.source, EMPTY))
        elif isinstance(item, Item):
            messages.append((item, message))
    return messages, skipped


def title(message: Message) -> str:
    """What a list shows of a message: its subject or, for a plain text, its start."""
    return (message.subject if message.raw_fields else message.subject or message.body)[:_TITLE_CHARACTERS]
