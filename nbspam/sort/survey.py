"""Find the copies of messages that have come and gone since the last pass, and note the work that they call for."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import IO, TYPE_CHECKING, NamedTuple

from xxhash import xxh3_64_hexdigest

from nbspam import limits
from nbspam.errors import MissingError, TemporaryError
from nbspam.items import Item, Skipped
from nbspam.sort import Progressed, Report, rules
from nbspam.sort.rules import SPAM, Move, Sighting
from nbspam.sources.folders import Role
from nbspam.sources.mailbox import WATCHED, Flag, Folder, Mailbox
from nbspam.store.state import Copy, KnownFolder, Record, State

if TYPE_CHECKING:
    from nbspam.mail.message import Message

# Of each kind of mail: junk, sent and the rest. New mail in the inbox is always read.
NEWEST_MESSAGES = 5_000
# Providers limit a day's download: Gmail to 2,500 MB.
_NEWEST_BYTES = 300 * 2**20
_BYTES_IN_MEMORY = 2**25


class Parsed(NamedTuple):
    item: Item
    message: "Message"


class Reader:
    """Fetches and parses a message once in a pass. What does not fit in memory waits in a nameless file."""

    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], scratch_folder: str, report: Report) -> None:
        self._mailbox, self._folders, self._scratch_folder, self._report = mailbox, folders, scratch_folder, report
        self._spool: IO[bytes] | None = None
        self._offsets: dict[tuple[str, str], int] = {}

    def read(self, copies: list[Copy], doing: str = "") -> Iterator[tuple[Copy, Parsed | Skipped]]:
        """A copy that has gone meanwhile is left out. With `doing`, the progress is reported."""
        for done, pair in enumerate(self._read(copies) if copies else ()):
            if doing:
                self._report(Progressed(doing, done, len(copies)))
            yield pair
        if doing:
            self._report(Progressed(doing, len(copies), len(copies)))

    def readable(self, copies: list[Copy], doing: str = "") -> Iterator[tuple[Copy, Parsed]]:
        return ((copy, parsed) for copy, parsed in self.read(copies, doing) if isinstance(parsed, Parsed))

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _read(self, copies: list[Copy]) -> Iterator[tuple[Copy, Parsed | Skipped]]:
        import pickle
        import tempfile

        from nbspam.mail.message import read_item

        self._spool = self._spool or tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=self._scratch_folder)  # noqa: SIM115
        to_fetch = defaultdict[str, dict[str, Copy]](dict)
        for copy in copies:
            if copy[:2] in self._offsets:
                self._spool.seek(self._offsets[copy[:2]])
                yield copy, pickle.load(self._spool)
            elif copy.folder in self._folders:
                to_fetch[copy.folder][copy.key] = copy
        for name, by_key in to_fetch.items():
            for key, item in self._mailbox.read(self._folders[name], by_key):
                message = read_item(item)
                parsed = message if isinstance(message, Skipped) else Parsed(item, message)  # type: ignore[arg-type]
                self._offsets[name, key] = self._spool.seek(0, 2)
                pickle.dump(parsed, self._spool)
                yield by_key[key], parsed


class Survey:
    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], state: State, reader: Reader, report: Report):
        self._mailbox, self._folders, self._state, self._reader, self._report = mailbox, folders, state, reader, report
        self.known = state.folders()
        """The folders at the last pass."""
        self.found: list[Sighting] = []
        self.vanished: list[Copy] = []
        self.lost_folders: set[str] = set()
        """Those that were removed, renamed or numbered anew."""
        self._new_folders: set[str] = set()
        self._backlogs: set[str] = set()
        self._unread_before: float | None = state.note("inbox unread before")
        self._to_retry = {copy[:2] for copy in state.new_copies() if copy.identity is None}

    def take(self) -> None:
        for name, known in self.known.items():
            if name not in self._folders or self._folders[name].role is not known.role:
                self.vanished += self._state.take_folder(name)
                self.lost_folders.add(name)
        # Mail that arrives meanwhile must not be found in All Mail first, and then pass for known in the inbox.
        in_order = sorted(self._folders.values(), key=lambda folder: folder.role is not Role.ALL)
        if appeared := [copy for folder in in_order for copy in self._appeared_in(folder)]:
            self._identify(appeared)

    def _appeared_in(self, folder: Folder) -> list[Copy]:
        known = None if folder.name in self.lost_folders else self.known.get(folder.name)
        status = self._mailbox.status(folder)
        if status is None and folder.role in WATCHED:
            raise TemporaryError(f"cannot open the folder {folder.name}.")
        is_unchanged = known and known.version and status == (known.generation, known.version)
        if status is None or is_unchanged or (keys := self._mailbox.keys(folder)) is None:
            return []
        if known is None:
            self._new_folders.add(folder.name)
        elif known.generation != status.generation:
            self.lost_folders.add(folder.name)
        self._state.set_note("flags may have changed", bool(self.known))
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

    def _identify(self, appeared: list[Copy]) -> None:
        from nbspam.mail.message import envelope

        to_read = self._worth_reading(appeared)
        # A copy that is to be read, and goes before it is, gets no row.
        unread = set(appeared) - set(to_read)
        self._state.put_copies(unread)
        if not self.known and any(self._role(copy) is Role.INBOX for copy in unread):
            kept = (copy.arrival for copy in to_read if self._role(copy) in (Role.INBOX, Role.KEPT))
            self._state.set_note("inbox unread before", min([time.time(), *kept]))
        seen = self.flagged([copy for copy in to_read if self._role(copy) is Role.JUNK], Flag.SEEN)
        for copy, parsed in self._reader.read(to_read, "Read"):
            if isinstance(parsed, Skipped):
                self._leave(copy, parsed)
                continue
            self.found.append(sighting := self.sighting(copy, parsed.message, copy in seen))
            if sighting.role is Role.SENT:
                fields = envelope(parsed.message)
                self._state.put_contacts(filter(None, [*fields.recipients, fields.message_id]), sighting.identity)
        self._state.put_copies(sighting.copy for sighting in self.found)

    def sighting(self, copy: Copy, message: "Message", is_seen: bool = False) -> Sighting:
        from nbspam.bayes.verdict import BEYOND_DOUBT
        from nbspam.mail.message import filed_log_odds

        received = ("".join(value.split()) for name, value in message.raw_fields if name == "received")
        routes = tuple(xxh3_64_hexdigest(value.encode(errors="replace")) for value in received)
        stamp, identity = filed_log_odds(message), f"{message.identity:016x}"
        place = copy._replace(identity=identity), self._role(copy), self._is_backlog(copy)
        return Sighting(identity, *place, routes, is_seen, None if stamp is None else stamp >= BEYOND_DOUBT)

    def flagged(self, copies: list[Copy], flag: Flag) -> set[Copy]:
        flagged = set[Copy]()
        for name in {copy.folder for copy in copies}:
            by_key = {copy.key: copy for copy in copies if copy.folder == name}
            flagged.update(by_key[key] for key in self._mailbox.flagged(self._folders[name], by_key, flag))
        return flagged

    def _role(self, copy: Copy) -> Role:
        return self._folders[copy.folder].role

    def _worth_reading(self, appeared: list[Copy]) -> list[Copy]:
        # Mail in these is only listed, which is enough to tell it from new mail if the user brings it to the inbox.
        unread = {Role.DOUBTFUL, Role.TRASH}
        if self.known and any(folder.role is Role.ALL for folder in self._folders.values()):
            # In a view of all mail, deleted mail would pass for archived.
            unread.remove(Role.TRASH)
        new_mail, by_kind = [], defaultdict[Role, list[Copy]](list)
        for copy in appeared:
            role = self._role(copy)
            if role is Role.INBOX and not self._is_backlog(copy):
                new_mail.append(copy)
            elif role not in unread:
                by_kind[Role.KEPT if role is Role.INBOX else role].append(copy)
        return new_mail + [copy for copies in by_kind.values() for copy in newest(copies)]

    def _is_backlog(self, copy: Copy) -> bool:
        """Mail that was never read may go and come back, as in a restore. Only its age tells it from new."""
        is_old = self._unread_before is not None and copy.arrival < self._unread_before
        return copy.folder in self._backlogs or (self._role(copy) is Role.INBOX and is_old)

    def _leave(self, copy: Copy, skipped: Skipped) -> None:
        """A message that cannot be used is reported once. One that could not be opened is tried again."""
        if skipped.error and copy[:2] not in self._to_retry:
            self._report(skipped)
        should_retry = isinstance(skipped.error, MissingError) and not self._is_backlog(copy)
        self._state.put_copies([copy._replace(is_new=should_retry)])
        if should_retry:
            self._state.put_folder(self._state.folders()[copy.folder]._replace(version=None))

    def note_moves(self, now: float) -> list[Record]:
        """Bring the records of the messages that have come, moved or gone up to date, and return them."""
        state = self._state
        found, vanished = defaultdict[str, list[Sighting]](list), defaultdict[str, list[Copy]](list)
        # Old mail that was never read has no identity, but a move keeps its arrival time and size.
        unread = {(int(copy.arrival), copy.size): copy for copy in self.vanished if copy.identity is None}
        for one in self.found:
            found[one.identity].append(one)
            if (origin := unread.get((int(one.copy.arrival), one.copy.size))) and not state.record(one.identity):
                state.put_records([rules.already_there(one, Counter([self.known[origin.folder].role]), now)])
                vanished[one.identity].append(origin)
        for copy in self.vanished:
            if copy.identity:
                vanished[copy.identity].append(copy)
        records = [self._noted(identity, found[identity], vanished[identity], now) for identity in found | vanished]
        changed = [rules.with_deliveries(record, found[record.identity]) for record in records if record]
        state.put_records(changed)
        if self._is_lost(Role.JUNK):
            # What lay in a junk folder that has gone may turn up under another folder's name, which is no rescue.
            homeless = (r for r in state.records() if r.label == SPAM and not state.roles_of(r.identity)[Role.JUNK])
            state.put_records(record._replace(label="", lesson="", wait=None) for record in homeless)
        return changed

    def _noted(self, identity: str, found: list[Sighting], vanished: list[Copy], now: float) -> Record | None:
        record, after = self._state.record(identity), self._state.roles_of(identity)
        if record is None:
            return self._first_noted(found, after, now) if found else None
        again = [one for one in found if rules.is_delivered_again(record, one)]
        moved = [one for one in found if one not in again]
        before = after - Counter(one.role for one in moved) + Counter(self.known[copy.folder].role for copy in vanished)
        # A copy that was waiting for its verdict still is, under its new key.
        is_waiting = any(copy.is_new for copy in vanished)
        if not record.is_rescued and (is_waiting or not vanished):
            self._mark_as_new(found if is_waiting else again)
        is_renaming = self._is_renaming(record, found, vanished)
        record = record._replace(arrival=min([record.arrival, *(one.copy.arrival for one in moved)]))
        return rules.moved(record, Move(before, after, is_renaming))

    def _first_noted(self, found: list[Sighting], roles: Counter[Role], now: float) -> Record:
        if any(one.is_backlog for one in found):
            return rules.already_there(found[0], roles, now)
        if not roles[Role.JUNK] + roles[Role.UNSURE] + roles[Role.SENT]:
            self._mark_as_new(found)
        return rules.arrived(next((one for one in found if one.role is Role.JUNK), found[0]), roles, now)

    def _mark_as_new(self, found: list[Sighting]) -> None:
        self._state.put_copies(one.copy._replace(is_new=True) for one in found if one.role is Role.INBOX)

    def _is_renaming(self, record: Record, found: list[Sighting], vanished: list[Copy]) -> bool:
        is_in_new_folder = any(one.copy.folder in self._new_folders for one in found)
        if record.label in rules.ROLE_OF:
            # nbspam's own last moves have no copy in the state yet, so any folder of that role may have been theirs.
            return self._is_lost(rules.ROLE_OF[record.label]) and (is_in_new_folder or record.has_returned)
        return is_in_new_folder and any(copy.folder in self.lost_folders for copy in vanished)

    def _is_lost(self, role: Role) -> bool:
        return any(self.known[name].role is role for name in self.lost_folders)


def newest(copies: Iterable[Copy]) -> list[Copy]:
    latest = sorted(copies, key=lambda copy: (copy.arrival, len(copy.key), copy.key), reverse=True)[:NEWEST_MESSAGES]
    totals = accumulate(copy.size if copy.size <= limits.MESSAGE_BYTES else 0 for copy in latest)
    return [copy for copy, total in zip(latest, totals, strict=True) if total <= _NEWEST_BYTES][::-1]
