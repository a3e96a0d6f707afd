"""A message's MIME structure: its parts, the bytes that each stands for, and the formats that hold further parts."""

import binascii
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from nbspam import charsets, limits
from nbspam.errors import LimitError
from nbspam.mail import headers
from nbspam.mail.headers import Fields, Span

_UU_BEGIN = rb"begin(?<![^\n]begin) [0-7]{3,4} ([^\r\n]{1,255})\r?\n"
_UU_LINE = rb"([!-M])([ -`]{1,62})\r?(?:\n|\Z)"
_UU_END = rb"(?:[ `]?\r?\n)?(?:end\b)?"

_MEDIA_TYPE = re.compile(r"\s*\"?([\w.+-]+/[\w.+-]+)")
# Base64 has none of these, so the line where one appears is a list's footer or a body that was never encoded.
_PROSE = rb"[\x80-\xff<,:]|[A-Za-z] [A-Za-z]{1,12}[ .\r\n]|[-_]{2}|= [A-Za-z]"
_SHORTEST_BASE64_BEFORE_PROSE = 16
_LONGEST_LINE = 1_000

SIGNED_ENTITY = "message/x-signed-entity"
"""A MIME header and body that are the mail's own content, not a forwarded message."""

_OTHER_NAMES = {
    "application/ics": "text/calendar",
    "text/x-vcalendar": "text/calendar",
    "application/x-pkcs7-mime": "application/pkcs7-mime",
    "application/vnd.ms-tnef": "application/ms-tnef",
    "text/rtf": "application/rtf",
    "application/xhtml+xml": "text/html",
    "image/svg+xml": "text/html",
    "message/global": "message/rfc822",
    "message/news": "message/rfc822",
}
_BY_EXTENSION = {
    **dict.fromkeys(("htm", "html", "shtml", "xhtml", "svg"), "text/html"),
    **dict.fromkeys(("eml", "mht", "mhtml"), "message/rfc822"),
    "txt": "text/plain",
    "ics": "text/calendar",
    "p7m": "application/pkcs7-mime",
    "rtf": "application/rtf",
}


class Allowance:
    """What is left of the limits for the parts of one message."""

    def __init__(self) -> None:
        self.encoded_bytes, self.text_bytes = limits.ENCODED_BYTES, limits.TEXT_BYTES
        self.slow_format_bytes, self.style_characters = limits.SLOW_FORMAT_BYTES, limits.STYLE_CHARACTERS
        self.tags, self.copied_bytes = limits.HTML_TAGS, float(limits.HTML_COPIED_BYTES)
        self.style_rules, self.style_steps = limits.STYLE_RULES, limits.STYLE_STEPS

    def has_style_left(self) -> bool:
        return min(self.style_characters, self.style_rules, self.style_steps) >= 0


class Part(NamedTuple):
    media_type: str
    body: Span
    path: tuple[int, ...] = ()
    """Its position within each part that encloses it."""
    parameters: Mapping[str, str] = {}
    field: dict[str, str] = {}  # noqa: RUF012
    """The first value of each header field."""
    file_name: str = ""
    """Not yet decoded."""
    start: int = 0
    """Where its header starts, for a part of a multipart."""

    @staticmethod
    def of(
        fields: Fields, body: Span, path: tuple[int, ...] = (), default_type: str = "text/plain", start: int = 0
    ) -> "Part":
        field = dict(reversed(fields))
        content_type = field.get("content-type", "")
        found = _MEDIA_TYPE.match(content_type)
        parameters = headers.parameters(content_type)
        name = headers.parameters(field.get("content-disposition", "")).get("filename") or parameters.get("name", "")
        return Part(found[1].lower() if found else default_type, body, path, parameters, field, name, start)

    @property
    def is_attachment(self) -> bool:
        return bool(self.file_name) or self.field.get("content-disposition", "").lstrip()[:10].lower() == "attachment"

    @property
    def decoder(self) -> Callable[[bytes], bytes] | None:
        """What undoes its transfer encoding, if it has one."""
        encoding = self.field.get("content-transfer-encoding", "")
        return _DECODERS.get(encoding.partition("(")[0].strip('"; \t\r\n').lower())


class Splitter:
    """Takes the parts of one message apart, and holds all of them together to the limits."""

    def __init__(self) -> None:
        self._parts = self._near_misses = 0
        self._header_bytes_left = limits.HEADER_BYTES

    def children(self, multipart: Part) -> list[Part]:
        """Empty if the boundary is nowhere in the body."""
        boundary = multipart.parameters.get("boundary", "").rstrip()
        if not boundary:
            return []
        delimiter = b"--" + boundary.encode("latin-1")
        # Some programs indent the boundary. Where one is in its proper place, an indented one is text.
        spans = list(self._split(multipart.body, delimiter, b"")) or self._split(multipart.body, delimiter, b" \t")
        default_type = "message/rfc822" if multipart.media_type == "multipart/digest" else "text/plain"
        children = []
        for number, span in enumerate(spans):
            fields, body = self._header_and_body(span)
            if fields and not any(name.startswith(("content-", "mime-", "x-")) for name, _ in fields):
                fields, body = [], span
            children.append(Part.of(fields, body, _within(multipart, number), default_type, span.start))
        return children

    def enclosed(self, outer: Part, message: Span) -> tuple[Fields, Part]:
        """The message that a part holds. One that was saved from an mbox still starts with its From line."""
        data, start, end = message
        if data.startswith(b"From ", start, end):
            start = data.find(b"\n", start, min(end, start + _LONGEST_LINE)) + 1 or start
        fields, body = self._header_and_body(Span(data, start, end))
        return fields, Part.of(fields, body if fields or start == message.start else message, _within(outer, 0))

    def adopted(self, outer: Part, parts: Iterable[Part]) -> Iterator[Part]:
        """Parts that were packed into another by some other means than MIME, each with its place in the message."""
        for number, part in enumerate(parts):
            self._count_part()
            yield part._replace(path=_within(outer, number))

    def _split(self, body: Span, delimiter: bytes, indent: bytes) -> Iterator[Span]:
        """The parts between a boundary's lines. The last needs no closing line."""
        data, begin, end = body
        start = None
        at = data.find(delimiter, begin, end)
        while at >= 0:
            line_start = data.rfind(b"\n", begin, at) + 1 or begin
            line_end = data.find(b"\n", at, end) + 1 or end
            line = data[line_start:line_end].lstrip(indent).rstrip() if line_end - line_start < _LONGEST_LINE else b""
            if line.startswith(delimiter) and (rest := line[len(delimiter) :].lstrip()) in (b"", b"--"):
                if start is not None:
                    yield Span(data, start, line_start)
                if rest:
                    return
                start = line_end
                self._count_part()
            else:
                self._near_misses += 1
                if self._near_misses > limits.MIME_PARTS * limits.MIME_DEPTH:
                    raise _too_many_parts()
            at = data.find(delimiter, line_end, end)
        if start is not None:
            yield Span(data, start, end)

    def _count_part(self) -> None:
        self._parts += 1
        if self._parts > limits.MIME_PARTS:
            raise _too_many_parts()

    def _header_and_body(self, entity: Span) -> tuple[Fields, Span]:
        fields, body = headers.fields_and_body(entity, max(self._header_bytes_left, 0))
        self._header_bytes_left -= body.start - entity.start
        return fields, body


def margins(multipart: Part, children: list[Part]) -> list[Span]:
    """The bulk of what lies before the first part and after the last, which no mail reader shows."""
    data, start, end = multipart.body
    if children[0].body.start - start < _LONGEST_LINE and end - children[-1].body.end < _LONGEST_LINE:
        return []
    preamble_end = data.rfind(b"\n", start, children[0].start - 1) + 1
    epilogue_start = data.find(b"\n", children[-1].body.end, end) + 1 or end
    return [Span(data, start, max(start, preamble_end)), Span(data, epilogue_start, end)]


def _within(outer: Part, number: int) -> tuple[int, ...]:
    if len(outer.path) >= limits.MIME_DEPTH:
        raise LimitError(f"MIME parts are nested more than {limits.MIME_DEPTH} deep.")
    return (*outer.path, number)


def _too_many_parts() -> LimitError:
    return LimitError(f"the message has more than {limits.MIME_PARTS:,} MIME parts.")


def _base64_or_prose(body: bytes) -> bytes:
    # Searching for prose takes many times longer than decoding, and sound base64 has none.
    with suppress(binascii.Error):
        return binascii.a2b_base64(body.translate(None, b"\r\n"), strict_mode=True)
    prose = re.search(_PROSE, body)
    if not prose:
        return headers.from_base64(body)
    end = prose.start() + 1 if prose[0].startswith(b"=") else body.rfind(b"\n", 0, prose.start()) + 1
    if len(body[:end].strip()) < _SHORTEST_BASE64_BEFORE_PROSE:
        return body
    return headers.from_base64(body[:end]) + b"\n" + body[end:]


def _quoted_printable(body: bytes) -> bytes:
    """A gateway may pad lines with spaces, also after the "=" that joins two of them."""
    return binascii.a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", body, count=limits.TEXT_CHARACTERS))


def split_uuencoded(text: bytes) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """The text without the files that are uuencoded in it, and the name and content of each."""
    if b"begin " not in text:
        return text, []
    files: list[tuple[bytes, bytes]] = []
    around, at = [], 0
    for begin in re.finditer(_UU_BEGIN, text):
        content, end = _uudecoded_lines(text, begin.end())
        if len(files) == limits.MIME_PARTS:
            break
        if content:
            around.append(text[at : begin.start()])
            files.append((begin[1], content))
            at = re.compile(_UU_END).match(text, end).end()  # type: ignore[union-attr]
    return b"".join([*around, text[at:]]), files


def _uudecoded_lines(text: bytes, at: int) -> tuple[bytes, int]:
    """Each line starts with its own length, which tells it from a line of prose in capitals."""
    content, pattern = bytearray(), re.compile(_UU_LINE)
    while line := pattern.match(text, at):
        needed = ((line[1][0] - 32) * 4 + 2) // 3
        if not needed <= len(line[2]) <= needed + 3:
            break
        content += binascii.a2b_uu(line[1] + line[2][:needed])
        at = line.end()
    return bytes(content), at


def _uuencoded(body: bytes) -> bytes:
    text, files = split_uuencoded(body)
    return files[0][1] if files else text


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "base64": _base64_or_prose,
    "quoted-printable": _quoted_printable,
    **dict.fromkeys(("x-uuencode", "uuencode", "x-uue", "uue"), _uuencoded),
}


def _packed(media_type: str, data: bytes, charset: str = "", file_name: bytes = b"") -> Part:
    """Something that was found inside a format, and is read like any other part of the mail."""
    return Part(media_type, Span.of(data), parameters={"charset": charset}, file_name=file_name.decode("latin-1"))


def _text(media_type: str, text: str | bytes, charset: str = "") -> Part:
    data, charset = (text, charset) if isinstance(text, bytes) else (text.encode(errors="ignore"), "utf-8")
    return _packed(media_type, data.rstrip(b"\0"), charset)


def _calendar(data: bytes, charset: str) -> Iterator[Part]:
    from icalendar.parser import Contentline

    # A long line may be folded in the middle of a character.
    text = charsets.decode(re.sub(rb"\r?\n[ \t]", b"", data), charset)
    if not re.match(r"(?i)\s*begin:vcalendar", text):
        raise ValueError("not a calendar")
    values: list[tuple[str, str]] = []
    for line, name in re.findall(r"(?im)^((summary|description|location|comment|url|x-alt-desc)[;:][^\r\n]*)", text):
        try:
            values.append((name.lower(), Contentline(line).parts()[2]))  # type: ignore[no-untyped-call]
        except ValueError:
            values.append((name.lower(), line.partition(":")[2]))
    yield _text("text/plain", "\n".join(value for name, value in values if name != "x-alt-desc"))
    if "description" not in dict(values):
        yield _text("text/html", "".join(value for name, value in values if name == "x-alt-desc"))


def _signed(data: bytes, charset: str) -> list[Part]:
    """The signature is not checked. Encrypted mail has the same media type, and gives nothing."""
    from asn1crypto.cms import ContentInfo
    from asn1crypto.core import SequenceOf

    with _at_most(calls=20_000 + len(data) // 2):
        info = ContentInfo.load(data)
        if info["content_type"].native != "signed_data":
            return []
        content = info["content"]["encap_content_info"]["content"]
        # Outlook sends it in chunks, which the library would join in quadratic time.
        is_chunked = content.method == 1
        chunks = SequenceOf(contents=content.contents, spec=type(content)) if is_chunked else [content]
        return [_packed(SIGNED_ENTITY, b"".join([chunk.contents for chunk in chunks]))]


def _winmail(data: bytes, charset: str) -> Iterator[Part]:
    import logging

    from tnefparse import TNEF

    logging.getLogger("tnefparse").disabled = True
    # The library believes the counts in a file, so twenty bytes could keep it busy for hours.
    with _at_most(calls=1_000 + 5 * len(data)):
        tnef = TNEF(data, do_checksum=False)
    if tnef.htmlbody:
        yield _text("text/html", tnef.htmlbody)
    elif tnef.body:
        yield _text("text/plain", tnef.body, tnef.codepage or "")
    elif rtf := tnef.rtfbody:
        yield _packed("application/rtf", rtf)
    for attachment in tnef.attachments:
        yield _packed("application/octet-stream", attachment.data, file_name=_winmail_name(attachment))


def _winmail_name(attachment: Any) -> bytes:
    try:
        return bytes(attachment.long_filename().encode(errors="ignore"))
    except UnicodeDecodeError as error:
        # The library takes a short name for UTF-8, though it is in the sender's code page.
        return error.object.rstrip(b"\0")


def _rtf(data: bytes, charset: str) -> Iterator[Part]:
    from striprtf.striprtf import rtf_to_text

    code_page = re.search(rb"\\ansicpg(\d{1,5})", data)
    rtf = charsets.decode(data, "cp" + code_page[1].decode() if code_page else charset)
    # Outlook keeps HTML in groups that RTF readers skip, between stretches that are there for those readers alone.
    if is_html := "\\fromhtml" in rtf[:1_000]:
        rtf = re.sub(r"(?s)\\htmlrtf1?(?!\d).*?(?:\\htmlrtf0 ?|\Z)|\\\*\\htmltag\d*+ ?", "", rtf)
    yield _text("text/html" if is_html else "text/plain", rtf_to_text(rtf, errors="replace"))  # type: ignore[no-untyped-call]


class _OutOfCalls(BaseException):
    """Not an Exception, which the library would catch before going on."""


@contextmanager
def _at_most(calls: int) -> Iterator[None]:
    """Stop code that makes too many function calls. Unlike a timer, this gives one result on every machine."""

    def count(*_: object) -> None:
        nonlocal calls
        calls -= 1
        if calls < 0:
            raise _OutOfCalls

    profiler = sys.getprofile()
    sys.setprofile(count)
    try:
        yield
    except _OutOfCalls:
        raise ValueError("the file is damaged") from None
    finally:
        sys.setprofile(profiler if callable(profiler) else None)


FORMATS: dict[str, Callable[[bytes, str], Iterable[Part]]] = {
    "text/calendar": _calendar,
    "application/pkcs7-mime": _signed,
    "application/ms-tnef": _winmail,
    "application/rtf": _rtf,
}


def kind_of(media_type: str, file_name: str) -> str:
    """The media type to read a part as. Where the declared one says nothing, a mail reader goes by the file's name."""
    kind = _OTHER_NAMES.get(media_type, media_type)
    if not file_name or not kind.startswith("application/") or kind in FORMATS:
        return kind
    name = file_name.strip().lower()
    return "application/ms-tnef" if name == "winmail.dat" else _BY_EXTENSION.get(name.rpartition(".")[2], kind)


def unpack(kind: str, data: bytes, charset: str) -> list[Part] | None:
    """None if the data is not what its type says."""
    try:
        return list(FORMATS[kind](data, charset))
    except (ImportError, MemoryError):
        raise
    # Each library has many ways to fail on a damaged file, and none is a reason to leave the mail unread.
    except Exception:
        return None


def untyped_file(name: bytes, data: bytes) -> Part:
    """A file that came with no media type is read by its name, or else as text if it has no control characters."""
    is_known = name.lower().rpartition(b".")[2].decode("latin-1") in _BY_EXTENSION
    media_type = "application/octet-stream" if is_known or re.search(rb"[\0-\x08]", data) else "text/plain"
    return _packed(media_type, data, file_name=name)
