"""What `sort` remembers of each mailbox between runs: one SQLite file beside the model."""

import glob
import json
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from nbspam.errors import WriteError
from nbspam.sources.folders import Role
from nbspam.store.files import take_lock

FORMAT = 2
# Verdicts are the only text of any mail in the state, so they are kept for so long, and only so many.
KEPT_DAYS = 30
_MOST_VERDICTS = 20_000
_VERDICTS = """
CREATE TABLE IF NOT EXISTS verdicts (identity PRIMARY KEY, time, judged);
CREATE INDEX IF NOT EXISTS verdicts_by_time ON verdicts (time);
PRAGMA secure_delete = ON;
"""
_RECORDS = """
CREATE TABLE records (
    identity PRIMARY KEY, label, first_seen, route, sender, message_id,
    lesson, settles_at, half_moved_at, filed_from, is_rescued, is_unconfirmed
) WITHOUT ROWID;
CREATE INDEX lessons ON records (lesson) WHERE lesson != '';
CREATE INDEX settling ON records (settles_at) WHERE settles_at IS NOT NULL;
CREATE INDEX records_by_message_id ON records (message_id);
CREATE INDEX owed_copies ON copies (is_owed) WHERE is_owed;
"""
_SCHEMA = f"""
CREATE TABLE notes (name PRIMARY KEY, value);
CREATE TABLE folders (name PRIMARY KEY, role, generation, version);
CREATE TABLE copies (folder, key, arrival, size, identity, is_new, is_owed, PRIMARY KEY (folder, key)) WITHOUT ROWID;
CREATE INDEX copies_by_identity ON copies (identity) WHERE identity IS NOT NULL;
CREATE INDEX new_copies ON copies (is_new) WHERE is_new;
CREATE TABLE filing (folder, key, identity, copies_there, is_beyond_doubt, label);
{_RECORDS}
"""
# Format 1 waited to learn what filters had put in Junk, and kept sent mail back in a table of contacts.
_FROM_FORMAT_1 = f"""
ALTER TABLE filing RENAME copies_in_junk TO copies_there;
ALTER TABLE filing ADD label DEFAULT 'spam';
ALTER TABLE copies ADD is_owed DEFAULT FALSE;
UPDATE copies SET is_owed = TRUE WHERE is_new AND identity IS NULL;
UPDATE records SET lesson = '' WHERE label = 'spam' AND lesson = 'training';
UPDATE records SET wait = NULL WHERE label = 'spam';
UPDATE records SET lesson = 'training' WHERE wait NOT NULL AND identity IN (SELECT identity FROM contacts);
DROP TABLE contacts;
DROP INDEX lessons;
DROP INDEX settling;
ALTER TABLE records RENAME TO old;
{_RECORDS}
INSERT INTO records SELECT
    identity, label, first_seen, route, '', '',
    lesson, arrival + wait, CASE WHEN has_returned THEN 0 END, '', is_rescued, is_unconfirmed
FROM old;
DROP TABLE old;
REPLACE INTO notes VALUES ('marks mail as read', TRUE);
"""
_IS_THERE = "EXISTS (SELECT 1 FROM copies WHERE identity = records.identity)"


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
    """None if it has not been read: it is old mail of a huge mailbox, deleted, or unreadable."""
    is_new: bool = False
    """It has yet to be judged."""
    is_owed: bool = False
    """It could not be fetched, and is asked for again."""


class Filing(NamedTuple):
    """A move by nbspam that has begun, and may not have ended."""

    folder: str
    key: str
    identity: str
    copies_there: int
    """How many copies lay where it goes, before the move."""
    is_beyond_doubt: bool
    label: str
    """That of the folder that it goes to."""


class Record(NamedTuple):
    """What is remembered of one message, however many copies of it there are."""

    identity: str
    label: str
    """By where it was last put. Empty once its junk folder has been renamed or removed."""
    first_seen: float
    route: str
    """For each delivery a digest of the top Received field, which a move keeps. Spaces separate them."""
    sender: str
    message_id: str
    lesson: str = ""
    """Either "correction" or "training", while the model has yet to be taught the label."""
    settles_at: float | None = None
    """When it will have stayed long enough. None once staying can teach nothing more."""
    half_moved_at: float | None = None
    """When a copy came out of Junk while another stayed, or the last went from Junk and none came out."""
    filed_from: str = ""
    """The key that it had when nbspam moved it. Only a backup brings that back."""
    is_rescued: bool = False
    is_unconfirmed: bool = False
    """A filter put it in Junk, and nbspam had some doubt. `train` leaves it out."""


class Judged(NamedTuple):
    """A new message's verdict as it was given, for `status` and `why`."""

    identity: str
    arrival: float
    outcome: str
    """One of "junked", "unsure", "kept" and "unjudged" or, for mail that came to Junk, "found" and "brought back"."""
    folder: str
    name: str
    sender: str
    subject: str
    log_odds: float
    reasons: list[tuple[str, str, float]]


class State:
    """Changes take effect together, at `commit`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run, self.commit, self.roll_back = database.execute, database.commit, database.rollback
        if (stored := self._run("PRAGMA user_version").fetchone()[0]) < FORMAT:
            script = _FROM_FORMAT_1 if stored else _SCHEMA
            database.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT}; COMMIT;")
        database.executescript(_VERDICTS)

    def note(self, name: str) -> Any:
        return next((value for (value,) in self._run("SELECT value FROM notes WHERE name = ?", [name])), None)

    def set_note(self, name: str, value: object) -> None:
        if self.note(name) != value:
            self._put("notes", [(name, value)])

    def folders(self) -> dict[str, KnownFolder]:
        rows = self._run("SELECT * FROM folders")
        return {name: KnownFolder(name, Role(role), *status) for name, role, *status in rows}

    def put_folder(self, folder: KnownFolder) -> None:
        self._put("folders", [(folder.name, folder.role.value, folder.generation, folder.version)])

    def take_folder(self, name: str) -> list[Copy]:
        """Remove a folder, and return the copies that were in it."""
        self._run("DELETE FROM folders WHERE name = ?", [name])
        return self.take_copies(name, self.keys(name))

    def keys(self, folder: str) -> set[str]:
        return {key for (key,) in self._run("SELECT key FROM copies WHERE folder = ?", [folder])}

    def put_copies(self, copies: Iterable[Copy]) -> None:
        self._put("copies", copies)

    def take_copies(self, folder: str, keys: Iterable[str]) -> list[Copy]:
        """Remove the copies, and return them."""
        pairs = [(folder, key) for key in keys]
        copies = [copy for pair in pairs for copy in self._copies("folder = ? AND key = ?", *pair)]
        if pairs:
            self._database.executemany("DELETE FROM copies WHERE folder = ? AND key = ?", pairs)
        return copies

    def copies_of(self, identity: str) -> list[Copy]:
        return self._copies("identity = ?", identity)

    def copies_in(self, folder: str) -> list[Copy]:
        return self._copies("folder = ?", folder)

    def new_copies(self) -> list[Copy]:
        return self._copies("is_new AND identity IS NOT NULL")

    def owed_copies(self) -> list[Copy]:
        return self._copies("is_owed")

    def roles_of(self, identity: str) -> Counter[Role]:
        rows = self._run("SELECT role FROM copies JOIN folders ON name = folder WHERE identity = ?", [identity])
        return Counter(Role(role) for (role,) in rows)

    def record(self, identity: str) -> Record | None:
        return next(iter(self._records("identity = ?", identity)), None)

    def records_like(self, sender: str, message_id: str) -> list[Record]:
        return self._records("message_id = ? AND sender = ?", message_id, sender) if message_id else []

    def put_records(self, records: Iterable[Record]) -> None:
        self._put("records", records)

    def records(self) -> list[Record]:
        return self._records("TRUE")

    def with_lessons(self) -> list[Record]:
        return self._records("lesson != ''")

    def settling(self) -> list[Record]:
        """The messages that are in the mailbox, and may yet be trained on for staying there."""
        return self._records(f"settles_at IS NOT NULL AND {_IS_THERE}")

    def recurring_senders(self, fewest: int) -> set[str]:
        """Those of whom so many messages are kept, and more than were junked."""
        kept = f"sum(label = 'ham' AND {_IS_THERE})"
        query = f"SELECT sender FROM records GROUP BY sender HAVING {kept} >= max(?, sum(label = 'spam') + 1)"
        return {sender for (sender,) in self._run(query, [fewest]) if sender}

    def unconfirmed(self) -> set[str]:
        filed = "SELECT identity FROM records WHERE is_unconfirmed OR label = 'unsure'"
        being_filed = "SELECT identity FROM filing WHERE NOT is_beyond_doubt"
        return {identity for (identity,) in self._run(f"{filed} UNION {being_filed}")}

    def drop_records_of_deleted_mail(self, first_seen_before: float) -> None:
        query = f"DELETE FROM records WHERE first_seen < ? AND NOT is_rescued AND NOT {_IS_THERE}"
        self._run(query, [first_seen_before])

    def put_verdict(self, judged: Judged) -> None:
        self._put("verdicts", [(judged.identity, time.time(), json.dumps(judged))])

    def verdicts(self) -> list[tuple[Judged, Record]]:
        """Each with what has become of its message since."""
        rows = self._run("SELECT judged FROM verdicts WHERE time > ?", [time.time() - KEPT_DAYS * 86_400]).fetchall()
        judged = (Judged(*json.loads(text)) for (text,) in rows)
        return [(one, record) for one in judged if (record := self.record(one.identity))]

    def drop_old_verdicts(self) -> None:
        self._run("DELETE FROM verdicts WHERE time < ?", [time.time() - KEPT_DAYS * 86_400])
        self._run("DELETE FROM verdicts WHERE rowid <= (SELECT max(rowid) FROM verdicts) - ?", [_MOST_VERDICTS])

    def filing(self) -> Filing | None:
        return next(map(Filing._make, self._run("SELECT * FROM filing")), None)

    def begin_filing(self, filing: Filing) -> None:
        self._put("filing", [filing])
        self.commit()

    def end_filing(self) -> None:
        self._run("DELETE FROM filing")

    def _copies(self, condition: str, *values: object) -> list[Copy]:
        return list(map(Copy._make, self._run(f"SELECT * FROM copies WHERE {condition}", values)))

    def _records(self, condition: str, *values: object) -> list[Record]:
        return list(map(Record._make, self._run(f"SELECT * FROM records WHERE {condition}", values)))

    def _put(self, table: str, rows: Iterable[tuple[object, ...]]) -> None:
        if listed := list(rows):
            self._database.executemany(f"REPLACE INTO {table} VALUES ({','.join('?' * len(listed[0]))})", listed)


def state_path(model: str, mailbox_name: str) -> str:
    return f"{os.path.realpath(model)}.sort-{xxh3_64_hexdigest(os.fsencode(mailbox_name))}"


def state_paths(model: str) -> list[str]:
    """Of all the mailboxes that are sorted with a model, except other people's beside a shared one."""
    paths = glob.glob(glob.escape(os.path.realpath(model)) + ".sort-" + "[0-9a-f]" * 16)
    return sorted(path for path in paths if os.access(path, os.R_OK))


def recollect(model: str) -> tuple[set[int], dict[str, str]]:
    """What training must know of the mailboxes that are sorted with this model.

    That is the identities of unconfirmed or unsure mail and, by mailbox, the folder that was named with --junk.
    """
    unconfirmed, junk_folders = set[int](), {}
    for path in state_paths(model):
        with scratch_state(path) as state:
            unconfirmed.update(int(identity, 16) for identity in state.unconfirmed())
            if junk := state.note("junk"):
                junk_folders[os.fsdecode(state.note("mailbox"))] = junk
    return unconfirmed, junk_folders


@contextmanager
def locked(path: str, *, wait: bool) -> Iterator[bool]:
    """Yield whether this is the only run on the mailbox. The lock ends with the process, however that ends."""
    with open(_create(path + ".lock"), "rb") as lock:
        yield take_lock(lock.fileno(), wait=wait)


@contextmanager
def open_state(path: str) -> Iterator[State]:
    """A damaged state is as good as a lost one: it is dropped, and sorting starts anew from the mail that is there."""
    try:
        os.close(_create(path))
        if not _is_usable(path):
            os.truncate(path, 0)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield State(database)
    except sqlite3.OperationalError as error:
        raise WriteError(f"cannot write {path}: {error}.") from error
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
            raise
        os.truncate(path, 0)
        raise WriteError(f"{path} was damaged, and has been emptied. The next run starts anew.") from error


@contextmanager
def scratch_state(path: str) -> Iterator[State]:
    """A copy in memory, for a dry run or for reading."""
    with closing(sqlite3.connect(":memory:")) as database:
        if os.path.exists(path) and os.path.getsize(path) and _is_usable(path):
            with closing(sqlite3.connect(path, timeout=60)) as stored:
                stored.backup(database)
        yield State(database)


def _is_usable(path: str) -> bool:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        try:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            database.execute("SELECT * FROM sqlite_master").fetchall()
        except sqlite3.OperationalError as error:
            raise WriteError(f"cannot open {path}: {error}.") from error
        except sqlite3.DatabaseError:
            return False
    if found > FORMAT:
        raise WriteError(f"{path} comes from a later version of nbspam. Upgrade, or remove the file.")
    return True


def _create(path: str) -> int:
    """Open a file that only its owner can read. SQLite gives its journal the same mode."""
    try:
        with suppress(FileExistsError):
            os.makedirs(os.path.dirname(path), mode=0o700)
        return os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}.") from error
