"""Mail as other filters, other routes and spammers would have changed it."""

import html
import re
from base64 import encodebytes
from random import Random

from nbspam.mail.message import read


def _parts(raw: bytes) -> tuple[bytes, bytes]:
    """The header without its Content fields, and the content as a MIME part."""
    head, body = [*re.split(rb"\r?\n\r?\n", raw, maxsplit=1), b""][:2]
    fields = [field + b"\n" for field in re.split(rb"\r?\n(?![ \t])", head) if not field.startswith(b"From ")]
    content = [field for field in fields if field.lower().startswith(b"content-")]
    return b"".join(field for field in fields if field not in content), b"".join(content) + b"\n" + body


def _text_part(text: str, subtype: str = "plain") -> bytes:
    head = f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
    return head.encode() + encodebytes(text.encode())


def with_field(raw: bytes, field: str) -> bytes:
    return field.encode() + b"\n" + re.sub(rb"\AFrom .*\n", b"", raw)


def with_mark(raw: bytes, chance: Random) -> bytes:
    return with_field(raw, f"X-Acme-Result: bulk; level={chance.randrange(5, 10)}; engine=e{chance.randrange(4)}")


def by_route(raw: bytes, host: str, chance: Random) -> bytes:
    relay = f"mx{chance.randrange(5)}.{host} ([192.0.2.{len(host) * 8 + chance.randrange(6)}])"
    return with_field(
        raw, f"Received: from {relay} by in.{host} with ESMTP id {chance.getrandbits(40):x} for <me@{host}>"
    )


def with_subject_tag(raw: bytes, tag: str) -> bytes:
    return re.sub(rb"(?im)^Subject: ?", b"Subject: %b " % tag.encode(), raw, count=1)


def padded(raw: bytes, padding: str, how: str) -> bytes:
    head = _parts(raw)[0]
    if how == "after":
        return head + _text_part(f"{read(raw).body}\n\n{padding}")
    page = f'<div style="display:none">{html.escape(padding)}</div>{html.escape(read(raw).body)}'
    return head + _text_part(page, "html")


def near_copy(raw: bytes, number: int, chance: Random) -> bytes:
    """With two words changed, and a serial number."""
    words = re.findall(r"[\u4e00-\u9fff]{1,2}|\S+\s*", read(raw).body)
    for _ in range(2):
        words[chance.randrange(len(words))] = chance.choice(words)
    return _parts(raw)[0] + _text_part(f"{''.join(words)} ref {number}")
