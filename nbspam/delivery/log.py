"""The server's log on standard error, which no request ever waits for."""

import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from select import PIPE_BUF, select

from nbspam.delivery.protocol import Request
from nbspam.mail import marks

_STDERR = 2
_BUFFER_BYTES = 2**20
# Lines are passed on in batches, since waking a process for each would cost more than writing it.
_BATCH_SECONDS = 0.02
_FLUSH_SECONDS = 2
# Even when every character is escaped, a line stays within the 4,096 bytes that a pipe takes whole or not at all.
_LONGEST_VALUE = 120
_HEADER_BYTES = 2**16
_MESSAGE_ID = re.compile(rb"\n(?i:message-id)[ \t]*+:(?:[ \t]*+\r?\n(?=[ \t]))?[ \t]*+([^\r\n]*+)")


@contextmanager
def buffered_stderr() -> Iterator[Callable[[float], None]]:
    """Put a pipe in the place of standard error, for this process and those that it forks.

    Yields a function that waits up to so many seconds for lines, and passes on as many as the real standard error takes
    at once. If that is held up, the pipe fills, and a write fails where it would have waited.
    """
    real, (reading, writing) = os.dup(_STDERR), os.pipe()
    os.set_blocking(writing, False)
    with suppress(AttributeError, OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _BUFFER_BYTES)
    os.dup2(writing, _STDERR)

    def copy(patience: float) -> None:
        while select([reading], [], [], 0)[0] and select([], [real], [], patience)[1]:
            with suppress(OSError):
                os.write(real, os.read(reading, PIPE_BUF))

    def pass_on(seconds: float) -> None:
        select([reading], [], [], seconds)
        copy(0)
        time.sleep(_BATCH_SECONDS)

    try:
        yield pass_on
    finally:
        os.dup2(real, _STDERR)
        copy(_FLUSH_SECONDS)


class Log:
    """One line for each verdict and correction. Of a message it shows the size and the Message-ID alone."""

    def __init__(self) -> None:
        self._lost = 0

    def write(self, request: Request, label: str, log_odds: float | None, seconds: float, note: str = "") -> None:
        fields = [
            time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            request.verb,
            f"user={_quoted(request.user)} id={_quoted(_message_id(request.message))} size={len(request.message)}",
            f"label={label if label.isalnum() and len(label) <= _LONGEST_VALUE else _quoted(label)}",
            "" if log_odds is None else f"log-odds={log_odds:.2f}",
            f"ms={seconds * 1_000:.2f}",
            note,
            f"lost-lines={self._lost}" if self._lost else "",
        ]
        try:
            os.write(_STDERR, f"{' '.join(filter(None, fields))}\n".encode())
            self._lost = 0
        except OSError:
            self._lost += 1


def _message_id(message: bytes) -> str:
    start = message[:_HEADER_BYTES]
    found = _MESSAGE_ID.search(b"\n" + start, 0, marks.header_end(start) + 1)
    return found[1].strip().decode(errors="surrogateescape") if found else ""


def _quoted(text: str) -> str:
    """With backslash escapes for all that could end the value or the line, or steer a terminal."""
    return '"' + repr(text[:_LONGEST_VALUE])[1:-1].replace('"', r"\"") + '"'
