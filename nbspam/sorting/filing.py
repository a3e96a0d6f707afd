"""Move spam to Junk, so that an interrupted move can be finished and is never taken for the user's."""

import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from nbspam.errors import WriteError
from nbspam.sorting import decisions
from nbspam.sorting.survey import Survey
from nbspam.sources.mailboxes.interface import Folder, Mailbox, find_folder
from nbspam.sources.roles import Role
from nbspam.store.sorting.rows import Copy, Filing, KnownFolder
from nbspam.store.sorting.state import State

_DEFAULT_NAME = "Junk"


class Filer:
    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], state: State, junk: str | None, is_dry: bool):
        self._mailbox, self._folders, self._state = mailbox, folders, state
        self._junk, self._is_dry = junk, is_dry
        self._filed = Counter[str]()

    def file(self, copy: Copy, identity: str, is_beyond_doubt: bool) -> str | None:
        """Returns the name of the junk folder, unless the message has gone."""
        target = self._target()
        in_junk = self._state.roles_of(identity)[Role.JUNK] + self._filed[identity]
        filing = Filing(copy.folder, copy.key, identity, in_junk, is_beyond_doubt)
        self._state.set_filing(filing)
        self._state.commit()
        try:
            is_moved = self._is_dry or self._mailbox.move(self._folders[copy.folder], copy.key, target)
        except WriteError:
            self._end()
            raise
        if is_moved:
            self._filed[identity] += 1
            self._note_filed(filing, copy.key)
        if self._is_dry:
            # It is still there, and under --watch the next look must not take it for rescued.
            self._state.put_copies([copy._replace(is_new=False)])
        self._end()
        return target.name if is_moved else None

    def finish_interrupted(self, survey: Survey) -> None:
        """Settle the move that the last run began, before the survey's findings are read as the user's moves."""
        if not (filing := self._state.filing()):
            return
        keys = [copy.key for copy in self._state.copies_of(filing.identity) if copy.folder == filing.folder]
        is_renumbered = filing.folder in survey.lost_folders
        key = keys[0] if is_renumbered and keys else filing.key
        has_arrived = self._state.roles_of(filing.identity)[Role.JUNK] > filing.copies_in_junk
        has_arrived |= not is_renumbered and self._has_come_back(filing, survey)
        if has_arrived and not self._is_dry and filing.folder in self._folders:
            self._mailbox.finish_move(self._folders[filing.folder], key)
        if has_arrived or key not in keys:
            self._note_filed(filing, key)
            original = {(filing.folder, filing.key), (filing.folder, key)}
            survey.vanished = [copy for copy in survey.vanished if copy[:2] not in original]
            survey.found = [found for found in survey.found if found.copy[:2] not in original]
        self._state.set_filing(None)

    def _has_come_back(self, filing: Filing, survey: Survey) -> bool:
        """Whether the copy did reach Junk, and the user has already moved it out."""
        dates = [c.arrival for c in self._state.copies_of(filing.identity) if c[:2] == (filing.folder, filing.key)]
        return any(
            found.copy.identity == filing.identity and found.copy.arrival in dates
            for found in survey.found
            if found.role in (Role.INBOX, Role.KEPT)
        )

    def _note_filed(self, filing: Filing, key: str) -> None:
        self._state.take_copies(filing.folder, [key])
        if record := self._state.record(filing.identity):
            self._state.put_records([decisions.filed(record, filing.is_beyond_doubt, time.time())])

    def _end(self) -> None:
        self._state.set_filing(None)
        self._state.commit()

    def _target(self) -> Folder:
        junk = [folder for folder in self._folders.values() if folder.role is Role.JUNK]
        if self._junk:
            target = find_folder(junk, self._junk)
        else:
            target = min(junk, key=lambda folder: (not folder.is_declared, len(folder.name), folder.name), default=None)
        return target or self._create(self._junk or _DEFAULT_NAME)

    def _create(self, name: str) -> Folder:
        folder = Folder(name, Role.JUNK, name) if self._is_dry else self._mailbox.create(name)
        self._folders[folder.name] = folder
        self._state.set_note("junk", self._junk and folder.name)
        if not self._is_dry and (status := self._mailbox.status(folder)):
            self._state.put_folder(KnownFolder(folder.name, Role.JUNK, status.generation, None))
        return folder


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A request to stop waits, so that it leaves no move half done or unreported."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
