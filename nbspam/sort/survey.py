"""Find the copies of messages that have come and gone since the last pass, and note the work that they call for."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import IO, TYPE_CHECKING, NamedTuple

from xxhash import xxh3_64_hexdigest

from nbspam import limits
from nbspam.errors import MissingError, NbspamError, TemporaryError
from nbspam.items import Item, Skipped
from nbspam.sort import Action, Progressed, Report, rules
from nbspam.sort.rules import ROLE_OF, SPAM, UNSURE, Move, Sighting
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
_PROGRESS_STEP = 20
# Older mail that turns up in Junk has lain there unseen, as when a server shows more of its past.
_RECENT_SECONDS = 30 * 24 * 3600


class Parsed(NamedTuple):
    item: Item
    message: "Message"


def action_on(name: str, label: str, folder: str, message: "Message", log_odds: float | None = None) -> Action:
    from nbspam.mail import headers
    from nbspam.mail.message import envelope

    fields = envelope(message)
    written = next((value for field, value in message.raw_fields if field == "subject"), "")
    subject = " ".join(headers.decode(written, "").split())
    return Action(name, label, log_odds, folder, fields.sender, subject, fields.message_id)


class Reader:
    """Fetches and parses a message once in a pass. What does not fit in memory waits in a nameless file."""

    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], scratch_folder: str, report: Report) -> None:
        self._mailbox, self._folders, self._scratch_folder, self._report = mailbox, folders, scratch_folder, report
        self._spool: IO[bytes] | None = None
        self._offsets: dict[tuple[str, str], int] = {}

    def read(self, copies: list[Copy], doing: str = "", keep: bool = False) -> Iterator[tuple[Copy, Parsed | Skipped]]:
        """A copy that has gone is left out. With `doing` the progress is reported, and `keep` is for a later step."""
        for done, pair in enumerate(self._read(copies, keep) if copies else ()):
            if doing and not done % _PROGRESS_STEP:
                self._report(Progressed(doing, done, len(copies)))
            yield pair
        if doing:
            self._report(Progressed(doing, len(copies), len(copies)))

    def readable(self, copies: list[Copy], doing: str = "") -> Iterator[tuple[Copy, Parsed]]:
        return ((copy, parsed) for copy, parsed in self.read(copies, doing) if isinstance(parsed, Parsed))

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _read(self, copies: list[Copy], keep: bool) -> Iterator[tuple[Copy, Parsed | Skipped]]:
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
                if keep:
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
        self.faults: list[NbspamError] = []
        self._new_folders: set[str] = set()
        self._backlogs: set[str] = set()
        self._unread_before: float | None = state.note("inbox unread before")
        self._owed = {copy[:2]: copy for copy in state.owed_copies()}

    def take(self) -> None:
        for name, known in self.known.items():
            if name not in self._folders or self._folders[name].role is not known.role:
                self.vanished += self._state.take_folder(name)
                self.lost_folders.add(name)
        if appeared := [copy for folder in self._folders.values() for copy in self._appeared_in(folder)]:
            self._identify(appeared)

    def _appeared_in(self, folder: Folder) -> list[Copy]:
        known = None if folder.name in self.lost_folders else self.known.get(folder.name)
        status = self._mailbox.status(folder)
        if status is None and folder.role in WATCHED:
            raise TemporaryError(f"cannot open the folder {folder.name}.")
        owed = {key for name, key in self._owed if name == folder.name}
        is_unchanged = known and known.version and status == (known.generation, known.version) and not owed
        if status is None or is_unchanged or (keys := self._mailbox.keys(folder)) is None:
            return []
        if known is None:
            self._new_folders.add(folder.name)
        elif known.generation != status.generation:
            self.lost_folders.add(folder.name)
        self._state.set_note("flags read at", None)
        old_keys = self._state.keys(folder.name)
        vanished = self._state.take_copies(folder.name, old_keys - keys)
        self.vanished += vanished
        # Where every key has changed, mail that was never read cannot be told from new mail.
        if not self.known or (len(vanished) == len(old_keys) and any(copy.identity is None for copy in vanished)):
            self._backlogs.add(folder.name)
        wanted = (keys - old_keys) | (keys & owed)
        stats = self._mailbox.stats(folder, wanted)
        version = status.version if len(stats) == len(wanted) else None
        if (current := KnownFolder(folder.name, folder.role, status.generation, version)) != known:
            self._state.put_folder(current)
        return [Copy(folder.name, key, *stat) for key, stat in stats.items()]

    def _identify(self, appeared: list[Copy]) -> None:
        from nbspam.mail.message import is_automatic

        to_read = self._worth_reading(appeared)
        # A copy that is to be read, and goes before it is, gets no row.
        unread = set(appeared) - set(to_read)
        self._state.put_copies(unread)
        if not self.known and any(self.role(copy) is Role.INBOX for copy in unread):
            kept = (copy.arrival for copy in to_read if self.role(copy) in (Role.INBOX, Role.KEPT))
            self._state.set_note("inbox unread before", min([time.time(), *kept]))
        for copy, parsed in self._reader.read(to_read, "Read", keep=True):
            if isinstance(parsed, Skipped):
                self._leave(copy, parsed)
            elif self.role(copy) is Role.SENT and is_automatic(parsed.message):
                # No person wrote it, and it may quote the spam that it answers.
                self._state.put_copies([copy])
            else:
                self.found.append(self.sighting(copy, parsed.message))
        self.found = list(map(self._as_before_rewriting, self.found))
        self._state.put_copies(one.copy for one in self.found)
        if not self.known or any(one.is_backlog and one.copy[:2] in self._owed for one in self.found):
            self._state.set_note("has unlearned backlog", True)

    def sighting(self, copy: Copy, message: "Message") -> Sighting:
        from nbspam.bayes.verdict import BEYOND_DOUBT
        from nbspam.mail.message import envelope, fails_authentication, filed_log_odds

        received = ("".join(value.split()) for name, value in message.raw_fields if name == "received")
        identity, fields, stamp = f"{message.identity:016x}", envelope(message), filed_log_odds(message)
        return Sighting(
            identity,
            copy._replace(identity=identity),
            self.role(copy),
            self._is_backlog(copy),
            routes=tuple(map(_digest, received)),
            sender="" if fails_authentication(message) else _digest(fields.sender),
            message_id=_digest(fields.message_id),
            was_stamped_beyond_doubt=None if stamp is None else stamp >= BEYOND_DOUBT,
        )

    def _as_before_rewriting(self, one: Sighting) -> Sighting:
        """Some programs rewrite a message as they move it. Its sender, Message-ID and delivery stay."""
        for record in [] if self._state.record(one.identity) else self._state.records_like(one.sender, one.message_id):
            has_moved = not self._state.copies_of(record.identity) or Flag.SEEN in self.flags([one.copy])[one.copy]
            if has_moved and not rules.is_delivered_again(record, one):
                return one._replace(identity=record.identity, copy=one.copy._replace(identity=record.identity))
        return one

    def flags(self, copies: list[Copy]) -> dict[Copy, set[Flag]]:
        flags = {copy: set[Flag]() for copy in copies}
        for name in {copy.folder for copy in copies}:
            by_key = {copy.key: copy for copy in copies if copy.folder == name}
            flags |= {by_key[key]: found for key, found in self._mailbox.flags(self._folders[name], by_key).items()}
        return flags

    def role(self, copy: Copy) -> Role:
        return self._folders[copy.folder].role

    def _worth_reading(self, appeared: list[Copy]) -> list[Copy]:
        """The rest is only listed, which is enough to tell it from new mail if the user brings it to the inbox."""
        in_folders = {(copy.arrival, copy.size) for copy in appeared if self.role(copy) is not Role.ALL}
        new_mail, by_kind = [], defaultdict[Role, list[Copy]](list)
        for copy in appeared:
            role, is_backlog = self.role(copy), self._is_backlog(copy)
            # A view of all mail repeats the other folders, trash included. Only its old archive is of use.
            is_archive = role is Role.ALL and is_backlog and (copy.arrival, copy.size) not in in_folders
            if role is Role.INBOX and not is_backlog:
                new_mail.append(copy)
            elif role in (Role.INBOX, Role.KEPT) or is_archive:
                by_kind[Role.KEPT].append(copy)
            elif role in (Role.JUNK, Role.UNSURE, Role.SENT):
                by_kind[role].append(copy)
        return new_mail + [copy for copies in by_kind.values() for copy in newest(copies)]

    def _is_backlog(self, copy: Copy) -> bool:
        """Mail that was never read may go and come back, as in a restore. Only its age tells it from new."""
        if owed := self._owed.get(copy[:2]):
            return not owed.is_new
        is_old = self._unread_before is not None and copy.arrival < self._unread_before
        return copy.folder in self._backlogs or (self.role(copy) is Role.INBOX and is_old)

    def _leave(self, copy: Copy, skipped: Skipped) -> None:
        """A message that cannot be used is reported once. One that could not be fetched is asked for again."""
        if skipped.error and copy[:2] not in self._owed:
            if isinstance(skipped.error, TemporaryError):
                self.faults.append(skipped.error)
            else:
                self._report(f"{skipped.error} It stays where it is.")
        is_owed = isinstance(skipped.error, MissingError | TemporaryError)
        self._state.put_copies([copy._replace(is_new=is_owed and not self._is_backlog(copy), is_owed=is_owed)])

    def note_moves(self, now: float) -> list[Record]:
        """Bring the records of the messages that have come, moved or gone up to date, and return them."""
        state = self._state
        found, vanished = defaultdict[str, list[Sighting]](list), defaultdict[str, list[Copy]](list)
        # Mail that was never read has no identity, but a move keeps its arrival time and size.
        unread = {(int(copy.arrival), copy.size): copy for copy in self.vanished if copy.identity is None}
        for one in self.found:
            found[one.identity].append(one)
            if (origin := unread.get((int(one.copy.arrival), one.copy.size))) and not state.record(one.identity):
                roles = Counter([self.known[origin.folder].role])
                state.put_records([rules.first_record(one._replace(is_backlog=True), roles, now)])
                vanished[one.identity].append(origin)
        for copy in self.vanished:
            if copy.identity:
                vanished[copy.identity].append(copy)
        self._mark_as_new(self._new_mail([one for one in self.found if not state.record(one.identity)], now))
        records = [self._noted(identity, found[identity], vanished[identity], now) for identity in found | vanished]
        changed = rules.without_mass_moves([rules.with_deliveries(r, found[r.identity]) for r in records if r], now)
        state.put_records(changed)
        if self._is_lost(Role.JUNK):
            # What lay in a junk folder that has gone may turn up under another folder's name, which is no rescue.
            homeless = (r for r in state.records() if r.label == SPAM and not state.roles_of(r.identity)[Role.JUNK])
            state.put_records(record._replace(label="", lesson="", settles_at=None) for record in homeless)
        return changed

    def _new_mail(self, unknown: list[Sighting], now: float) -> list[Sighting]:
        """Those that need a verdict: what has come to the inbox, and what another filter has put in Junk."""
        not_new = {one.identity for one in unknown if one.is_backlog or one.role is Role.SENT}
        set_aside = {one.identity for one in unknown if one.role in (Role.JUNK, Role.UNSURE)}
        arrived = [one for one in unknown if one.identity not in not_new]
        in_inbox = [one for one in arrived if one.role is Role.INBOX and one.identity not in set_aside]
        # Someone has already seen to mail that is old and read.
        flags = self.flags([one.copy for one in in_inbox if one.copy.arrival < now - rules.SETTLING_SECONDS])
        in_junk = [one for one in arrived if one.role is Role.JUNK and one.was_stamped_beyond_doubt is None]
        return [
            *(one for one in in_inbox if Flag.SEEN not in flags.get(one.copy, ())),
            *(one for one in in_junk if one.copy.arrival > now - _RECENT_SECONDS),
        ]

    def _noted(self, identity: str, found: list[Sighting], vanished: list[Copy], now: float) -> Record | None:
        record, after = self._state.record(identity), self._state.roles_of(identity)
        if record is None:
            return rules.first_record(found[0], after, now) if found else None
        again = [one for one in found if rules.is_delivered_again(record, one)]
        moved = [one for one in found if one not in again]
        before = after - Counter(one.role for one in moved) + Counter(self.known[copy.folder].role for copy in vanished)
        record = rules.moved(record, Move(before, after, self._is_by_hand(record, moved, vanished)), now)
        # A copy that was waiting for its verdict still is, under its new key.
        is_waiting = any(copy.is_new for copy in vanished)
        if not record.is_rescued and (is_waiting or not vanished):
            self._mark_as_new([one for one in (found if is_waiting else again) if one.role is Role.INBOX])
        return record

    def _mark_as_new(self, found: list[Sighting]) -> None:
        self._state.put_copies(one.copy._replace(is_new=True) for one in found)

    def _is_by_hand(self, record: Record, found: list[Sighting], vanished: list[Copy]) -> bool:
        if any(one.copy.folder in self.lost_folders or one.copy.key == record.filed_from for one in found):
            return False
        # A folder was renamed if its mail turns up in a new one. nbspam's own last moves have no copy in the state yet.
        has_lost_its_folder = any(copy.folder in self.lost_folders for copy in vanished) or (
            record.label in (SPAM, UNSURE) and self._is_lost(ROLE_OF[record.label])
        )
        return not has_lost_its_folder or (bool(found) and not any(o.copy.folder in self._new_folders for o in found))

    def _is_lost(self, role: Role) -> bool:
        return any(self.known[name].role is role for name in self.lost_folders)


def _digest(text: str) -> str:
    return text and xxh3_64_hexdigest(text.encode(errors="replace"))


def newest(copies: Iterable[Copy]) -> list[Copy]:
    latest = sorted(copies, key=lambda copy: (copy.arrival, len(copy.key), copy.key), reverse=True)[:NEWEST_MESSAGES]
    totals = accumulate(copy.size if copy.size <= limits.MESSAGE_BYTES else 0 for copy in latest)
    return [copy for copy, total in zip(latest, totals, strict=True) if total <= _NEWEST_BYTES][::-1]
