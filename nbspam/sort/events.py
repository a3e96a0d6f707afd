"""What a run reports as it goes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from nbspam.errors import NbspamError
from nbspam.items import Skipped

Value = TypeVar("Value")


class Action(NamedTuple):
    action: str
    """Either "moved" to Junk, "learned" from the user's move, or "refreshed" as ordinary training."""
    label: str
    log_odds: float | None
    """Of a message that was moved."""
    folder: str
    """Where the message lies now."""
    sender: str
    subject: str
    message_id: str


class TrainedOnMailbox(NamedTuple):
    messages: dict[str, int]


class TooLittleKnown(NamedTuple):
    spam: int
    ham: int
    needed: int


class Busy(NamedTuple):
    mailbox: str


class Retrying(NamedTuple):
    error: NbspamError
    seconds: int


Event = Action | TrainedOnMailbox | TooLittleKnown | Busy | Retrying | Skipped
Report = Callable[[Event], None]
Progress = Callable[[str, int, int], None]
"""Takes what is being done, to how many messages so far, and of how many."""


def counted(values: Iterable[Value], doing: str, total: int, progress: Progress | None) -> Iterator[Value]:
    for done, value in enumerate(values):
        if progress:
            progress(doing, done, total)
        yield value
    if progress:
        progress(doing, total, total)
