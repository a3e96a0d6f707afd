"""One server process: an event loop that reads requests from many clients at once."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from nbspam import limits
from nbspam.delivery.protocol import Refusal, Request, RequestReader
from nbspam.delivery.service import Service

# Up to this size a message takes milliseconds at worst. Larger ones, and TELL, go to a thread.
_INLINE_BYTES = 32_768
_STOP_SECONDS = 10
_POLL_SECONDS = 0.02
# Corrections wait for one another anyway. In a thread of their own they never use up the threads that classify.
_TEACHER = ThreadPoolExecutor(1)


class _Connection(asyncio.Protocol):
    def __init__(self, service: Service, connections: "dict[_Connection, None]") -> None:
        self._service, self._connections = service, connections
        self._reader: RequestReader | None = RequestReader()
        self._answer: asyncio.Future[bytes] | None = None
        self.size = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(limits.REQUEST_SECONDS, self._transport.abort)
        self._connections[self] = None
        if len(self._connections) > limits.CONNECTIONS:
            # The client that has taken longest to send makes room, so that idle clients cannot lock others out.
            next(other for other in self._connections if other._reader).turn_away()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        if self._answer:
            # A request that still waits for a thread would hold its memory outside every bound.
            self._answer.cancel()
        self._connections.pop(self, None)

    def data_received(self, data: bytes) -> None:
        if reader := self._reader:
            self.size += len(data)
            if self.size > _INLINE_BYTES and sum(other.size for other in self._connections) > limits.BUFFERED_BYTES:
                max((other for other in self._connections if other._reader), key=lambda other: other.size).turn_away()
            if self._reader:
                self._advance(lambda: reader.feed(data))

    def eof_received(self) -> bool:
        if self._reader:
            self._advance(self._reader.finish)
        # A client half-closes after its request, and still reads the reply.
        return True

    def turn_away(self) -> None:
        self._connections.pop(self, None)
        self._send(Refusal(os.EX_TEMPFAIL, "the server is busy").reply)

    def _advance(self, step: Callable[[], Request | None]) -> None:
        try:
            request = step()
        except Refusal as refusal:
            self._send(refusal.reply)
            return
        if request is None:
            return
        self._reader = None
        if request.verb == "TELL" or self.size > _INLINE_BYTES:
            pool = _TEACHER if request.verb == "TELL" else None
            self._answer = asyncio.get_running_loop().run_in_executor(pool, self._service.answer, request)
            self._answer.add_done_callback(lambda done: None if done.cancelled() else self._send(done.result()))
        else:
            self._send(self._service.answer(request))

    def _send(self, reply: bytes) -> None:
        self._reader = None
        if not self._transport.is_closing():
            self._transport.write(reply)
            self._transport.close()


def run_worker(listener: socket.socket, service: Service, lifeline: int) -> None:
    """Serve until SIGTERM, or until `lifeline` closes because the parent has stopped or died."""
    asyncio.run(_serve(listener, service, lifeline))


async def _serve(listener: socket.socket, service: Service, lifeline: int) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    loop.add_reader(lifeline, stop.set)
    connections: dict[_Connection, None] = {}
    server = await loop.create_server(
        lambda: _Connection(service, connections), sock=listener, backlog=limits.CONNECTIONS
    )
    await stop.wait()
    loop.remove_reader(lifeline)
    # Clients that connected before the signal are still accepted.
    await asyncio.sleep(_POLL_SECONDS)
    server.close()
    deadline = loop.time() + _STOP_SECONDS
    while connections and (loop.time() < deadline or not all(other._reader for other in connections)):
        await asyncio.sleep(_POLL_SECONDS)
