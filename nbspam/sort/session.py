"""Sort a mailbox once, or keep watching it."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, NoReturn

from nbspam.errors import TemporaryError, UnavailableError, WriteError
from nbspam.sort.events import Busy, Progress, Report, Retrying
from nbspam.sort.run import Classifier, Options, scratch_classifier, sort_once
from nbspam.sources.mailbox import Credentials, Mailbox
from nbspam.sources.opening import mailbox_name, open_mailbox
from nbspam.store.state import State, locked, open_state, scratch_state, state_path

# Only the inbox is watched. Every folder is looked at this often.
_LOOK_SECONDS = 30
_FIRST_DELAY, _LONGEST_DELAY = 1, 300


class _Stopped(BaseException):
    """SIGTERM has come."""


class Session(NamedTuple):
    address: str
    credentials: Credentials
    model: str
    base: str | None
    options: Options
    report: Report
    progress: Progress | None = None

    def sort(self) -> None:
        with self._opened(wait=False) as opened:
            if opened is None:
                self.report(Busy(mailbox_name(self.address)))
                return
            with self._mailbox() as mailbox:
                sort_once(mailbox, *opened, self.options, self.report, self.progress)

    def watch(self) -> None:
        """Returns on SIGTERM. A refused password ends it too, with an error."""
        with _until_stopped(), self._opened(wait=True) as opened:
            assert opened
            _Watch(self, *opened).run()

    def _mailbox(self) -> AbstractContextManager[Mailbox]:
        return open_mailbox(self.address, self.credentials)

    @contextmanager
    def _opened(self, wait: bool) -> Iterator[tuple[State, Classifier] | None]:
        """None if another run is at work. A dry run works on copies, and so disturbs none."""
        path = state_path(self.model, mailbox_name(self.address))
        if self.options.dry_run:
            with scratch_state(path) as state, scratch_classifier(self.model, self.base) as classifier:
                yield state, classifier
            return
        with locked(path, wait=wait) as is_alone:
            if not is_alone:
                yield None
                return
            with open_state(path) as state:
                state.set_note("mailbox", os.fsencode(mailbox_name(self.address)))
                state.commit()
                yield state, Classifier(self.model, self.base)


class _Watch:
    def __init__(self, session: Session, state: State, classifier: Classifier) -> None:
        self._session, self._state, self._classifier = session, state, classifier
        self._options = session.options
        self._has_run = False

    def run(self) -> NoReturn:
        delay = _FIRST_DELAY
        while True:
            started = time.monotonic()
            try:
                self._stay_connected()
            except (TemporaryError, UnavailableError, WriteError) as error:
                # At the start these two mean a wrong set-up. Later a hotel's network or a full disk can cause them.
                if not self._has_run and not isinstance(error, TemporaryError):
                    raise
                delay = _FIRST_DELAY if time.monotonic() - started > 2 * _LOOK_SECONDS else delay
                self._session.report(Retrying(error, delay))
                time.sleep(delay)
                delay = min(2 * delay, _LONGEST_DELAY)

    def _stay_connected(self) -> NoReturn:
        session = self._session
        with open_mailbox(session.address, session.credentials) as mailbox:
            while True:
                sort_once(mailbox, self._state, self._classifier, self._options, session.report, session.progress)
                self._classifier.load()
                self._options, self._has_run = self._options._replace(all=False), True
                mailbox.wait(_LOOK_SECONDS)


@contextmanager
def _until_stopped() -> Iterator[None]:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Stopped

    before = signal.signal(signal.SIGTERM, stop)
    try:
        with suppress(_Stopped):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
