"""Sort a mailbox: file its new spam, and learn from what its owner does. Here is what goes in and what comes out."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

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


class Progressed(NamedTuple):
    doing: str
    done: int
    total: int


Event = Action | TrainedOnMailbox | Progressed | str | None
"""A string is a notice for the user, and None the end of a pass."""
Report = Callable[[Event], None]
