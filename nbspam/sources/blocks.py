"""A stream as blocks of bytes, unzipped if need be, so that no reader has to hold all of it."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from nbspam.errors import DataError
from nbspam.sources.item import GZIP, Item, Skipped, unreadable

BLOCK_BYTES = 2**18


class GzipError(DataError):
    """Compressed data is cut off or damaged."""


def read_blocks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """Yield what the stream has, as soon as it has it."""
    read = getattr(stream, "read1", stream.read)
    block = read(BLOCK_BYTES)
    if block.startswith(GZIP):
        yield from _unzip(_Rejoined(block, stream), name)
        return
    while block:
        yield block
        block = read(BLOCK_BYTES)


def peek(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `size` bytes or more, and the blocks again from their start."""
    head = b""
    while len(head) < size and (block := next(blocks, b"")):
        head += block
    return head, chain([head], blocks)


def join_within(blocks: Iterable[bytes], limit: int) -> bytes | None:
    """Join the blocks, or return None as soon as they pass the limit."""
    joined = io.BytesIO()
    for block in blocks:
        if joined.tell() + len(block) > limit:
            return None
        joined.write(block)
    return joined.getvalue()


def guarded(items: Iterable[Item | Skipped], name: str) -> Iterator[Item | Skipped]:
    """Turn a failure to read into a last Skipped, so that the batch goes on."""
    try:
        yield from items
    except OSError as error:
        yield unreadable(name, error)
    except GzipError as error:
        yield Skipped(name, "damaged gzip", error)


class _Rejoined(io.BytesIO):
    """A stream with its first block put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        super().__init__(head)
        self.rest = rest

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size) or self.rest.read(-1 if size is None else size)


def _unzip(stream: BinaryIO, name: str) -> Iterator[bytes]:
    import gzip
    import zlib

    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as unzipped:
            while block := unzipped.read1(BLOCK_BYTES):
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GzipError(f"{name} is a cut-off or damaged gzip file. Compress or copy it again.") from error
