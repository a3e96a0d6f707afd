"""Sort a mailbox: file its new spam, and learn from what its owner does. Here is what goes in and what comes out."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from nbspam.errors import NbspamError
from nbspam.items import Skipped
from nbspam.sources.folders import Role


class SortOptions(NamedTuple):
    min_confidence: float
    junk: str | None = None
    all: bool = False
    dry_run: bool = False
    unsure: str | None = None
    rescue: bool = False
    roles: Mapping[str, Role] = {}
    """What the user says that some folders are."""


class Action(NamedTuple):
    action: str
    """Either "moved" by nbspam, "found" to be good in Junk, "learned" from the user's move, or "refreshed" as
    ordinary training."""
    label: str
    log_odds: float | None
    """Of a message that was moved or found."""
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


class Progressed(NamedTuple):
    doing: str
    done: int
    total: int


class Finished:
    """A pass has ended."""


Event = Finished | Action | TrainedOnMailbox | TooLittleKnown | Busy | Retrying | Progressed | Skipped
Report = Callable[[Event], None]
