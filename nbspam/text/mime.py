"""Walk a message's MIME structure and gather what a mail reader would show."""

import binascii
import re
from collections.abc import Callable, Iterator

from nbspam import charsets, limits
from nbspam.errors import LimitError
from nbspam.text import headers
from nbspam.text.headers import Fields, Span

_MEDIA_TYPE = re.compile(r"\s*\"?([\w.+-]+/[\w.+-]+)")
_BODY_TYPES = ("text/plain", "text/html", "multipart/")
# Base64 has none of these, so the line where one appears is a list's footer or a body that was never encoded.
_PROSE = rb"[\x80-\xff<,:]|[A-Za-z] [A-Za-z]{1,12}[ .\r\n]|[-_]{2}|= [A-Za-z]"
_SHORTEST_BASE64_BEFORE_PROSE = 16
_META_CHARSET = rb"(?i)<meta[^<>]{0,100}charset=[\"']?([\w-]+)"


class Walk:
    """One pass over one message. `shown` returns its text, and the attributes collect the rest."""

    def __init__(self) -> None:
        self.markup: set[str] = set()
        self.attachments: list[str] = []
        self.unshown: list[str] = []
        self.alt: list[str] = []
        self.attributes: set[str] = set()
        self.images = self.hidden_characters = 0
        self.charset = ""
        """That of the first text that is neither ASCII nor Unicode: the best guess for raw bytes in the header."""
        self._parts = self._near_misses = 0
        self._header_bytes_left = limits.HEADER_BYTES
        self._bytes_left = limits.TEXT_BYTES
        self._tags_left = limits.HTML_TAGS

    def shown(self, fields: Fields, body: Span, depth: int = 0, default_type: str = "text/plain") -> str:
        if depth > limits.MIME_DEPTH:
            raise LimitError(f"MIME parts are nested more than {limits.MIME_DEPTH} deep.")
        field = dict(reversed(fields))
        content_type = field.get("content-type", "")
        kind, subtype = (_media_type(field) or default_type).split("/")
        parameters = headers.parameters(content_type)
        encoding = field.get("content-transfer-encoding", "").partition("(")[0].strip('"; \t\r\n').lower()
        if "content-type" in field:
            self.markup.add(f"type:{kind}/{subtype}")
        if name := headers.parameters(field.get("content-disposition", "")).get("filename") or parameters.get("name"):
            self.attachments.append(headers.decode(name, self.charset))

        if kind == "multipart" and (parts := list(self._split(body, parameters.get("boundary", "")))):
            return self._multipart(parts, subtype, depth + 1)
        if kind == "message" and subtype in ("rfc822", "global", "news"):
            return self._forwarded(
                Span.of(self._decoded(body, encoding)) if encoding in _ENCODINGS else body, depth + 1
            )
        if kind in ("text", "multipart", "message"):
            return self._text(self._decoded(body, encoding), subtype, parameters)
        return ""

    def _split(self, body: Span, boundary: str) -> Iterator[Span]:
        """The parts between a boundary's lines. The last needs no closing line."""
        data, begin, end = body
        delimiter = b"--" + boundary.rstrip().encode("latin-1")
        start = None
        at = data.find(delimiter, begin, end) if boundary else -1
        while at >= 0:
            line_end = data.find(b"\n", at, end) + 1 or end
            rest = data[at + len(delimiter) : line_end].strip()
            if rest in (b"", b"--") and (at == begin or data[at - 1] in b"\n \t"):
                if start is not None:
                    yield Span(data, start, at)
                if rest:
                    return
                start = line_end
                self._parts += 1
            else:
                self._near_misses += 1
            if self._parts > limits.MIME_PARTS or self._near_misses > limits.MIME_PARTS * limits.MIME_DEPTH:
                raise LimitError(f"the message has more than {limits.MIME_PARTS:,} MIME parts.")
            at = data.find(delimiter, line_end, end)
        if start is not None:
            yield Span(data, start, end)

    def _multipart(self, parts: list[Span], subtype: str, depth: int) -> str:
        default_type = "message/rfc822" if subtype == "digest" else "text/plain"
        texts, bodies = [], []
        for part in parts:
            fields, body = self._header_and_body(part)
            if fields and not any(name.startswith("content-") for name, _ in fields):
                fields, body = [], part
            texts.append(self.shown(fields, body, depth, default_type))
            bodies.append((_media_type(dict(fields)) or default_type).startswith(_BODY_TYPES))
        if subtype != "alternative":
            return "\n".join(texts)
        # A reader shows the last alternative that it can, which an invitation's calendar part is not.
        preferred = max(range(len(texts)), key=lambda n: (bool(texts[n].strip()), bodies[n], n))
        self.unshown += texts[:preferred] + texts[preferred + 1 :]
        return texts[preferred]

    def _forwarded(self, message: Span, depth: int) -> str:
        fields, body = self._header_and_body(message)
        text = self.shown(fields, body, depth)
        return headers.decode(dict(fields).get("subject", ""), self.charset) + "\n" + text

    def _header_and_body(self, entity: Span) -> tuple[Fields, Span]:
        fields, body = headers.split(entity, max(self._header_bytes_left, 0))
        self._header_bytes_left -= body.start - entity.start
        return fields, body

    def _decoded(self, body: Span, encoding: str) -> bytes:
        data = body.data[body.start : min(body.end, body.start + self._bytes_left)]
        self._bytes_left -= len(data)
        return _ENCODINGS[encoding](data) if encoding in _ENCODINGS else data

    def _text(self, data: bytes, subtype: str, parameters: dict[str, str]) -> str:
        label = parameters.get("charset", "")
        if subtype == "html" and not label and (meta := re.search(_META_CHARSET, data[:2_000])):
            label = meta[1].decode()
        text, codec = charsets.decode_and_detect(data, label)
        if not self.charset and not text.isascii() and not codec.startswith("utf"):
            self.charset = codec.removesuffix("hkscs")
        if subtype == "html":
            from nbspam.text.html import read_html

            page = read_html(text, self._tags_left)
            self._tags_left -= text.count("<")
            self.markup |= page.markup()
            self.unshown.append("".join(page.hidden))
            self.hidden_characters += len(self.unshown[-1].strip())
            self.alt += page.alt
            self.images += page.images
            self.attributes |= page.attributes
            return "".join(page.shown)
        if parameters.get("delsp", "").lower() == "yes":
            return text.replace(" \r\n", "").replace(" \n", "")
        return text


def _media_type(field: dict[str, str]) -> str:
    found = _MEDIA_TYPE.match(field.get("content-type", ""))
    return found[1].lower() if found else ""


def _base64_or_prose(body: bytes) -> bytes:
    prose = re.search(_PROSE, body)
    if not prose:
        return headers.from_base64(body)
    end = prose.start() + 1 if prose[0].startswith(b"=") else body.rfind(b"\n", 0, prose.start()) + 1
    if len(body[:end].strip()) < _SHORTEST_BASE64_BEFORE_PROSE:
        return body
    return headers.from_base64(body[:end]) + b"\n" + body[end:]


_ENCODINGS: dict[str, Callable[[bytes], bytes]] = {"quoted-printable": binascii.a2b_qp, "base64": _base64_or_prose}
