"""The rows of the state's tables."""

from typing import NamedTuple

from nbspam.sources.roles import Role


class KnownFolder(NamedTuple):
    name: str
    role: Role
    generation: str
    version: str | None


class Copy(NamedTuple):
    """One message in one folder."""

    folder: str
    key: str
    arrival: float
    size: int
    identity: str | None = None
    """None if it has not been read: it is old mail of a huge mailbox, or unreadable."""
    is_new: bool = False
    """It has yet to be judged or, with no identity, to be read."""


class Filing(NamedTuple):
    """A move to Junk that has begun, and may not have ended."""

    folder: str
    key: str
    identity: str
    copies_in_junk: int
    """Before the move."""
    is_beyond_doubt: bool


class Record(NamedTuple):
    """What is remembered of one message, however many copies of it there are."""

    identity: str
    label: str
    """By where it was last put. Empty once its junk folder has been renamed or removed."""
    arrival: float
    first_seen: float
    route: str = ""
    """For each delivery a digest of the top Received field, which a move keeps. Spaces separate them."""
    lesson: str = ""
    """Either "correction" or "training", while the model has yet to be taught the label."""
    wait: float | None = None
    """How long after its arrival it has settled. None if staying where it is teaches nothing more."""
    has_returned: bool = False
    """A copy has come out of Junk while another is still there: the first half of a move by append and delete."""
    is_rescued: bool = False
    is_unconfirmed: bool = False
    """nbspam put it in Junk, with some doubt, and nobody has said that this was right."""
