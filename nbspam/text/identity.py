"""A number that stays the same for one message, wherever it has been delivered, filtered or stored.

Models remember messages by it, so it is made from bytes as they were sent, and owes nothing to how they are read.
"""

from xxhash import xxh3_64, xxh3_64_intdigest

from nbspam.text.headers import Span
from nbspam.text.marks import raw_subject_without_tags

_AUTHORS_FIELDS = ("message-id", "date", "from", "to", "cc")
_WHITE_SPACE = b" \t\r\n"
_BLOCK_BYTES = 2**20
_MOST_WORDS = 100_000


def of_mail(field: dict[str, str], body: Span) -> int:
    """White space does not count, since programs on the way fold fields anew and change the ends of lines."""
    header = "\0".join(
        [*(field.get(name, "") for name in _AUTHORS_FIELDS), raw_subject_without_tags(field.get("subject", "")), ""]
    )
    hasher = xxh3_64(header.encode("latin-1").translate(None, _WHITE_SPACE))
    data, start, end = body
    for at in range(start, end, _BLOCK_BYTES):
        hasher.update(data[at : min(at + _BLOCK_BYTES, end)].translate(None, _WHITE_SPACE))
    return hasher.intdigest()


def of_text(text: bytes) -> int:
    """With no header to tell two short texts apart, the breaks between words count, though not what they are."""
    *words, rest = text.split(None, _MOST_WORDS) or [b""]
    return xxh3_64_intdigest(b" ".join([*words, rest.translate(None, _WHITE_SPACE)]))
