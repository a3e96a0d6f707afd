"""What every source yields, a message or the reason that there is none, and how the bytes of a file become one."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbspam import limits
from nbspam.errors import DataError, LimitError, MissingError, NbspamError

STDIN = "-"

# The reasons to skip that several sources have.
EMPTY = "empty"
NO_LABEL = "no label"
DELETED = "flagged as deleted"
JUNK_FOLDER = "junk or trash folder"
DRAFTS_FOLDER = "drafts folder"

BLOCK_BYTES = 2**16
_CHUNK_MESSAGES = 1_000
_CHUNK_BYTES = 200_000
_DEAR_BYTES = 3_000

_GZIP, _ZSTD, _DOVECOT_LZ4 = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"Dovecot-LZ4\r\x2a\x9b\xc5"
# Dovecot may store each message in one of these, or in bzip2.
_COMPRESSED = (_GZIP, _ZSTD, _DOVECOT_LZ4, *(b"BZh%d1AY" % level for level in range(1, 10)))
# Dovecot itself refuses a larger chunk.
_LZ4_CHUNK_BYTES = 2**20
# Zip, xz, the lz4 command's format, 7z, RAR, and Outlook's .pst and .msg.
_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!\x1a", b"!BDN", b"\xd0\xcf\x11\xe0")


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


class ArchiveError(DataError):
    reason = "an archive or Office file"


class CompressionError(DataError):
    reason = "damaged compression"


class GzipError(CompressionError):
    reason = "damaged gzip"


def count_by_reason(skipped: Iterable[Skipped]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for skip in skipped:
        counts[skip.reason] = counts.get(skip.reason, 0) + skip.messages
    return counts


def cannot_read(path: str, error: OSError) -> MissingError:
    return MissingError(f"cannot read {path}: {error.strerror or error}.")


def unreadable(source: str, error: OSError | ArchiveError | CompressionError) -> Skipped:
    if isinstance(error, OSError):
        return Skipped(source, "unreadable", cannot_read(source, error))
    return Skipped(source, error.reason, error)


def too_large(source: str) -> Skipped:
    reason = f"larger than {limits.MESSAGE_BYTES // 2**20} MB"
    return Skipped(source, reason, LimitError(f"{source} is {reason}, the limit for one message."))


def chunks(items: Iterable[Item | Skipped]) -> Iterator[list[Item | Skipped]]:
    """Chunks that are large enough to repay a trip to a worker, and small enough to share out evenly."""
    chunk: list[Item | Skipped] = []
    size = 0
    for item in items:
        chunk.append(item)
        length = len(item.content) if isinstance(item, Item) else 0
        # Only the start of a text gives tokens, so the rest of a message takes far less work.
        size += min(length, _DEAR_BYTES) + length // 16
        if size >= _CHUNK_BYTES or len(chunk) == _CHUNK_MESSAGES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def guarded(items: Iterable[Item | Skipped], name: str) -> Iterator[Item | Skipped]:
    """Turn a failure to read into a last Skipped, so that the batch goes on."""
    try:
        yield from items
    except (OSError, ArchiveError, CompressionError) as error:
        yield unreadable(name, error)


def read_message(blocks: Iterable[bytes], source: str) -> Item | Skipped:
    """Read the blocks as one message, whatever From lines they hold."""
    try:
        data = join_within(blocks, limits.MESSAGE_BYTES)
    except (OSError, ArchiveError, CompressionError) as error:
        return unreadable(source, error)
    if data is None:
        return too_large(source)
    if not data or data.isspace():
        return Skipped(source, EMPTY)
    return Item(source, _without_apple_wrapping(data, source) if data[:1].isdigit() else data)


def _without_apple_wrapping(data: bytes, path: str) -> bytes:
    """An .emlx file has the message's length on its first line, and a property list after the message."""
    length, _, rest = data.partition(b"\n")
    if len(length) >= 20 or not length.strip().isdigit():
        return data
    message, trailer = rest[: int(length)], rest[int(length) :].lstrip()
    has_header = re.match(rb"[\w-]+:", message) is not None
    by_content = trailer.startswith((b"<?xml", b"<plist")) if trailer else has_header
    return message if by_content or plain_name(path).endswith(".emlx") else data


def plain_name(path: str) -> str:
    """Return the path in the form whose suffix tells its kind."""
    return without_compression(path).lower()


def without_compression(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith((".gz", ".bz2", ".zst")) else path


def join_within(blocks: Iterable[bytes], limit: int) -> bytes | None:
    """Join the blocks, or return None as soon as they pass the limit."""
    joined = io.BytesIO()
    for block in blocks:
        if joined.tell() + len(block) > limit:
            return None
        joined.write(block)
    return joined.getvalue()


def file_blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        yield from read_blocks(stream, path)


def read_blocks(stream: io.BufferedReader, name: str) -> Iterator[bytes]:
    """Yield what the stream has, as soon as it has it. Compression is undone, and an archive is refused."""
    name = "standard input" if name == STDIN else name
    start = stream.peek()
    blocks = _decompress(stream, start, name) if start.startswith(_COMPRESSED) else _blocks_of(stream)
    head = next(blocks, b"")
    if head.startswith(_ARCHIVES + _COMPRESSED) or head.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise ArchiveError(
            f"{name} is an archive or an Office file. Unpack it, or export its mail as mbox or .eml files."
        )
    if head:
        yield head
        yield from blocks


def _blocks_of(stream: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read1(BLOCK_BYTES), b"")


def _decompress(stream: io.BufferedReader, start: bytes, name: str) -> Iterator[bytes]:
    """A block at a time, so that a small file which unpacks to gigabytes is stopped at its reader's limit."""
    try:
        yield from _lz4_chunks(stream) if start.startswith(_DOVECOT_LZ4) else _blocks_of(_opened(stream, start))
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # Each library has errors of its own.
        fault = GzipError if start.startswith(_GZIP) else CompressionError
        raise fault(f"{name} is a cut-off or damaged compressed file. Compress or copy it again.") from error


def _opened(stream: io.BufferedReader, start: bytes) -> io.BufferedIOBase:
    if start.startswith(_ZSTD):
        if sys.version_info >= (3, 14):
            from compression.zstd import ZstdFile
        else:
            from backports.zstd import ZstdFile
        return ZstdFile(stream)
    import bz2
    import gzip

    return gzip.GzipFile(fileobj=stream) if start.startswith(_GZIP) else bz2.BZ2File(stream)


def _lz4_chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """After its mark come the size of the largest chunk, and each chunk behind its length, in four bytes each."""
    from lz4.block import decompress

    largest = min(int.from_bytes(stream.read(len(_DOVECOT_LZ4) + 4)[-4:]), _LZ4_CHUNK_BYTES)
    while length := stream.read(4):
        yield decompress(stream.read(min(int.from_bytes(length), 2 * _LZ4_CHUNK_BYTES)), largest)
