"""Find the copies of messages that have come and gone since the last run, and note the work that they call for."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import IO, TYPE_CHECKING, NamedTuple

from nbspam import limits
from nbspam.errors import MissingError, TemporaryError
from nbspam.items import Item, Skipped
from nbspam.sort import rules
from nbspam.sort.events import Progress, Report, counted
from nbspam.sort.rules import HAM, SPAM, Move, Sighting
from nbspam.sources.folders import Role
from nbspam.sources.mailbox import Flag, Folder, Mailbox
from nbspam.store.state import Copy, KnownFolder, Record, State

if TYPE_CHECKING:
    from nbspam.mail.message import Message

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
            from nbspam.mail.message import read_item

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
        from nbspam.sort import facts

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


def note_moves(survey: Survey, state: State, now: float) -> list[Record]:
    """Returns the records that have changed."""
    found, vanished = defaultdict[str, list[Found]](list), defaultdict[str, list[Copy]](list)
    for one in survey.found:
        found[one.sighting.identity].append(one)
    for copy in survey.vanished:
        if copy.identity:
            vanished[copy.identity].append(copy)
    _recognise_unread_mail(survey, state, found, vanished, now)
    records = [
        _noted(identity, found[identity], vanished[identity], survey, state, now) for identity in found | vanished
    ]
    changed = [
        rules.with_deliveries(record, [one.sighting for one in found[record.identity]]) for record in records if record
    ]
    state.put_records(changed)
    if any(survey.known[name].role is Role.JUNK for name in survey.lost_folders):
        # What lay in a junk folder that has gone may turn up under another folder's name, which is no rescue.
        homeless = (record for record in state.with_label(SPAM) if not state.roles_of(record.identity)[Role.JUNK])
        state.put_records(record._replace(label="", lesson="", wait=None) for record in homeless)
    return changed


def _recognise_unread_mail(
    survey: Survey, state: State, found: dict[str, list[Found]], vanished: dict[str, list[Copy]], now: float
) -> None:
    """Old mail that was never read has no identity, but a move keeps its arrival time and size."""
    unread = {(int(copy.arrival), copy.size): copy for copy in survey.vanished if copy.identity is None}
    for identity, (first, *_) in found.items() if unread else ():
        if (origin := unread.get((int(first.copy.arrival), first.copy.size))) and not state.record(identity):
            roles = Counter([survey.known[origin.folder].role])
            state.put_records([rules.already_there(first.sighting, roles, now)])
            vanished[identity].append(origin)


def _noted(
    identity: str, found: list[Found], vanished: list[Copy], survey: Survey, state: State, now: float
) -> Record | None:
    record, after = state.record(identity), state.roles_of(identity)
    if record is None:
        return _first_noted(found, after, state, now) if found else None
    again = [one for one in found if rules.is_delivered_again(record, one.sighting)]
    moved = [one for one in found if one not in again]
    before = after - Counter(one.role for one in moved) + Counter(survey.known[copy.folder].role for copy in vanished)
    # A copy that was waiting for its verdict still is, under its new key.
    is_waiting = any(copy.is_new for copy in vanished)
    if not record.is_rescued and (is_waiting or not vanished):
        _mark_as_new(found if is_waiting else again, state)
    is_renaming = _is_renaming(record, found, vanished, survey)
    record = record._replace(arrival=min([record.arrival, *(one.sighting.arrival for one in moved)]))
    return rules.moved(record, Move(before, after, is_renaming))


def _first_noted(found: list[Found], roles: Counter[Role], state: State, now: float) -> Record:
    if any(one.is_backlog for one in found):
        return rules.already_there(found[0].sighting, roles, now)
    if not roles[Role.JUNK] and not roles[Role.SENT]:
        _mark_as_new(found, state)
    telling = next((one for one in found if one.role is Role.JUNK), found[0])
    return rules.arrived(telling.sighting, roles, now)


def _mark_as_new(found: list[Found], state: State) -> None:
    state.put_copies(one.copy._replace(is_new=True) for one in found if one.role is Role.INBOX)


def _is_renaming(record: Record, found: list[Found], vanished: list[Copy], survey: Survey) -> bool:
    is_in_new_folder = any(one.copy.folder in survey.new_folders for one in found)
    if record.label == SPAM:
        # nbspam's own last moves have no copy in the state yet, so any junk folder may have been theirs.
        is_junk_lost = any(survey.known[name].role is Role.JUNK for name in survey.lost_folders)
        return is_junk_lost and (is_in_new_folder or record.has_returned)
    return is_in_new_folder and any(copy.folder in survey.lost_folders for copy in vanished)


def note_confirmed(mailbox: Mailbox, folders: dict[str, Folder], state: State, now: float) -> None:
    """Note the mail that was answered, or has stayed long enough where it is."""
    settling = {record.identity: record for record in state.settling()}
    seen: set[str] = set()
    answered: set[str] = set()
    waiting = [copy for record in settling.values() if record.label == HAM for copy in state.copies_of(record.identity)]
    for folder in (folder for folder in folders.values() if folder.role is Role.INBOX):
        identities = {copy.key: copy.identity for copy in waiting if copy.folder == folder.name and copy.identity}
        settled = [key for key, identity in identities.items() if rules.has_settled(settling[identity], now)]
        answered.update(identities[key] for key in mailbox.flagged(folder, identities, Flag.ANSWERED))
        seen.update(identities[key] for key in mailbox.flagged(folder, settled, Flag.SEEN))
    state.put_records(
        rules.to_train_on(record)
        for identity, record in settling.items()
        if identity in answered or rules.has_settled(record, now)
        if rules.is_confirmed(
            record, state.roles_of(identity), now, is_seen=identity in seen, is_answered=identity in answered
        )
    )


def note_left_in_junk(state: State, now: float, waits: bool) -> None:
    in_junk = (record for record in state.with_label(SPAM) if record.is_unconfirmed or record.wait is not None)
    state.put_records(
        rules.left_in_junk(record, now, waits) for record in in_junk if state.roles_of(record.identity)[Role.JUNK]
    )


def note_kept(state: State, first_seen_by: float) -> None:
    """Take the good mail that was there at that time for confirmed, without waiting for it to settle."""
    kept = (record for record in state.settling() if record.label == HAM and record.first_seen <= first_seen_by)
    for record in kept:
        roles = state.roles_of(record.identity)
        if roles[Role.INBOX] or rules.is_put_away(roles):
            state.put_records([rules.to_train_on(record)])
