"""Find the copies of messages that have come and gone since the last run, and bring the state's lists up to date."""

import time
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from nbspam import limits
from nbspam.errors import MissingError, TemporaryError
from nbspam.sorting.decisions import Sighting
from nbspam.sorting.events import Progress, Report, counted
from nbspam.sorting.reader import Reader
from nbspam.sources.item import Skipped
from nbspam.sources.mailboxes.interface import Flag, Folder, Mailbox
from nbspam.sources.roles import Role
from nbspam.store.sorting.rows import Copy, KnownFolder
from nbspam.store.sorting.state import State

# Of each kind of mail: junk, sent and the rest. New mail in the inbox is always read.
NEWEST_MESSAGES = 5_000
# Providers limit a day's download: Gmail to 2,500 MB.
_NEWEST_BYTES = 300 * 2**20


class Found(NamedTuple):
    copy: Copy
    role: Role
    sighting: Sighting
    is_backlog: bool
    """It may have been there all along."""


class Survey:
    def __init__(self, mailbox: Mailbox, state: State, reader: Reader, report: Report, progress: Progress | None):
        self._mailbox, self._state, self._reader = mailbox, state, reader
        self._report, self._progress = report, progress
        self.known = state.folders()
        """The folders at the last run."""
        self.found: list[Found] = []
        self.vanished: list[Copy] = []
        self.new_folders: set[str] = set()
        self.lost_folders: set[str] = set()
        """Those that were removed, renamed or numbered anew."""
        self.has_listed = False
        self._backlogs: set[str] = set()
        self._unread_before: float | None = state.note("inbox unread before")
        self._to_retry = {copy[:2] for copy in state.new_copies() if copy.identity is None}

    def take(self, folders: dict[str, Folder]) -> None:
        for name, known in self.known.items():
            if name not in folders or folders[name].role is not known.role:
                self.vanished += self._state.take_copies(name, self._state.keys(name))
                self._state.drop_folder(name)
                self.lost_folders.add(name)
        # Mail that arrives meanwhile must not be found in All Mail first, and then pass for known in the inbox.
        in_order = sorted(folders.values(), key=lambda folder: folder.role is not Role.ALL)
        appeared = [copy for folder in in_order for copy in self._appeared_in(folder)]
        if appeared:
            self._identify(appeared, folders)

    def _appeared_in(self, folder: Folder) -> list[Copy]:
        known = None if folder.name in self.lost_folders else self.known.get(folder.name)
        status = self._mailbox.status(folder)
        if status is None:
            if folder.role in (Role.INBOX, Role.JUNK):
                raise TemporaryError(f"cannot open the folder {folder.name}.")
            return []
        if known and status.version and status == (known.generation, known.version):
            return []
        if (keys := self._mailbox.keys(folder)) is None:
            return []
        if known is None:
            self.new_folders.add(folder.name)
        elif known.generation != status.generation:
            self.lost_folders.add(folder.name)
        self.has_listed = True
        old_keys = self._state.keys(folder.name)
        vanished = self._state.take_copies(folder.name, old_keys - keys)
        self.vanished += vanished
        # Where every key has changed, mail that was never read cannot be told from new mail.
        if not self.known or (len(vanished) == len(old_keys) and any(copy.identity is None for copy in vanished)):
            self._backlogs.add(folder.name)
        wanted = (keys - old_keys) | (keys & {key for name, key in self._to_retry if name == folder.name})
        stats = self._mailbox.stats(folder, wanted)
        version = status.version if len(stats) == len(wanted) else None
        if (current := KnownFolder(folder.name, folder.role, status.generation, version)) != known:
            self._state.put_folder(current)
        return [Copy(folder.name, key, *stat) for key, stat in stats.items()]

    def _identify(self, appeared: list[Copy], folders: dict[str, Folder]) -> None:
        from nbspam.sorting import facts

        to_read = self._worth_reading(appeared, folders)
        # A copy that is to be read, and goes before it is, gets no row.
        unread = set(appeared) - set(to_read)
        self._state.put_copies(unread)
        if not self.known and any(folders[copy.folder].role is Role.INBOX for copy in unread):
            kept = (copy.arrival for copy in to_read if folders[copy.folder].role in (Role.INBOX, Role.KEPT))
            self._state.set_note("inbox unread before", min([time.time(), *kept]))
        seen = {
            (name, key)
            for name, folder in folders.items()
            if folder.role is Role.JUNK
            for key in self._mailbox.flagged(folder, [copy.key for copy in to_read if copy.folder == name], Flag.SEEN)
        }
        for copy, message in counted(self._reader.messages(to_read), "Read", len(to_read), self._progress):
            role = folders[copy.folder].role
            is_backlog = self._is_backlog(copy, role)
            if isinstance(message, Skipped):
                self._leave(copy, message, is_backlog)
                continue
            sighting = facts.sighting_of(message, copy.arrival, copy[:2] in seen)
            self.found.append(Found(copy._replace(identity=sighting.identity), role, sighting, is_backlog))
            if role is Role.SENT:
                self._state.put_contacts(facts.contacts_made(message), sighting.identity)
        self._state.put_copies(found.copy for found in self.found)

    def _worth_reading(self, appeared: list[Copy], folders: dict[str, Folder]) -> list[Copy]:
        # Mail in these is only listed, which is enough to tell it from new mail if the user brings it to the inbox.
        unread = {Role.DOUBTFUL, Role.TRASH}
        if self.known and any(folder.role is Role.ALL for folder in folders.values()):
            # In a view of all mail, deleted mail would pass for archived.
            unread.remove(Role.TRASH)
        new_mail, by_kind = [], dict[Role, list[Copy]]()
        for copy in appeared:
            role = folders[copy.folder].role
            if role is Role.INBOX and not self._is_backlog(copy, role):
                new_mail.append(copy)
            elif role not in unread:
                by_kind.setdefault(Role.KEPT if role is Role.INBOX else role, []).append(copy)
        return new_mail + [copy for copies in by_kind.values() for copy in newest(copies)]

    def _is_backlog(self, copy: Copy, role: Role) -> bool:
        """Mail that the first run left unread may go and come back, as in a restore. Only its age tells it from new."""
        is_old = self._unread_before is not None and copy.arrival < self._unread_before
        return copy.folder in self._backlogs or (role is Role.INBOX and is_old)

    def _leave(self, copy: Copy, skipped: Skipped, is_backlog: bool) -> None:
        """A message that cannot be used is reported once. One that could not be opened is tried again."""
        if skipped.error and copy[:2] not in self._to_retry:
            self._report(skipped)
        should_retry = isinstance(skipped.error, MissingError) and not is_backlog
        self._state.put_copies([copy._replace(is_new=should_retry)])
        if should_retry:
            self._state.put_folder(self._state.folders()[copy.folder]._replace(version=None))


def newest(copies: Iterable[Copy]) -> list[Copy]:
    latest = sorted(copies, key=lambda copy: (copy.arrival, len(copy.key), copy.key), reverse=True)[:NEWEST_MESSAGES]
    totals = accumulate(copy.size if copy.size <= limits.MESSAGE_BYTES else 0 for copy in latest)
    return [copy for copy, total in zip(latest, totals, strict=True) if total <= _NEWEST_BYTES][::-1]
