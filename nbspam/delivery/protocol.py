"""The bytes of the spamd protocol: requests in, replies out."""

import os
import re
from typing import NamedTuple

from nbspam import limits
from nbspam.delivery.stamp import REQUIRED_POINTS, Stamp

VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "PING", "TELL")
PONG = b"SPAMD/1.5 0 PONG\r\n"
_HEAD_BYTES = 8_192
_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3})")
_EMPTY_LINE = re.compile(rb"\r?\n\r?\n")
_CODES = {getattr(os, name): name for name in dir(os) if name.startswith("EX_")}


class Refusal(Exception):
    """A request that gets an error code for a reply. spamc then delivers the mail as it was."""

    def __init__(self, code: int, reason: str) -> None:
        self.reply = f"SPAMD/1.1 {code} {_CODES[code]}: {reason}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: tuple[int, int]
    fields: dict[str, str]
    length: int | None
    message: bytes = b""

    @property
    def user(self) -> str:
        """Empty if the client named none."""
        return self.fields.get("user", "")


class RequestReader:
    """Puts one request together from the pieces in which it arrives."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self._request: Request | None = None

    def feed(self, data: bytes) -> Request | None:
        """The request, once it is whole."""
        self.buffer += data
        if self._request is None:
            empty = _EMPTY_LINE.search(self.buffer, 0, _HEAD_BYTES)
            if not empty:
                return self._before_empty_line()
            self._request = _parse_head(bytes(self.buffer[: empty.start()]))
            del self.buffer[: empty.end()]
        request = self._request
        if max(request.length or 0, len(self.buffer)) > limits.MESSAGE_BYTES:
            raise Refusal(os.EX_DATAERR, "the message is too large")
        if request.length is not None and len(self.buffer) > request.length and self.buffer[request.length :].strip():
            raise Refusal(os.EX_PROTOCOL, "the message is longer than Content-length")
        if request.verb == "PING" or (request.length is not None and len(self.buffer) >= request.length):
            return request._replace(message=bytes(memoryview(self.buffer)[: request.length]))
        return None

    def finish(self) -> Request:
        """The client has closed its side, which ends a request that gave no length."""
        if self._request is None or self._request.length is not None:
            raise Refusal(os.EX_PROTOCOL, "the request is cut off")
        return self._request._replace(message=bytes(self.buffer))

    def _before_empty_line(self) -> Request | None:
        if len(self.buffer) >= _HEAD_BYTES:
            raise Refusal(os.EX_PROTOCOL, "the request's header is too long")
        line, newline, _ = self.buffer.partition(b"\n")
        request = _parse_head(bytes(line)) if newline else None
        return request if request and request.verb == "PING" else None


def _parse_head(head: bytes) -> Request:
    first, *lines = head.decode(errors="surrogateescape").split("\n")
    start = _REQUEST_LINE.fullmatch(first.strip())
    if not start or start[1] not in VERBS:
        raise Refusal(os.EX_PROTOCOL, "unknown request")
    # Only blanks are stripped, so that user names that differ in any other character stay apart.
    fields = {name.strip().lower(): value.strip(" \t\r") for name, _, value in (line.partition(":") for line in lines)}
    length = fields.get("content-length")
    if length is not None and not re.fullmatch(r"[0-9]{1,18}", length):
        raise Refusal(os.EX_PROTOCOL, "bad Content-length")
    if "compress" in fields:
        raise Refusal(os.EX_PROTOCOL, "compression is not supported")
    return Request(start[1], (int(start[2]), int(start[3])), fields, None if length is None else int(length))


def reply(*fields: str, body: bytes = b"") -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *fields, "", ""]).encode() + body


def verdict_reply(request: Request, stamp: Stamp, body: bytes | None) -> bytes:
    # Exim speaks version 1.2, and fails on a Content-length.
    length = [f"Content-length: {len(body)}"] if body is not None and request.version >= (1, 3) else []
    return reply(*length, f"Spam: {stamp.is_spam} ; {stamp.points:.1f} / {REQUIRED_POINTS:.1f}", body=body or b"")
