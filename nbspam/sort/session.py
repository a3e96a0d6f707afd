"""Sort a mailbox once, or keep watching it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, NoReturn

from nbspam.errors import TemporaryError, UnavailableError, WriteError
from nbspam.sort import Busy, Report, Retrying, SortOptions
from nbspam.sort.run import ModelFile, Pass, Shield
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import mailbox_name, open_mailbox
from nbspam.store.state import State, locked, open_state, scratch_state, state_path

# Only the inbox is watched. Every folder is looked at this often.
_LOOK_SECONDS = 30
_FIRST_DELAY, _LONGEST_DELAY = 1, 300


class Session(NamedTuple):
    address: str
    credentials: Credentials
    model: str
    base: str | None
    options: SortOptions
    report: Report
    shield: Shield = nullcontext

    def sort(self) -> None:
        with self._opened(wait=False) as opened:
            if opened is None:
                self.report(Busy(mailbox_name(self.address)))
                return
            with open_mailbox(self.address, self.credentials) as mailbox:
                Pass(mailbox, *opened, self.options, self.report, self.shield).run()

    def watch(self) -> NoReturn:
        """Ends only with an error, such as a refused password."""
        options, has_run, delay = self.options, False, _FIRST_DELAY
        with self._opened(wait=True) as opened:
            assert opened
            state, model = opened
            while True:
                started = time.monotonic()
                try:
                    with open_mailbox(self.address, self.credentials) as mailbox:
                        while True:
                            Pass(mailbox, state, model, options, self.report, self.shield).run()
                            # The model is opened now, so that the next message need not wait for it.
                            model.sizes()
                            options, has_run = options._replace(all=False), True
                            mailbox.wait(_LOOK_SECONDS)
                except (TemporaryError, UnavailableError, WriteError) as error:
                    # At the start the last two mean a wrong set-up. Later a hotel's network or a full disk may.
                    if not has_run and not isinstance(error, TemporaryError):
                        raise
                    delay = _FIRST_DELAY if time.monotonic() - started > 2 * _LOOK_SECONDS else delay
                    self.report(Retrying(error, delay))
                    time.sleep(delay)
                    delay = min(2 * delay, _LONGEST_DELAY)

    @contextmanager
    def _opened(self, wait: bool) -> Iterator[tuple[State, ModelFile] | None]:
        """None if another run is at work. A dry run works on copies, and so disturbs none."""
        path = state_path(self.model, mailbox_name(self.address))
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
