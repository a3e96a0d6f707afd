"""Walk a message's MIME structure and gather what a mail reader would show."""

import binascii
import re
from collections.abc import Iterator

from nbspam import charsets, limits
from nbspam.errors import LimitError
from nbspam.text import headers
from nbspam.text.headers import Fields

_MEDIA_TYPE = re.compile(r"\s*\"?([\w.+-]+)/([\w.+-]+)")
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
        self.charset = ""
        """A label for the first text past ASCII, and so the best guess for raw bytes in the header."""
        self._parts = 0
        self._bytes_left = limits.TEXT_BYTES
        self._tags_left = limits.HTML_TAGS

    def shown(self, fields: Fields, body: bytes, depth: int = 0, default_type: str = "text/plain") -> str:
        if depth > limits.MIME_DEPTH:
            raise LimitError(f"MIME parts are nested more than {limits.MIME_DEPTH} deep")
        field = dict(reversed(fields))
        content_type = field.get("content-type", "")
        found = _MEDIA_TYPE.match(content_type)
        kind, subtype = (found.group(0).strip('" \t\r\n').lower() if found else default_type).split("/")
        parameters = headers.parameters(content_type)
        encoding = field.get("content-transfer-encoding", "").strip('"; \t\r\n').lower()
        if found:
            self.markup.add(f"type:{kind}/{subtype}")
        if name := headers.parameters(field.get("content-disposition", "")).get("filename") or parameters.get("name"):
            self.attachments.append(headers.decode(name, self.charset))

        if kind == "multipart" and (parts := list(self._split(body, parameters.get("boundary", "")))):
            return self._multipart(parts, subtype, depth + 1)
        if kind == "message" and subtype in ("rfc822", "global", "news"):
            return self._forwarded(_transfer_decode(body, encoding), depth + 1)
        if kind in ("text", "multipart", "message"):
            body = body[: self._bytes_left]
            self._bytes_left -= len(body)
            return self._text(_transfer_decode(body, encoding), subtype, parameters)
        return ""

    def _split(self, body: bytes, boundary: str) -> Iterator[bytes]:
        """The parts between a boundary's lines. The last needs no closing line."""
        delimiter = b"--" + boundary.rstrip().encode("latin-1")
        start = None
        at = body.find(delimiter) if boundary else -1
        while at >= 0:
            self._parts += 1
            if self._parts > 2 * limits.MIME_PARTS:
                raise LimitError(f"the message has more than {limits.MIME_PARTS:,} MIME parts")
            line_end = body.find(b"\n", at) + 1 or len(body)
            rest = body[at + len(delimiter) : line_end].strip()
            if rest in (b"", b"--") and body[at - 1 : at] in (b"", b"\n", b" ", b"\t"):
                if start is not None:
                    yield body[start:at]
                if rest:
                    return
                start = line_end
            at = body.find(delimiter, line_end)
        if start is not None:
            yield body[start:]

    def _multipart(self, parts: list[bytes], subtype: str, depth: int) -> str:
        default_type = "message/rfc822" if subtype == "digest" else "text/plain"
        texts = []
        for part in parts:
            fields, start = headers.split(part)
            if fields and not any(name.startswith("content-") for name, _ in fields):
                fields, start = [], 0
            texts.append(self.shown(fields, part[start:], depth, default_type))
        if subtype != "alternative":
            return "\n".join(texts)
        *passed_over, preferred = [text for text in texts if text.strip()] or [""]
        self.unshown += passed_over
        return preferred

    def _forwarded(self, message: bytes, depth: int) -> str:
        fields, start = headers.split(message)
        text = self.shown(fields, message[start:], depth)
        return headers.decode(dict(fields).get("subject", ""), self.charset) + "\n" + text

    def _text(self, data: bytes, subtype: str, parameters: dict[str, str]) -> str:
        label = parameters.get("charset", "")
        if subtype == "html" and not label and (meta := re.search(_META_CHARSET, data[:2_000])):
            label = meta[1].decode()
        text, codec = charsets.decode_and_detect(data, label)
        if not self.charset and not text.isascii():
            self.charset = codec.removesuffix("hkscs")
        if subtype == "html":
            from nbspam.text.html import read_html

            page = read_html(text, self._tags_left)
            self._tags_left -= text.count("<")
            self.markup |= page.markup()
            self.unshown += page.hidden
            return "".join(page.shown)
        if parameters.get("delsp", "").lower() == "yes":
            return text.replace(" \r\n", "").replace(" \n", "")
        return text


def _transfer_decode(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != "base64":
        return body
    prose = re.search(_PROSE, body)
    if not prose:
        return headers.from_base64(body)
    end = prose.start() + 1 if prose[0].startswith(b"=") else body.rfind(b"\n", 0, prose.start()) + 1
    if len(body[:end].strip()) < _SHORTEST_BASE64_BEFORE_PROSE:
        return body
    return headers.from_base64(body[:end]) + b"\n" + body[end:]
