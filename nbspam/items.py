"""What every source yields: a message, or the reason that there is none."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbspam import limits
from nbspam.errors import DataError, LimitError, MissingError, NbspamError

STDIN = "-"

EMPTY = "empty"
DELETED = "flagged as deleted"
JUNK_FOLDER = "junk or trash folder"
DRAFTS_FOLDER = "drafts folder"

GZIP = b"\x1f\x8b"
# Zip, xz, bzip2, zstd, 7z, RAR, and Outlook's .pst and .msg.
_PACKED = (
    b"PK\x03\x04",
    b"\xfd7zXZ",
    *(b"BZh%d1AY" % level for level in range(1, 10)),
    b"\x28\xb5\x2f\xfd",
    b"7z\xbc\xaf",
    b"Rar!\x1a",
    b"!BDN",
    b"\xd0\xcf\x11\xe0",
)


class Item(NamedTuple):
    """One raw message: bytes for a mail or a file, text for a row or a line."""

    source: str
    content: bytes | str
    label: str = ""
    arrival: float | None = None
    is_sent: bool = False
    """Whether the user wrote it: it lies in a Sent folder, or is labelled Sent."""


class Skipped(NamedTuple):
    """Something left unread. A summary groups by `reason`; `error` is set where the skip is a fault."""

    source: str
    reason: str
    error: NbspamError | None = None
    messages: int = 1
    """More than one where a whole folder is left out."""


def count_by_reason(skipped: Iterable[Skipped]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for skip in skipped:
        counts[skip.reason] = counts.get(skip.reason, 0) + skip.messages
    return counts


def cannot_read(path: str, error: OSError) -> MissingError:
    return MissingError(f"cannot read {path}: {error.strerror or error}.")


def unreadable(source: str, error: OSError) -> Skipped:
    return Skipped(source, "unreadable", cannot_read(source, error))


def too_large(source: str) -> Skipped:
    reason = f"larger than {limits.MESSAGE_BYTES // 2**20} MB"
    return Skipped(source, reason, LimitError(f"{source} is {reason}, the limit for one message."))


def is_packed(head: bytes) -> bool:
    return head.startswith(_PACKED) or head.startswith((b"ustar\0", b"ustar  \0"), 257)


def packed(source: str) -> Skipped:
    name = "standard input" if source == STDIN else source
    error = DataError(f"{name} is an archive or an Office file. Unpack it, or export its mail as mbox or .eml files.")
    return Skipped(source, "an archive or Office file", error)


_MOST_MESSAGES = 1_000
_MOST_BYTES = 125_000


def chunks(items: Iterable[Item | Skipped]) -> Iterator[list[Item | Skipped]]:
    """Chunks that are large enough to repay a trip to a worker, and small enough to share out evenly."""
    chunk: list[Item | Skipped] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(item.content) if isinstance(item, Item) else 0
        if size >= _MOST_BYTES or len(chunk) == _MOST_MESSAGES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
