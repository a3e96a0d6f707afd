"""Files that are written into a text with uuencode, as scripts and old mail programs do."""

import binascii
import re

from nbspam import limits

_BEGIN = rb"begin(?<![^\n]begin) [0-7]{3,4} ([^\r\n]{1,255})\r?\n"
_LINE = rb"([!-M])([ -`]{1,62})\r?(?:\n|\Z)"
_END = rb"(?:[ `]?\r?\n)?(?:end\b)?"


def split(text: bytes) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """The text without its files, and the name and content of each."""
    if b"begin " not in text:
        return text, []
    files: list[tuple[bytes, bytes]] = []
    around, at = [], 0
    for begin in re.finditer(_BEGIN, text):
        content, end = _decoded_lines(text, begin.end())
        if len(files) == limits.MIME_PARTS:
            break
        if content:
            around.append(text[at : begin.start()])
            files.append((begin[1], content))
            at = re.compile(_END).match(text, end).end()  # type: ignore[union-attr]
    return b"".join([*around, text[at:]]), files


def _decoded_lines(text: bytes, at: int) -> tuple[bytes, int]:
    """Each line starts with its own length, which tells it from a line of prose in capitals."""
    content, pattern = bytearray(), re.compile(_LINE)
    while line := pattern.match(text, at):
        needed = ((line[1][0] - 32) * 4 + 2) // 3
        if not needed <= len(line[2]) <= needed + 3:
            break
        content += binascii.a2b_uu(line[1] + line[2][:needed])
        at = line.end()
    return bytes(content), at
