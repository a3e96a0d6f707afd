"""What every source yields: a message, or the reason that there is none."""

from typing import NamedTuple

from nbspam import limits
from nbspam.errors import LimitError, MissingError, NbspamError

EMPTY = "empty"
DELETED = "flagged as deleted"


class Item(NamedTuple):
    """One raw message: bytes for a mail or a file, text for a row or a line."""

    source: str
    content: bytes | str
    label: str = ""
    arrival: float | None = None


class Skipped(NamedTuple):
    """Something left unread. A summary groups by `reason`; `error` is set where the skip is a fault."""

    source: str
    reason: str
    error: NbspamError | None = None


def cannot_read(path: str, error: OSError) -> MissingError:
    return MissingError(f"cannot read {path}: {error.strerror or error}.")


def unreadable(source: str, error: OSError) -> Skipped:
    return Skipped(source, "unreadable", cannot_read(source, error))


def too_large(source: str) -> Skipped:
    reason = f"larger than {limits.MESSAGE_BYTES // 2**20} MB"
    return Skipped(source, reason, LimitError(f"{source} is {reason}, the limit for one message."))
