"""The state's tables, and every query of them."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Any

from nbspam.sources.roles import Role
from nbspam.store.sorting.rows import Copy, Filing, KnownFolder, Record

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (name PRIMARY KEY, value);
CREATE TABLE folders (name PRIMARY KEY, role, generation, version);
CREATE TABLE copies (folder, key, arrival, size, identity, is_new, PRIMARY KEY (folder, key)) WITHOUT ROWID;
CREATE INDEX copies_by_identity ON copies (identity) WHERE identity IS NOT NULL;
CREATE INDEX new_copies ON copies (is_new) WHERE is_new;
CREATE TABLE records (
    identity PRIMARY KEY, label, arrival, first_seen, route, lesson, wait, has_returned, is_rescued, is_unconfirmed
) WITHOUT ROWID;
CREATE INDEX lessons ON records (lesson) WHERE lesson != '';
CREATE INDEX settling ON records (arrival + wait) WHERE wait IS NOT NULL;
CREATE TABLE contacts (contact PRIMARY KEY, identity) WITHOUT ROWID;
CREATE TABLE filing (folder, key, identity, copies_in_junk, is_beyond_doubt);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class State:
    """Changes take effect together, at `commit`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run = database.execute
        if self._run("PRAGMA user_version").fetchone()[0] == 0:
            database.executescript(_SCHEMA)

    def commit(self) -> None:
        self._database.commit()

    def roll_back(self) -> None:
        self._database.rollback()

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

    def drop_folder(self, name: str) -> None:
        self._run("DELETE FROM folders WHERE name = ?", [name])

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
        return self._copies("is_new")

    def identified_copies(self) -> list[Copy]:
        return self._copies("identity IS NOT NULL")

    def roles_of(self, identity: str) -> Counter[Role]:
        rows = self._run("SELECT role FROM copies JOIN folders ON name = folder WHERE identity = ?", [identity])
        return Counter(Role(role) for (role,) in rows)

    def record(self, identity: str) -> Record | None:
        return next(iter(self._records("identity = ?", identity)), None)

    def put_records(self, records: Iterable[Record]) -> None:
        self._put("records", records)

    def with_lessons(self) -> list[Record]:
        return self._records("lesson != ''")

    def with_label(self, label: str) -> list[Record]:
        return self._records("label = ?", label)

    def settling(self) -> list[Record]:
        """The messages that are in the mailbox, have had their verdict, and may yet be trained on for staying there."""
        return self._records(
            "wait IS NOT NULL AND NOT (SELECT max(is_new) FROM copies WHERE identity = records.identity)"
        )

    def has_any_settled(self, after: float, until: float) -> bool:
        query = "SELECT 1 FROM records WHERE wait IS NOT NULL AND arrival + wait > ? AND arrival + wait <= ?"
        return self._run(query, [after, until]).fetchone() is not None

    def unconfirmed(self) -> set[str]:
        query = "SELECT identity FROM records WHERE is_unconfirmed UNION SELECT identity FROM filing"
        return {identity for (identity,) in self._run(query + " WHERE NOT is_beyond_doubt")}

    def drop_records_of_deleted_mail(self, first_seen_before: float) -> None:
        gone = "NOT EXISTS (SELECT 1 FROM copies WHERE identity = records.identity)"
        self._run(f"DELETE FROM records WHERE first_seen < ? AND NOT is_rescued AND {gone}", [first_seen_before])

    def put_contacts(self, contacts: Iterable[str], identity: str) -> None:
        self._put("contacts", ((contact, identity) for contact in contacts))

    def sent_to(self, contact: str) -> list[Record]:
        """A sent message with this recipient or Message-ID, if the model has yet to be taught it."""
        return self._records(
            "wait IS NOT NULL AND identity = (SELECT identity FROM contacts WHERE contact = ?)", contact
        )

    def filing(self) -> Filing | None:
        return next(map(Filing._make, self._run("SELECT * FROM filing")), None)

    def set_filing(self, filing: Filing | None) -> None:
        self._run("DELETE FROM filing")
        self._put("filing", filter(None, [filing]))

    def _copies(self, condition: str, *values: object) -> list[Copy]:
        return list(map(Copy._make, self._run(f"SELECT * FROM copies WHERE {condition}", values)))

    def _records(self, condition: str, *values: object) -> list[Record]:
        return list(map(Record._make, self._run(f"SELECT * FROM records WHERE {condition}", values)))

    def _put(self, table: str, rows: Iterable[tuple[object, ...]]) -> None:
        if listed := list(rows):
            self._database.executemany(f"REPLACE INTO {table} VALUES ({','.join('?' * len(listed[0]))})", listed)
