"""Classify many messages, on every core."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from nbspam.model.text_model import TextModel
from nbspam.model.verdict import Verdict
from nbspam.sources.chunks import chunks
from nbspam.sources.item import EMPTY, Item, Skipped
from nbspam.text.message import Message, read_item


class Judged(NamedTuple):
    source: str
    verdict: Verdict


Results = list[Judged | Skipped]


def classify_items(
    model: TextModel, items: Iterable[Item | Skipped], min_confidence: float = 0, jobs: int | None = None
) -> Iterator[Results]:
    """Results in the order of the items, a chunk at a time, in memory that does not grow with their number."""
    pending = chunks(items)
    first = list(islice(pending, 2))
    if len(first) < 2:
        return (classify_chunk(model, chunk, min_confidence) for chunk in first)
    from nbspam.workers import ordered_map

    model.warm()
    return ordered_map(lambda chunk: classify_chunk(model, chunk, min_confidence), chain(first, pending), jobs)


def classify_chunk(model: TextModel, chunk: list[Item | Skipped], min_confidence: float = 0) -> Results:
    # An empty line gets a verdict too, so that a script can count on one answer for each.
    read = [Message() if isinstance(item, Skipped) and item.reason == EMPTY else read_item(item) for item in chunk]
    verdicts = iter(model.judge([message for message in read if isinstance(message, Message)], min_confidence))
    return [
        Judged(item.source, next(verdicts)) if isinstance(message, Message) else message
        for item, message in zip(chunk, read, strict=True)
    ]
