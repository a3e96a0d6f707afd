"""Formats that hold text in a syntax of their own. Each is read by a library, which loads when it is first needed."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam import charsets

SIGNED_ENTITY = "message/x-signed-entity"
"""A MIME header and body that are the mail's own content, not a forwarded message."""


class Piece(NamedTuple):
    """Something that was found inside a format, and is read like any other part of the mail."""

    media_type: str
    data: bytes
    charset: str = ""
    file_name: bytes = b""


def _text(media_type: str, text: str | bytes, charset: str = "") -> Piece:
    if isinstance(text, bytes):
        return Piece(media_type, text.rstrip(b"\0"), charset)
    return Piece(media_type, text.rstrip("\0").encode(errors="ignore"), "utf-8")


def _calendar(data: bytes, charset: str) -> Iterator[Piece]:
    from icalendar.parser import Contentlines

    # A long line may be folded in the middle of a character.
    text = charsets.decode(re.sub(rb"\r?\n[ \t]", b"", data), charset)
    lines = Contentlines.from_ical(text)  # type: ignore[no-untyped-call]
    wanted = [line.parts() for line in lines if re.match(r"(?i)(summary|description|location|comment|url)[;:]", line)]
    if not re.match(r"(?i)\s*begin:vcalendar", text):
        raise ValueError("not a calendar")
    yield _text("text/plain", "\n".join(value for _, _, value in wanted))
    if not any(name.upper() == "DESCRIPTION" for name, _, _ in wanted):
        yield _text("text/html", "".join(line.parts()[2] for line in lines if line.upper().startswith("X-ALT-DESC")))


def _signed(data: bytes, charset: str) -> list[Piece]:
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
        return [Piece(SIGNED_ENTITY, b"".join([chunk.contents for chunk in chunks]))]


def _winmail(data: bytes, charset: str) -> Iterator[Piece]:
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
        yield Piece("application/rtf", rtf)
    for attachment in tnef.attachments:
        yield Piece("application/octet-stream", attachment.data, file_name=_winmail_name(attachment))


def _winmail_name(attachment: Any) -> bytes:
    try:
        return bytes(attachment.long_filename().encode(errors="ignore"))
    except UnicodeDecodeError as error:
        # The library takes a short name for UTF-8, though it is in the sender's code page.
        return error.object.rstrip(b"\0")


def _rtf(data: bytes, charset: str) -> Iterator[Piece]:
    from striprtf.striprtf import rtf_to_text

    yield _text("text/plain", rtf_to_text(data.decode("latin-1"), errors="replace"))  # type: ignore[no-untyped-call]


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


READERS: dict[str, Callable[[bytes, str], Iterable[Piece]]] = {
    "text/calendar": _calendar,
    "application/pkcs7-mime": _signed,
    "application/ms-tnef": _winmail,
    "application/rtf": _rtf,
}

_OTHER_NAMES = {
    "application/ics": "text/calendar",
    "text/x-vcalendar": "text/calendar",
    "application/x-pkcs7-mime": "application/pkcs7-mime",
    "application/vnd.ms-tnef": "application/ms-tnef",
    "text/rtf": "application/rtf",
    "application/xhtml+xml": "text/html",
    "message/global": "message/rfc822",
    "message/news": "message/rfc822",
}
_BY_EXTENSION = {
    **dict.fromkeys(("htm", "html", "shtml", "xhtml"), "text/html"),
    **dict.fromkeys(("eml", "mht", "mhtml"), "message/rfc822"),
    "txt": "text/plain",
    "ics": "text/calendar",
    "p7m": "application/pkcs7-mime",
    "rtf": "application/rtf",
}


def kind_of(media_type: str, file_name: str) -> str:
    """The media type to read a part as. Where the declared one says nothing, a mail reader goes by the file's name."""
    kind = _OTHER_NAMES.get(media_type, media_type)
    if not file_name or not kind.startswith("application/") or kind in READERS:
        return kind
    name = file_name.strip().lower()
    return "application/ms-tnef" if name == "winmail.dat" else _BY_EXTENSION.get(name.rpartition(".")[2], kind)


def unpack(kind: str, data: bytes, charset: str) -> list[Piece] | None:
    """None if the data is not what its type says."""
    try:
        return list(READERS[kind](data, charset))
    except (ImportError, MemoryError):
        raise
    # Each library has many ways to fail on a damaged file, and none is a reason to leave the mail unread.
    except Exception:
        return None


def untyped_file(name: bytes, data: bytes) -> Piece:
    """A file that came with no media type. It is text if its name says so, or if it has no control characters."""
    is_text = name.lower().rpartition(b".")[2].decode("latin-1") not in _BY_EXTENSION and not re.search(
        rb"[\0-\x08]", data
    )
    return Piece("text/plain" if is_text else "application/octet-stream", data, file_name=name)
