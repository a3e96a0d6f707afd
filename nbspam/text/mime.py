"""A message's MIME structure: its parts, and the bytes that each stands for."""

import binascii
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from nbspam import limits
from nbspam.errors import LimitError
from nbspam.text import headers, uuencode
from nbspam.text.headers import Fields, Span

_MEDIA_TYPE = re.compile(r"\s*\"?([\w.+-]+/[\w.+-]+)")
# Base64 has none of these, so the line where one appears is a list's footer or a body that was never encoded.
_PROSE = rb"[\x80-\xff<,:]|[A-Za-z] [A-Za-z]{1,12}[ .\r\n]|[-_]{2}|= [A-Za-z]"
_SHORTEST_BASE64_BEFORE_PROSE = 16
_LONGEST_LINE = 1_000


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

    def unpacked(self, outer: Part, number: int, media_type: str, data: bytes, charset: str, name: str) -> Part:
        """A part that was packed into another by some other means than MIME."""
        self._count_part()
        return Part(media_type, Span.of(data), _within(outer, number), {"charset": charset}, {}, name)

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
        fields, body = headers.split(entity, max(self._header_bytes_left, 0))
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


def _uuencoded(body: bytes) -> bytes:
    text, files = uuencode.split(body)
    return files[0][1] if files else text


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "base64": _base64_or_prose,
    "quoted-printable": _quoted_printable,
    **dict.fromkeys(("x-uuencode", "uuencode", "x-uue", "uue"), _uuencoded),
}
