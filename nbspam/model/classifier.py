"""What every model can do, whatever its method."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsBytes

from nbspam.errors import UsageError
from nbspam.model.settings import Settings
from nbspam.model.verdict import Verdict
from nbspam.sources.item import Item

if TYPE_CHECKING:
    from nbspam.model.arrays import Keys
    from nbspam.model.explanation import Explanation

Input = bytes | str | os.PathLike[str]
"""A mail, a text or a row of a table; or, as a `pathlib.Path`, the file that holds one. A string is never a path."""


class Model(ABC):
    """What `nbspam.load` returns."""

    settings: Settings
    classes: list[str]
    spam: int | None
    """The number of the spam class, if there is one."""
    sizes: dict[str, int]
    """The number of messages in each class."""

    def classify(self, message: Input, min_confidence: float = 0) -> Verdict:
        """The label is "unsure" if no class reaches `min_confidence`."""
        return self.classify_many([message], min_confidence)[0]

    @abstractmethod
    def classify_many(self, messages: Iterable[Input], min_confidence: float = 0) -> list[Verdict]:
        """The same as `classify` on each, but faster."""

    @abstractmethod
    def explain(self, message: Input) -> "Explanation":
        """The terms that add up to the verdict."""

    @abstractmethod
    def digests(self) -> "Keys":
        """Of the messages that it was trained on, which `eval` leaves out."""

    def hold(self) -> None:  # noqa: B027
        """Read all that a verdict needs into memory, so that the model outlives any change to its file."""


def contents_of(messages: Iterable[Input]) -> Iterable[bytes | str]:
    if isinstance(messages, str | bytes | bytearray | os.PathLike) or not isinstance(messages, Iterable):
        raise UsageError(f"several messages go in a list, and this is a {type(messages).__name__}.")
    return map(content_of, messages)


def content_of(message: Input) -> bytes | str:
    if isinstance(message, str | bytes):
        return message
    if isinstance(message, os.PathLike):
        from nbspam.sources.paths import read_paths

        return only_content(read_paths([os.fspath(message)]), os.fspath(message))
    if isinstance(message, SupportsBytes | bytearray | memoryview):
        return bytes(message)
    if message is None or (isinstance(message, float) and message != message):
        raise UsageError(f"a message is missing: this is a {type(message).__name__}. Drop the rows that have no text.")
    hint = " Pass a list's items one by one, as in f(*messages)." if isinstance(message, list | tuple) else ""
    raise UsageError(f"a message must be bytes, a string or a Path, and this is a {type(message).__name__}.{hint}")


def only_content(items: Iterable[object], name: str) -> bytes | str:
    """The one message that a path or a stream holds."""
    pending = iter(items)
    first = next(pending, None)
    if next(pending, None):
        raise UsageError(f"{name} holds several messages. Give one, or send it to standard input.")
    if error := getattr(first, "error", None):
        raise error
    return first.content if isinstance(first, Item) else b""
