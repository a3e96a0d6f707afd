"""A Maildir++, or Maildirs side by side as mbsync and offlineimap keep them."""

import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from nbspam.errors import DataError, UsageError, WriteError
from nbspam.items import Item, Skipped, cannot_read, file_blocks, read_message
from nbspam.labels import as_text
from nbspam.sources import folders
from nbspam.sources.folders import Role, inbox_of, is_maildir, maildir_flags, maildir_keywords, role_of
from nbspam.sources.mailbox import WATCHED, Flag, Folder, Stat, Status

_POLL_SECONDS = 0.2
# A change within one tick of the file system's clock leaves a folder's times as they were.
_FINE_TICK, _COARSE_TICK = 0.05, 2.0
# mbsync and offlineimap tie a file to its folder with these, and stop if it carries them into another.
_SYNC_FIELDS = r",(?:U=\d+|FMD5=[0-9a-fA-F]+)"
_PLACEHOLDER = (
    rb"\s*Having a size of \S+, this message is over the MaxSize limit\.\s+Flag it and sync again[ -~]{,70}\s*"
)
_NAME = r"(?s)([^,:]*?)(,[^:]*?)?(\.eml)?(?:([:;!]2,)([A-Za-z]*)|(:.*))?"
_DOVECOTS_FILES = ("dovecot-uidlist", "dovecot-uidvalidity", "subscriptions")
_KEYWORD_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_FLAGS = {"S": Flag.SEEN, "R": Flag.ANSWERED, "D": Flag.DRAFT}


class Maildir:
    def __init__(self, path: str) -> None:
        self.top = os.path.realpath(path)
        self._inbox = _checked_inbox(path)
        self._files: dict[str, dict[str, str]] = {}
        """By folder and key, the file's path in its folder when that was last listed."""
        self._times: dict[str, list[int]] = {}
        """Of the watched folders, when their status was last taken."""
        self._may_have_missed_a_change = False

    def folders(self) -> list[Folder]:
        self._files.clear()
        self._times.clear()
        self._may_have_missed_a_change = False
        return [self._folder(path) for path in folders.maildirs(self.top, set())]

    def _folder(self, path: str) -> Folder:
        name = as_text(folders.decode_name(os.path.relpath(path, self.top)))
        role = Role.KEPT if role_of(name) is Role.INBOX else role_of(name)
        if path == self._inbox or name == "INBOX":
            return Folder("INBOX" if path == self._inbox else "./INBOX", Role.INBOX, path)
        return Folder(name, role, path)

    def status(self, folder: Folder) -> Status | None:
        try:
            times, generation = _change_times(folder.location), str(os.stat(folder.location).st_ino)
        except OSError:
            return None
        if any(os.path.exists(part) and not os.access(part, os.R_OK | os.X_OK) for part in _parts(folder.location)):
            return None
        is_recent = any(abs(time.time() - at / 1e9) < (_FINE_TICK if at % 10**9 else _COARSE_TICK) for at in times)
        if folder.role in WATCHED:
            self._times[folder.location] = times
            self._may_have_missed_a_change |= is_recent
        return Status(generation, None if is_recent else str(times))

    def keys(self, folder: Folder) -> set[str]:
        files = self._files[folder.location] = {}
        # A message goes from new to cur, so in this order one that moves meanwhile is not missed.
        for part in folders.MAILDIR_PARTS:
            with suppress(FileNotFoundError):
                for name in os.listdir(os.path.join(folder.location, part)):
                    if name[0] != "." and not ("T" in name[-12:] and "T" in maildir_flags(name)):
                        key = _key(name)
                        files[f"{key}/{name!a}" if key in files else key] = f"{part}/{name}"
        return set(files)

    def flags(self, folder: Folder, keys: Collection[str]) -> dict[str, set[Flag]]:
        files, keywords, flags = self._listed(folder), maildir_keywords(folder.location), {}
        for key in files.keys() & keys:
            letters = maildir_flags(files[key])
            flags[key] = {_FLAGS[letter] for letter in letters if letter in _FLAGS}
            if keywords and folders.says_junk(keywords.get(letter, "") for letter in letters):
                flags[key].add(Flag.JUNK)
        return flags

    def stats(self, folder: Folder, keys: Collection[str]) -> dict[str, Stat]:
        files, stats = self._listed(folder), {}
        for key in files.keys() & keys:
            with suppress(OSError):
                found = os.stat(os.path.join(folder.location, files[key]))
                if stat.S_ISREG(found.st_mode):
                    stats[key] = Stat(found.st_mtime, found.st_size)
        return stats

    def read(self, folder: Folder, keys: Collection[str]) -> Iterator[tuple[str, Item | Skipped]]:
        for key in keys:
            if path := self._path(folder, key):
                item = read_message(file_blocks(path), path)
                yield key, Skipped(path, "a placeholder") if _is_placeholder(item) else item

    def move(self, folder: Folder, key: str, target: Folder) -> bool:
        while path := self._path(folder, key):
            part, name = path.split(os.sep)[-2:]
            try:
                _make_folder(os.path.join(target.location, part), like=self._inbox)
                new_name = _moved_name(name, folder.location, target.location)
                os.rename(path, os.path.join(target.location, part, new_name))
            except OSError as error:
                # A mail program may have renamed the file just now, to set a flag.
                if os.path.lexists(path):
                    raise WriteError(f"cannot move {path} to {target.name}: {error.strerror}.") from error
            else:
                return True
        return False

    def finish_move(self, folder: Folder, key: str) -> None:
        """A file is renamed in one step, which leaves nothing behind."""

    def create(self, name: str) -> Folder:
        path = os.path.join(self.top, self._spelling(name))
        try:
            # With cur last, a folder counts as a Maildir only when it is whole.
            for made in (path, *(os.path.join(path, part) for part in ("tmp", "new", "cur"))):
                _make_folder(made, like=self._inbox)
            self._subscribe(os.path.basename(path))
        except OSError as error:
            raise WriteError(f"cannot create {path}: {error.strerror}.") from error
        return self._folder(path)

    def _subscribe(self, name: str) -> None:
        """Many mail programs show only the folders that Dovecot has in its list of subscriptions."""
        path = os.path.join(self.top, "subscriptions")
        if name.startswith(".") and any(os.path.exists(os.path.join(self.top, sign)) for sign in _DOVECOTS_FILES):
            lines = _lines(path)
            # The list's second version begins with V, and has tabs between a name's parts.
            entry = name[1:].replace(".", "\t") if lines[:1] == ["V\t2"] else name[1:]
            if entry not in lines:
                _replace(path, [*lines, entry])

    def _spelling(self, name: str) -> str:
        if os.path.isabs(name) or ".." in name.split("/") or name.strip("./") in ("", "cur", "new", "tmp"):
            raise UsageError(f"{name} is not a folder of {self.top}. Give a name such as Junk.")
        others = [os.path.relpath(path, self.top) for path in folders.maildirs(self.top, set()) if path != self.top]
        has_encoded_names = any(folders.decode_name(other) != other for other in others)
        if has_encoded_names or os.path.exists(os.path.join(self._inbox, "dovecot-uidlist")):
            from imapclient import imap_utf7

            name = imap_utf7.encode(name).decode()
        is_side_by_side = self._inbox != self.top or (others and not any(other[0] == "." for other in others))
        return name if is_side_by_side else "." + name.lstrip(".").replace("/", ".")

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + (min(seconds, _COARSE_TICK) if self._may_have_missed_a_change else seconds)
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if any(_change_times(path) != times for path, times in self._times.items()):
                return

    def close(self) -> None:
        """Nothing is held open."""

    def _listed(self, folder: Folder) -> dict[str, str]:
        if folder.location not in self._files:
            self.keys(folder)
        return self._files[folder.location]

    def _path(self, folder: Folder, key: str) -> str | None:
        """Where a message is now, which changes with its flags."""
        file = self._listed(folder).get(key)
        if file and not os.path.lexists(os.path.join(folder.location, file)):
            del self._files[folder.location]
            file = self._listed(folder).get(key)
        return file and os.path.join(folder.location, file)


def _checked_inbox(path: str) -> str:
    top = os.path.realpath(path)
    parent, name = os.path.split(top)
    try:
        inbox = inbox_of(top) if folders.is_folder(path) else None
    except OSError as error:
        raise cannot_read(path, error) from error
    if inbox is None:
        raise DataError(f"{path} is not a Maildir. Give the folder that holds cur and new, or INBOX, or an IMAP URL.")
    # A junk folder made inside one folder of a mailbox would be seen by no mail program.
    if (is_maildir(parent) and name.startswith(".")) or (role_of(name) is not Role.KEPT and _has_neighbours(top)):
        raise UsageError(f"{path} is one folder of a mailbox. Give all of it: {parent}")
    return inbox


def _has_neighbours(path: str) -> bool:
    parent = os.path.dirname(path)
    with suppress(OSError):
        paths = (os.path.join(parent, name) for name in os.listdir(parent))
        return inbox_of(parent) is not None and any(other != path and is_maildir(other) for other in paths)
    return False


def _parts(path: str) -> list[str]:
    return [os.path.join(path, part) for part in folders.MAILDIR_PARTS]


def _change_times(path: str) -> list[int]:
    """Unlike the modification time, the change time cannot be set back, as rsync and tar do."""
    return [os.stat(part).st_ctime_ns if os.path.isdir(part) else 0 for part in _parts(path)]


def _key(name: str) -> str:
    """The part of a file's name that flags and synchronising leave alone."""
    unique = name.partition(",")[0].partition(":")[0].removesuffix(";2").removesuffix("!2")
    return unique if unique.isascii() else ascii(unique)


def _is_placeholder(item: Item | Skipped) -> bool:
    """mbsync's stub for a message over its MaxSize. If that moves, mbsync uploads it and deletes the real message."""
    raw = item.content if isinstance(item, Item) and isinstance(item.content, bytes) else b""
    header, *body = re.split(rb"\n\r?\n", raw, maxsplit=1)
    return b"[placeholder]" in header and re.fullmatch(_PLACEHOLDER, b"".join(body)) is not None


def _moved_name(name: str, source: str, target: str) -> str:
    """A name of its own: it can replace no file, and a message that is moved back is told from one that never left."""
    parts = re.fullmatch(_NAME, name)
    unique, fields, suffix, mark, flags, other = parts.groups("") if parts else (name, "", "", "", "", "")
    info = mark + _translated(flags, source, target) + other
    return f"{unique[:150]}R{os.urandom(6).hex()}{re.sub(_SYNC_FIELDS, '', fields)}{suffix}{info}"


def _translated(flags: str, source: str, target: str) -> str:
    """Each of Dovecot's folders has its own letters for keywords. One that the target lacks is added to its list."""
    meanings, keywords = maildir_keywords(source), maildir_keywords(target)
    if not meanings and not keywords:
        return flags
    wanted = [meanings[letter] for letter in flags if letter in meanings]
    free = (letter for letter in _KEYWORD_LETTERS if letter not in keywords)
    if added := dict(zip(free, (keyword for keyword in wanted if keyword not in keywords.values()), strict=False)):
        keywords |= added
        numbered = [f"{_KEYWORD_LETTERS.index(letter)} {keyword}" for letter, keyword in sorted(keywords.items())]
        _replace(os.path.join(target, "dovecot-keywords"), numbered)
    letters = [letter for letter, keyword in keywords.items() if keyword in wanted]
    return "".join(sorted([*filter(str.isupper, flags), *letters]))


def _lines(path: str) -> list[str]:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return os.fsdecode(file.read()).splitlines()
    return []


def _replace(path: str, lines: list[str]) -> None:
    """Dovecot may read one of its lists at any time, so it is replaced whole."""
    folder, draft = os.stat(os.path.dirname(path)), f"{path}.{os.urandom(6).hex()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, folder.st_mode & 0o666), "wb") as file:
        file.write(os.fsencode("".join(f"{line}\n" for line in lines)))
        if os.geteuid() == 0:
            os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
    os.replace(draft, path)


def _make_folder(path: str, like: str) -> None:
    if os.path.isdir(path):
        return
    model = os.stat(like)
    os.makedirs(path, stat.S_IMODE(model.st_mode), exist_ok=True)
    if os.geteuid() == 0:
        os.chown(path, model.st_uid, model.st_gid)
