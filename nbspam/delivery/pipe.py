"""Pass one message from standard input to standard output, whatever goes wrong on the way."""

import os
from collections.abc import Callable, Iterator

from nbspam import limits
from nbspam.delivery.stamp import Stamp
from nbspam.errors import NbspamError, describe

_BLOCK_BYTES = 2**20


class DeliveryError(NbspamError):
    """The message did not get through whole, so the mail system must keep it and try again."""

    exit_code = os.EX_TEMPFAIL


def pass_through(judge: Callable[[bytes], Stamp], complain: Callable[[Exception], None], spamassassin: bool) -> None:
    """Raises nothing but DeliveryError. A message past the size limit is streamed, not held."""
    try:
        blocks = iter(lambda: os.read(0, _BLOCK_BYTES), b"")
        head = _head(blocks)
        try:
            stamp = judge(head)
        except Exception as error:
            complain(error)
            stamp = Stamp.failed(error)
        _write(stamp.onto(head, spamassassin))
        if len(head) > limits.MESSAGE_BYTES:
            for block in blocks:
                _write(block)
    except Exception as error:
        raise DeliveryError(
            f"the message could not be passed on: {getattr(error, 'strerror', None) or describe(error)}."
        ) from error


def _head(blocks: Iterator[bytes]) -> bytes:
    head = bytearray()
    for block in blocks:
        head += block
        if len(head) > limits.MESSAGE_BYTES:
            break
    return bytes(head)


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(1, rest) :]
