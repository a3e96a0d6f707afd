"""What sorting and training need of a mailbox. Only `move`, `finish_move` and `create` change anything."""

from collections.abc import Collection, Iterator
from enum import Enum
from typing import NamedTuple, Protocol

from nbspam.errors import UsageError
from nbspam.sources.item import Item, Skipped
from nbspam.sources.roles import Role, role_of


class Folder(NamedTuple):
    name: str
    """As a person reads it."""
    role: Role
    location: str
    """As the file system or the server spells it."""
    is_declared: bool = False
    """Whether the user or the server gave the role, and not only the name."""


class Status(NamedTuple):
    generation: str
    """Changes when another folder takes this one's name, or the server numbers its messages anew."""
    version: str | None
    """Changes whenever the folder's mail does. None where that cannot be told."""


class Stat(NamedTuple):
    arrival: float
    size: int


class Flag(Enum):
    """The value is the flag's letter in a Maildir, and the name its search key in IMAP."""

    SEEN = "S"
    ANSWERED = "R"
    DRAFT = "D"


class Mailbox(Protocol):
    """A key names one message for as long as it stays in its folder. A message that has gone is left out of results."""

    def folders(self) -> list[Folder]: ...

    def status(self, folder: Folder) -> Status | None:
        """None for a folder that cannot be opened."""

    def keys(self, folder: Folder) -> set[str] | None:
        """Of the messages that are not flagged as deleted. None if, not being inbox or junk, it cannot be opened."""

    def flagged(self, folder: Folder, keys: Collection[str], flag: Flag) -> set[str]: ...

    def stats(self, folder: Folder, keys: Collection[str]) -> dict[str, Stat]: ...

    def read(self, folder: Folder, keys: Collection[str]) -> Iterator[tuple[str, Item | Skipped]]: ...

    def move(self, folder: Folder, key: str, target: Folder) -> bool:
        """Whether the message was still there to move."""

    def finish_move(self, folder: Folder, key: str) -> None:
        """Remove the original that an interrupted move left behind, once its copy is known to have arrived."""

    def create(self, name: str) -> Folder:
        """Make a junk folder."""

    def wait(self, seconds: float) -> None:
        """Return early if the inbox has changed since its status was taken."""

    def close(self) -> None: ...


def with_junk(folders: list[Folder], name: str | None) -> list[Folder]:
    """The folders, of which the one that the user names is junk."""
    named = find_folder(folders, name) if name else None
    role = named.role if named else role_of(name or "")
    if role not in (Role.JUNK, Role.DOUBTFUL, Role.KEPT):
        raise UsageError(f"{name} cannot be the junk folder, since it is the {role.value} folder.")
    return [folder._replace(role=Role.JUNK) if folder is named else folder for folder in folders]


def find_folder(folders: list[Folder], name: str) -> Folder | None:
    def plain(spelling: str) -> str:
        return spelling.casefold().replace("/", ".").strip(".").removeprefix("inbox.")

    exact = (folder for folder in folders if name in (folder.name, folder.location))
    alike = (folder for folder in folders if plain(folder.name) == plain(name))
    return next(exact, None) or next(alike, None)
