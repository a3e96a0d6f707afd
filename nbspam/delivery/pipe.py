"""Pass one message from standard input to standard output, whatever goes wrong on the way."""

import io
import marshal
import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from nbspam import limits
from nbspam.delivery.stamp import Stamp
from nbspam.errors import LimitError, NbspamError, describe

Judge = Callable[[bytes], Stamp]
Complain = Callable[[Exception], None]

_BLOCK_BYTES = 2**20
# From this size a message can use up the memory that a mail system allows. Some libraries then abort the process.
_RISKY_BYTES = 2**19


class DeliveryError(NbspamError):
    """The message did not get through whole, so the mail system must keep it and try again."""

    exit_code = os.EX_TEMPFAIL


def pass_through(judge: Judge, complain: Complain, spamassassin: bool) -> None:
    """Raises nothing but DeliveryError. A message past the size limit is streamed, not held."""
    try:
        blocks = iter(lambda: os.read(0, _BLOCK_BYTES), b"")
        head = _head(blocks)
        stamp = (_judge_in_child if len(head) > _RISKY_BYTES else _judge)(judge, head, complain)
        with open(1, "wb", closefd=False) as output:
            output.writelines(stamp.pieces(head, spamassassin))
            if len(head) > limits.MESSAGE_BYTES:
                output.writelines(blocks)
    except Exception as error:
        raise DeliveryError(
            f"the message could not be passed on: {getattr(error, 'strerror', None) or describe(error)}."
        ) from error


def _judge(judge: Judge, message: bytes, complain: Complain) -> Stamp:
    try:
        return judge(message)
    except Exception as error:
        complain(error)
        return Stamp.failed(error)


def _judge_in_child(judge: Judge, message: bytes, complain: Complain) -> Stamp:
    """However the child process ends, this one still has the message."""

    def ask_child(message: bytes) -> Stamp:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(writing, marshal.dumps(tuple(_judge(judge, message, complain))))
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            answer = pipe.read()
        # Where the mail system ignores SIGCHLD, no child is left to wait for.
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        if not answer:
            raise LimitError("the process that read the message died, probably for lack of memory.")
        return Stamp(*marshal.loads(answer))

    return _judge(ask_child, message, complain)


def _head(blocks: Iterator[bytes]) -> bytes:
    # Unlike a bytearray, this hands its bytes over without copying them.
    head = io.BytesIO()
    for block in blocks:
        head.write(block)
        if head.tell() > limits.MESSAGE_BYTES:
            break
    return head.getvalue()
