"""An IMAP account. A folder is opened read-only, except to move mail out of it."""

import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import pairwise
from typing import Any

from imapclient import imap_utf7
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from nbspam import limits
from nbspam.errors import MissingError, TemporaryError, WriteError
from nbspam.items import Item, Skipped, too_large
from nbspam.sources.connection import TRY_LATER, connect, explained, hang_up, unless_refused
from nbspam.sources.folders import Role, decode_name, role_of, role_of_attributes, says_junk
from nbspam.sources.mailbox import WATCHED, Account, Credentials, Flag, Folder, Stat, Status

_POLL_SECONDS = 5
# Python takes reply lines of up to a million bytes, and servers take commands of about 8,000.
_UIDS_IN_REPLY = 50_000
_UIDS_IN_COMMAND = 500
_BYTES_IN_FETCH = 2**23
_MOST_FAILURES_IN_A_ROW = 20
# A throttled command is sent again after each of these pauses. Each success earns them anew.
_PAUSES = (1, 2, 4, 8)
_COUNTS = (b"UIDVALIDITY", b"UIDNEXT", b"MESSAGES", b"HIGHESTMODSEQ")
_FLAGS = {"\\seen": Flag.SEEN, "\\answered": Flag.ANSWERED, "\\draft": Flag.DRAFT}
_BUSY = b"busy"
"""Among a message's fetched data, the answer of a server that was too busy to send it."""
_INBOX = Folder("INBOX", Role.INBOX, "INBOX")


class Imap:
    """A key is UIDVALIDITY:UID, so that none outlives the server's numbering."""

    def __init__(self, account: Account, credentials: Credentials) -> None:
        self._account = account
        self._credentials = credentials
        self._client = connect(account, credentials)
        self._selected: tuple[str, bool] | None = None
        self._selection: dict[bytes, Any] = {}
        self._statuses: dict[str, dict[bytes, int]] = {}
        self._listed: dict[str, tuple[str, int, set[str]]] = {}
        """For each huge folder: its prefix, its UIDNEXT and all its keys, when it was last listed."""
        self._failures = 0
        self._own_prefix = ""
        self._foreign_prefixes: tuple[str, ...] = ()
        with explained(account), unless_refused():
            own, *foreign = self._client.namespace()
            self._own_prefix = _text(own[0][0]) if own else ""
            self._foreign_prefixes = tuple(_text(prefix) for group in foreign for prefix, _ in group or () if prefix)

    def folders(self) -> list[Folder]:
        with explained(self._account):
            listed = [(list(map(_text, flags)), _text(sep), _text(n)) for flags, sep, n in self._client.list_folders()]
        declared = {name: role for flags, _, name in listed if (role := role_of_attributes(flags))}
        return [_INBOX] + [
            _folder(name, separator or "/", declared)
            for flags, separator, name in listed
            if name.upper() != "INBOX" and name.isascii() and not name.startswith(self._foreign_prefixes)
            if not {"\\noselect", "\\nonexistent"} & set(map(str.lower, flags))
        ]

    def status(self, folder: Folder) -> Status | None:
        with explained(self._account), unless_refused():
            status = self._statuses[folder.location] = self._counts(folder)
            version = [status.get(b"MESSAGES"), status.get(b"UIDNEXT"), status.get(b"HIGHESTMODSEQ")]
            # With no UIDNEXT the last UID shows new mail. With no modification sequence, a search shows deleted mail.
            searches = [["UID", "*"]] * (not version[1]) + [["DELETED"]] * (not version[2] and folder.role in WATCHED)
            for criteria in searches if status.get(b"MESSAGES") else ():
                self._select(folder)
                version.append(sum(self._client.search(criteria)))
            return Status(str(status.get(b"UIDVALIDITY")), str(version))
        return None

    def _counts(self, folder: Folder) -> dict[bytes, int]:
        # STATUS is not for the open folder (RFC 3501, 6.3.10).
        if self._is_open(folder):
            return self._open_anew(folder)
        has_modseq = self._client.has_capability("CONDSTORE")
        return dict(self._client.folder_status(folder.location, _COUNTS if has_modseq else _COUNTS[:-1]))

    def _open_anew(self, folder: Folder) -> dict[bytes, int]:
        self._selected = None
        self._select(folder)
        told = self._selection | {b"MESSAGES": self._selection.get(b"EXISTS", 0)}
        return {name: told[name] for name in _COUNTS if name in told}

    def keys(self, folder: Folder) -> set[str] | None:
        is_needed = folder.role in WATCHED
        with explained(self._account), nullcontext() if is_needed else unless_refused():
            self._select(folder)
            if self._size(folder) <= _UIDS_IN_REPLY:
                return self._search(folder, ["UNDELETED"])
            return self._all_keys(folder) - self._search(folder, ["DELETED"])
        return None

    def flags(self, folder: Folder, keys: Collection[str]) -> dict[str, set[Flag]]:
        """They are fetched, since QQ answers a search for a flag that it does not know with every message."""
        flags = {}
        for key, data in self._fetch(folder, keys, "FLAGS"):
            names = [_text(name).lower() for name in data.get(b"FLAGS", ())]
            flags[key] = {_FLAGS[name] for name in names if name in _FLAGS} | (
                {Flag.JUNK} if says_junk(names) else set()
            )
        return flags

    def stats(self, folder: Folder, keys: Collection[str]) -> dict[str, Stat]:
        stats = {}
        for key, data in self._fetch(folder, keys, "INTERNALDATE", "RFC822.SIZE"):
            date = data.get(b"INTERNALDATE")
            stats[key] = Stat(date.timestamp() if date else time.time(), data.get(b"RFC822.SIZE") or 0)
        return stats

    def read(self, folder: Folder, keys: Collection[str]) -> Iterator[tuple[str, Item | Skipped]]:
        stats = self.stats(folder, keys)
        large = [key for key, stat in stats.items() if stat.size > limits.MESSAGE_BYTES]
        yield from ((key, too_large(self._source(folder, key))) for key in large)
        for batch in _batches((key, stat) for key, stat in stats.items() if stat.size <= limits.MESSAGE_BYTES):
            for key, data in self._fetch(folder, batch, "BODY.PEEK[]"):
                source = self._source(folder, key)
                if isinstance(raw := data.get(b"BODY[]"), bytes) and raw:
                    yield key, Item(source, raw, arrival=stats[key].arrival)
                elif _BUSY in data:
                    yield key, Skipped(source, "not sent yet", TemporaryError(self._busy(data[_BUSY])))
                else:
                    yield key, Skipped(source, "unreadable", MissingError(f"the server cannot read {source} now."))

    def move(self, folder: Folder, key: str, target: Folder) -> bool:
        with explained(self._account):
            uids = self._uids(folder, [key], writable=True)
            if not uids or not self._client.search(["UID", uids[0], "UNDELETED"]):
                return False
            has_move = self._client.has_capability("MOVE")
            try:
                (self._client.move if has_move else self._client.copy)(uids, target.location)
            except IMAPClientAbortError:
                raise
            except IMAPClientError as error:
                raise WriteError(f"cannot move {self._source(folder, key)} to {target.name}: {error!s:.300}") from None
        if not has_move:
            self.finish_move(folder, key)
        return True

    def finish_move(self, folder: Folder, key: str) -> None:
        with explained(self._account):
            if not (uids := self._uids(folder, [key], writable=True)):
                return
            self._client.add_flags(uids, [b"\\Deleted"], silent=True)
            if self._client.has_capability("UIDPLUS"):
                self._client.uid_expunge(uids)
            # A plain EXPUNGE also destroys what the user has flagged. Then the original waits for the user's own.
            elif self._search(folder, ["DELETED"]) == {key}:
                self._client.expunge()

    def create(self, name: str) -> Folder:
        location = self._own_prefix + imap_utf7.encode(name).decode().removeprefix(self._own_prefix)
        with explained(self._account):
            # Many mail programs show only subscribed folders, so a lost connection must not leave it unsubscribed.
            with unless_refused():
                self._client.subscribe_folder(location)
            self._client.create_folder(location)
            with unless_refused():
                self._client.subscribe_folder(location)
        return Folder(decode_name(location), Role.KEPT, location)

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with explained(self._account):
            while (left := deadline - time.monotonic()) > 0 and not self._inbox_has_changed():
                if self._client.has_capability("IDLE"):
                    self._idle(left)
                    return
                time.sleep(min(left, _POLL_SECONDS))

    def close(self) -> None:
        # Never CLOSE, which expunges.
        with suppress(OSError, IMAPClientError):
            self._client.socket().settimeout(1)
            self._client.logout()
        hang_up(self._client)

    def _inbox_has_changed(self) -> bool:
        """It leaves the inbox open, for IDLE."""
        before, now = self._statuses.get(_INBOX.location, {}), self._open_anew(_INBOX)
        return any(now[name] != before[name] for name in now.keys() & before.keys())

    def _idle(self, seconds: float) -> None:
        self._client.idle()
        if not self._client.idle_check(0):
            self._client.idle_check(seconds)
        self._client.idle_done()

    def _select(self, folder: Folder, *, writable: bool = False) -> None:
        """Opening a huge folder can take a server seconds, so one that is open stays so."""
        if self._selected not in ((folder.location, writable), (folder.location, True)):
            self._selected = None
            self._selection = self._client.select_folder(folder.location, readonly=not writable)
            self._selected = (folder.location, writable)

    def _is_open(self, folder: Folder) -> bool:
        return self._selected is not None and self._selected[0] == folder.location

    def _prefix(self) -> str:
        return f"{self._selection.get(b'UIDVALIDITY')}:"

    def _uids(self, folder: Folder, keys: Collection[str], *, writable: bool = False) -> list[int]:
        """Open the folder, and return the UIDs of the keys that it still honours."""
        if not keys:
            return []
        self._select(folder, writable=writable)
        prefix = self._prefix()
        return sorted(int(key.removeprefix(prefix)) for key in keys if key.startswith(prefix))

    def _size(self, folder: Folder) -> int:
        return self._statuses.get(folder.location, {}).get(b"MESSAGES", 0)

    def _all_keys(self, folder: Folder) -> set[str]:
        """A huge folder is slow to list. If the last list and the mail since add up to it, nothing has left."""
        prefix, first_new, keys = self._listed.get(folder.location, ("", 1, set()))
        keys = keys | self._search(folder, ["ALL"], first_new) if prefix == self._prefix() else set()
        if len(keys) != self._size(folder):
            keys = self._search(folder, ["ALL"])
        self._listed[folder.location] = self._prefix(), self._statuses[folder.location].get(b"UIDNEXT", 1), keys
        return keys

    def _search(self, folder: Folder, criteria: list[str], first: int = 1) -> set[str]:
        count, prefix = self._size(folder), self._prefix()
        if count <= _UIDS_IN_REPLY:
            uids = self._client.search(criteria)
        else:
            positions = ",".join(map(str, range(_UIDS_IN_REPLY, count, _UIDS_IN_REPLY)))
            bounds = [first, *(uid for uid in sorted(self._client.search([positions])) if uid > first), "*"]
            spans = (f"{low}:{high}" for low, high in pairwise(bounds))
            uids = [uid for span in spans for uid in self._client.search(["UID", span, *criteria])]
        return {f"{prefix}{uid}" for uid in uids}

    def _fetch(self, folder: Folder, keys: Collection[str], *parts: str) -> Iterator[tuple[str, dict[bytes, Any]]]:
        """A server refuses a whole FETCH, or hangs up, over one message that it cannot send. That one gets no data."""
        listed = sorted(keys, key=lambda key: (len(key), key))
        for start in range(0, len(listed), _UIDS_IN_COMMAND):
            with explained(self._account):
                uids, prefix = self._uids(folder, listed[start : start + _UIDS_IN_COMMAND]), self._prefix()
                fetched = self._try_fetch(folder, uids, parts, _PAUSES) if uids else {}
                if len(uids) > 1 and self._failures and fetched:
                    fetched = {u: data for uid in uids for u, data in self._try_fetch(folder, [uid], parts).items()}
            yield from ((f"{prefix}{uid}", data) for uid, data in fetched.items())

    def _try_fetch(
        self, folder: Folder, uids: list[int], parts: tuple[str, ...], pauses: tuple[int, ...] = ()
    ) -> dict[int, dict[bytes, Any]]:
        failure: dict[bytes, Any] = {}
        try:
            fetched: dict[int, dict[bytes, Any]] = self._client.fetch(uids, parts)
            self._failures = 0
            return fetched
        except (IMAPClientAbortError, ConnectionError):
            self._reconnect(folder, self._prefix())
        except IMAPClientError as error:
            if re.search(TRY_LATER, str(error)):
                if pauses:
                    time.sleep(pauses[0])
                    return self._try_fetch(folder, uids, parts, pauses[1:])
                failure[_BUSY] = str(error)
        self._failures += 1
        # Without its date and flags a message would be misjudged, so a busy server ends the pass.
        if self._failures > _MOST_FAILURES_IN_A_ROW or (failure and parts != ("BODY.PEEK[]",)):
            raise TemporaryError(self._busy(failure.get(_BUSY, f"it keeps failing to send {folder.name}")))
        return dict.fromkeys(uids, failure)

    def _busy(self, answer: str) -> str:
        return f"{self._account.host} sends no mail for now, and will be asked again: {answer:.300}"

    def _reconnect(self, folder: Folder, prefix: str) -> None:
        hang_up(self._client)
        self._client = connect(self._account, self._credentials)
        self._selected = None
        self._select(folder)
        if self._prefix() != prefix:
            raise TemporaryError(f"{self._account.host} has numbered {folder.name} anew. Run the command again.")

    def _source(self, folder: Folder, key: str) -> str:
        return f"{folder.name}:{key.partition(':')[2]}"


def _text(atom: bytes | str | None) -> str:
    return atom.decode(errors="replace") if isinstance(atom, bytes) else atom or ""


def _folder(location: str, separator: str, declared: dict[str, Role]) -> Folder:
    name = decode_name(location)
    if location in declared:
        return Folder(name, declared[location], location, is_declared=True)
    # A folder below one whose role the server gives is judged as if that one had the role's usual name.
    parent = max((other for other in declared if location.startswith(other + separator)), key=len, default=None)
    role = role_of(declared[parent].value + location.removeprefix(parent) if parent else location, separator + "/")
    return Folder(name, Role.KEPT if role is Role.INBOX else role, location)


def _batches(stats: Iterable[tuple[str, Stat]]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for key, stat in stats:
        batch.append(key)
        size += stat.size
        if size >= _BYTES_IN_FETCH or len(batch) == _UIDS_IN_COMMAND:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
