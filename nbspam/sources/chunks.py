"""Group a stream of messages into units of work."""

from collections.abc import Iterable, Iterator

from nbspam.sources.item import Item, Skipped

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
