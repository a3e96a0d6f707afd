"""Find, lock and open the state's files."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from nbspam.errors import WriteError
from nbspam.store.sorting.state import FORMAT, State


class Recollection(NamedTuple):
    """What training on a sorted mailbox must know."""

    unconfirmed: set[int]
    """The identities of mail that nbspam filed with some doubt, and that nobody has confirmed."""
    junk_folders: dict[str, str]
    """By mailbox, the folder that was named with --junk."""


def state_path(model: str, mailbox_name: str) -> str:
    from xxhash import xxh3_64_hexdigest

    return f"{os.path.realpath(model)}.sort-{xxh3_64_hexdigest(os.fsencode(mailbox_name))}"


def recollect(model: str) -> Recollection:
    """From the state of every mailbox that is sorted with this model."""
    import glob

    found = Recollection(set(), {})
    paths = glob.glob(glob.escape(os.path.realpath(model)) + ".sort-" + "[0-9a-f]" * 16)
    # Beside a shared model there may be other people's.
    for path in (path for path in paths if os.access(path, os.R_OK)):
        with scratch_state(path) as state:
            found.unconfirmed.update(int(identity, 16) for identity in state.unconfirmed())
            if junk := state.note("junk"):
                found.junk_folders[os.fsdecode(state.note("mailbox"))] = junk
    return found


@contextmanager
def locked(path: str, *, wait: bool) -> Iterator[bool]:
    """Yield whether this is the only run on the mailbox. The lock ends with the process, however that ends."""
    with open(_create(path + ".lock"), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_alone = False
        else:
            is_alone = True
        yield is_alone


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
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}.") from error
