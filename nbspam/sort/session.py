"""Sort a mailbox once, keep watching it, or try it out first."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from typing import NamedTuple

from nbspam.errors import LoginError, NbspamError, TemporaryError, UnavailableError, WriteError, describe
from nbspam.sort import Action, Report, SortOptions
from nbspam.sort.run import Pass, Shield
from nbspam.sort.survey import action_on, newest
from nbspam.sort.teaching import FEWEST_MESSAGES, ModelFile, Teacher
from nbspam.sources.folders import Role
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import mailbox_name, open_mailbox
from nbspam.store.state import Copy, State, locked, open_state, scratch_state, state_path

# Only the inbox is watched. Every folder is looked at this often.
_LOOK_SECONDS = 30
# The shortest and the longest pause before another try. A busy server may refuse a login just as it does a wrong
# password, so that is tried again too, but too seldom to lock the account.
_DELAYS = (1, 300)
_LOGIN_DELAYS = (120, 3600)
_BUSY = "another nbspam is sorting this mailbox, so this one has nothing to do."
# A trial holds back the newest fifth of the junk and of the other mail, up to so many of each.
_HELD_BACK_ONE_IN = 5
_MOST_HELD_BACK = 200
_TRIED = {"spam": (Role.JUNK,), "ham": (Role.INBOX, Role.KEPT)}


class Session(NamedTuple):
    address: str
    credentials: Credentials
    model: str
    base: str | None
    options: SortOptions
    report: Report
    shield: Shield = nullcontext

    def sort(self, is_watched: bool = False) -> None:
        """Watching ends only with an error that waiting will not mend."""
        options, opened, has_run, delay = self.options, None, False, 0
        with ExitStack() as stack:
            # The state comes first, to take note of a fault. But a new mailbox that cannot be opened gets none.
            if os.path.exists(self.state_path()) and not (opened := stack.enter_context(self.opened(is_watched))):
                return self.report(_BUSY)
            while True:
                started = time.monotonic()
                try:
                    with open_mailbox(self.address, self.credentials) as mailbox:
                        if not (opened := opened or stack.enter_context(self.opened(is_watched))):
                            return self.report(_BUSY)
                        while True:
                            Pass(mailbox, *opened, options, self.report, self.shield).run()
                            _note_outcome(opened[0], None)
                            self.report(None)
                            if not is_watched:
                                return None
                            # The model is opened now, so that the next message need not wait for it.
                            opened[1].sizes()
                            options, has_run = options._replace(all=False), True
                            mailbox.wait(_LOOK_SECONDS)
                except Exception as error:
                    if opened:
                        _note_outcome(opened[0], error)
                    if not is_watched or not isinstance(error, NbspamError) or not self._may_pass(error, has_run):
                        raise
                    has_lasted = time.monotonic() - started > 2 * _LOOK_SECONDS
                    shortest, longest = _LOGIN_DELAYS if isinstance(error, LoginError) else _DELAYS
                    delay = shortest if has_lasted else min(max(2 * delay, shortest), longest)
                    cause = str(error).rstrip(".") + "."
                    self.report(f"{cause} Trying again in {delay} s.")
                    time.sleep(delay)

    def _may_pass(self, error: NbspamError, has_run: bool) -> bool:
        """At the start most faults mean a wrong set-up. Later a hotel's network or a full disk can cause them."""
        # `setup` has tried its accounts, and nobody is there to start the service again.
        if self.credentials.stored or isinstance(error, TemporaryError):
            return True
        if isinstance(error, LoginError):
            return has_run or (os.path.exists(self.state_path()) and not self.credentials.is_typed())
        return has_run and isinstance(error, UnavailableError | WriteError)

    def state_path(self) -> str:
        return state_path(self.model, mailbox_name(self.address))

    @contextmanager
    def opened(self, is_watched: bool) -> Iterator[tuple[State, ModelFile] | None]:
        """None if another run is at work, for which a watcher waits. A dry run works on copies, and disturbs none."""
        path, model = self.state_path(), ModelFile(self.model, self.base)
        if self.options.dry_run:
            with scratch_state(path) as state, model.copied() as copy:
                yield state, copy
            return
        with locked(path, wait=is_watched) as is_alone, open_state(path) if is_alone else nullcontext() as stored:
            if stored:
                stored.set_note("mailbox", os.fsencode(mailbox_name(self.address)))
                stored.set_note("is watched", is_watched)
                stored.commit()
            yield (stored, model) if stored else None


def _note_outcome(state: State, fault: Exception | None) -> None:
    """For `status`. On a full disk it cannot be noted, which must not hide the fault itself."""
    with suppress(sqlite3.Error):
        state.roll_back()
        state.set_note("fault", fault and describe(fault).encode(errors="replace").decode())
        state.drop_old_verdicts()
        if not fault:
            # To the minute, so that an idle watcher seldom writes.
            state.set_note("last pass", time.time() // 60 * 60)
        state.commit()


class FirstPass(Pass):
    """It shows how it would sort the latest mail, before it learns anything for good."""

    @contextmanager
    def trial(self) -> Iterator[list[Action]]:
        """Yield each message of the trial, labelled by where it lies. If the block fails, nothing is learned."""
        with closing(self._reader):
            self._survey.take()
            self._note_changes()
            yield self._try_out()
            # The server may have hung up while the user read. Then the next pass learns the mail.
            with suppress(TemporaryError):
                self._teacher.learn_backlog()

    def _try_out(self) -> list[Action]:
        """Teach the older mail to a copy of the model, and judge the rest with that."""
        known, tried = self._model.identities(), []
        labels = {c: label for label, roles in _TRIED.items() for c in self._latest(roles) if c.identity not in known}
        for copy in (same for one in labels for same in self._state.copies_of(one.identity or "")):
            self._state.take_copies(copy.folder, [copy.key])
        with self._model.copied() as model:
            Teacher(model, self._state, self._survey, self._reader, self._options, self._report).learn_all_mail()
            is_enough = min(model.sizes().values()) >= FEWEST_MESSAGES
            for copy, (_, message) in self._reader.readable(list(labels) if is_enough else []):
                log_odds = model.live.current().judge([message])[0].log_odds
                tried.append(action_on("tried", labels[copy], copy.folder, message, log_odds))
        self._state.roll_back()
        return tried

    def _latest(self, roles: tuple[Role, ...]) -> list[Copy]:
        copies = {one.identity: one.copy for one in self._survey.found if one.role in roles}
        return newest(copies.values())[::-1][: min(len(copies) // _HELD_BACK_ONE_IN, _MOST_HELD_BACK)]
