"""Read the copies of messages that a run needs, fetching each from the mailbox only once."""

from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

from nbspam.sources.item import Item, Skipped
from nbspam.sources.mailboxes.interface import Folder, Mailbox
from nbspam.store.sorting.rows import Copy

if TYPE_CHECKING:
    from nbspam.text.message import Message

_BYTES_IN_MEMORY = 2**25


class Reader:
    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], scratch: str | None) -> None:
        """What does not fit in memory waits in a nameless file in the folder `scratch`."""
        self._mailbox = mailbox
        self._folders = folders
        self._scratch = scratch
        self._spool: IO[bytes] | None = None
        self._spooled: dict[tuple[str, str], tuple[str, int, int]] = {}
        """By folder and key, the source, offset and size."""

    def items(self, copies: Iterable[Copy]) -> Iterator[tuple[Copy, Item | Skipped]]:
        """A copy that has gone meanwhile is left out."""
        to_fetch: dict[str, dict[str, Copy]] = {}
        for copy in copies:
            if self._spool and (copy.folder, copy.key) in self._spooled:
                source, offset, size = self._spooled[copy.folder, copy.key]
                self._spool.seek(offset)
                yield copy, Item(source, self._spool.read(size))
            elif copy.folder in self._folders:
                to_fetch.setdefault(copy.folder, {})[copy.key] = copy
        for name, by_key in to_fetch.items():
            for key, item in self._mailbox.read(self._folders[name], by_key):
                if isinstance(item, Item) and isinstance(item.content, bytes):
                    self._keep(by_key[key], item.source, item.content)
                yield by_key[key], item

    def messages(self, copies: Iterable[Copy]) -> Iterator[tuple[Copy, "Message | Skipped"]]:
        for copy, item in self.items(copies):
            from nbspam.text.message import read_item

            yield copy, read_item(item)

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _keep(self, copy: Copy, source: str, raw: bytes) -> None:
        if self._spool is None:
            import tempfile

            self._spool = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=self._scratch)  # noqa: SIM115
        self._spooled[copy.folder, copy.key] = (source, self._spool.seek(0, 2), len(raw))
        self._spool.write(raw)
