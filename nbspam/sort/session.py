"""Sort a mailbox once, or keep watching it."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple, NoReturn

from nbspam.errors import LoginError, NbspamError, TemporaryError, UnavailableError, WriteError
from nbspam.sort import Busy, Report, Retrying, SortOptions
from nbspam.sort.run import ModelFile, Pass, Shield
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import mailbox_name, open_mailbox
from nbspam.store.state import State, locked, open_state, scratch_state, state_path

# Only the inbox is watched. Every folder is looked at this often.
_LOOK_SECONDS = 30
# The shortest and the longest pause before another try. A busy server may refuse a login just as it does a wrong
# password, so that is tried again too, but too seldom to lock the account.
_DELAYS = (1, 300)
_LOGIN_DELAYS = (120, 3600)


class Session(NamedTuple):
    address: str
    credentials: Credentials
    model: str
    base: str | None
    options: SortOptions
    report: Report
    shield: Shield = nullcontext

    def sort(self) -> None:
        # The mailbox comes first, so that one which cannot be opened leaves no state behind.
        with open_mailbox(self.address, self.credentials) as mailbox, self._opened(wait=False) as opened:
            if opened:
                Pass(mailbox, *opened, self.options, self.report, self.shield).run()
            else:
                self.report(Busy(mailbox_name(self.address)))

    def watch(self) -> NoReturn:
        """Ends only with an error that waiting will not mend."""
        options, opened, has_run, delay = self.options, None, False, 0
        with ExitStack() as stack:
            while True:
                started = time.monotonic()
                try:
                    with open_mailbox(self.address, self.credentials) as mailbox:
                        opened = opened or stack.enter_context(self._opened(wait=True))
                        assert opened
                        while True:
                            Pass(mailbox, *opened, options, self.report, self.shield).run()
                            # The model is opened now, so that the next message need not wait for it.
                            opened[1].sizes()
                            options, has_run = options._replace(all=False), True
                            mailbox.wait(_LOOK_SECONDS)
                except (TemporaryError, LoginError, UnavailableError, WriteError) as error:
                    if not has_run and not self._may_pass(error):
                        raise
                    has_lasted = time.monotonic() - started > 2 * _LOOK_SECONDS
                    shortest, longest = _LOGIN_DELAYS if isinstance(error, LoginError) else _DELAYS
                    delay = shortest if has_lasted else min(max(2 * delay, shortest), longest)
                    self.report(Retrying(error, delay))
                    time.sleep(delay)

    def _may_pass(self, error: NbspamError) -> bool:
        """At the start most faults mean a wrong set-up. Later a hotel's network or a full disk can cause them."""
        has_logged_in_before = os.path.exists(self._state_path()) and not self.credentials.is_typed()
        return isinstance(error, TemporaryError) or (isinstance(error, LoginError) and has_logged_in_before)

    def _state_path(self) -> str:
        return state_path(self.model, mailbox_name(self.address))

    @contextmanager
    def _opened(self, wait: bool) -> Iterator[tuple[State, ModelFile] | None]:
        """None if another run is at work. A dry run works on copies, and so disturbs none."""
        path = self._state_path()
        if self.options.dry_run:
            import shutil
            import tempfile

            with scratch_state(path) as state, tempfile.TemporaryDirectory() as folder:
                copy = os.path.join(folder, os.path.basename(self.model))
                if os.path.exists(self.model):
                    shutil.copyfile(self.model, copy)
                yield state, ModelFile(copy, self.base)
            return
        with locked(path, wait=wait) as is_alone, open_state(path) if is_alone else nullcontext() as stored:
            if stored:
                stored.set_note("mailbox", os.fsencode(mailbox_name(self.address)))
                stored.commit()
            yield (stored, ModelFile(self.model, self.base)) if stored else None
