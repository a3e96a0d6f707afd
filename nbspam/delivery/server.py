"""The spamd socket, and a worker process for each core that reads requests from many clients at once.

Most requests have arrived whole by the time they are accepted, and their replies fit the socket's buffer. They are
answered on the spot, and never enter the selector. asyncio's set-up for a connection would cost as much as a verdict.
"""

import gc
import os
import selectors
import signal
import socket
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from nbspam import limits
from nbspam.delivery.log import buffered_stderr
from nbspam.delivery.protocol import Refusal, Request, RequestReader
from nbspam.delivery.service import Service
from nbspam.errors import NbspamError, UnavailableError, UsageError

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
_POLL_SECONDS = 0.2

# Up to this size, which newsletters stay under, a message takes milliseconds. Larger ones, and TELL, go to a thread.
_INLINE_BYTES = 2**17
_READ_BYTES = 2**17
_STOP_SECONDS = 10
_PAUSE_SECONDS = 0.02


@contextmanager
def tcp_listener(address: str) -> Iterator[socket.socket]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise UsageError(f'--listen takes PORT or HOST:PORT, not "{address}".')
    host = host.strip("[]") or "127.0.0.1"
    with _explained(address):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, int(port)), family=family, backlog=limits.CONNECTIONS)
    with listener:
        yield listener


@contextmanager
def unix_listener(path: str, mode: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        with _explained(path):
            # Whoever may use the socket must be able to pass through a folder that is made for it.
            os.makedirs(os.path.dirname(path) or ".", mode=0o711 if mode & 0o077 else 0o700, exist_ok=True)
            _remove_if_stale(path)
            listener.bind(path)
            # Nobody can connect before listen(), so the mode is in place in time.
            os.chmod(path, mode)
            listener.listen(limits.CONNECTIONS)
        bound = os.stat(path)
        try:
            yield listener
        finally:
            # A successor may have taken the path while this server finished its requests.
            with suppress(OSError):
                if os.path.samestat(bound, os.stat(path)):
                    os.unlink(path)


def _remove_if_stale(path: str) -> None:
    if os.path.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                os.unlink(path)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"cannot listen on {address}: {error.strerror or error}.") from error


def prepare() -> None:
    """From here on a signal waits for `serve`, which ends in good order."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    # If standard error were closed, the next file or socket would get its number, and the log with it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def serve(listener: socket.socket, service: Service, jobs: int) -> None:
    """Run until SIGTERM or SIGINT, and return when the workers have finished their requests.

    This process has no threads, so that it can fork safely. It polls its workers, since macOS may drop a SIGCHLD.
    """
    lifeline, held = os.pipe()
    # A worker that searched the loaded objects for cycles would write to them, and so get its own copy of each page.
    gc.freeze()

    def start() -> int:
        if pid := os.fork():
            return pid
        try:
            os.close(held)
            Worker(listener, service, lifeline).run()
        except Exception as error:
            service.complain(error)
        finally:
            os._exit(0)

    with buffered_stderr() as pass_log_on:
        workers = {start() for _ in range(jobs)}
        while not signal.sigpending() & _STOP_SIGNALS:
            while len(workers) < jobs:
                service.complain(NbspamError("a worker process ended, and another takes its place."))
                workers.add(start())
                time.sleep(_POLL_SECONDS)
            pass_log_on(_POLL_SECONDS)
            workers = {pid for pid in workers if not os.waitpid(pid, os.WNOHANG)[0]}
        listener.close()
        os.close(held)
        for pid in workers:
            os.waitpid(pid, 0)


class _Client:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.deadline = time.monotonic() + limits.REQUEST_SECONDS
        self.size = 0
        self.reader: RequestReader | None = RequestReader()
        """None once the request is whole or refused."""
        self.answer: Future[bytes] | None = None
        self.is_watched = False


class Worker:
    def __init__(self, listener: socket.socket, service: Service, lifeline: int) -> None:
        """`lifeline` is a pipe that closes when the parent stops or dies."""
        self._listener, self._service, self._lifeline = listener, service, lifeline
        self._selector = selectors.DefaultSelector()
        self._clients: dict[_Client, None] = {}
        """In the order of their arrival, and so of their deadlines."""
        # Corrections wait for one another anyway. In a thread of their own they never use up those that classify.
        self._teacher, self._judges = ThreadPoolExecutor(1), ThreadPoolExecutor()
        self._calls: deque[Callable[[], None]] = deque()
        """What threads and signal handlers leave for the loop to do."""
        self._alarm, self._bell = socket.socketpair()
        self._is_accepting = True

    def run(self) -> None:
        """Serve until SIGTERM, SIGINT or the end of the lifeline, and then finish the requests in hand."""
        self._listener.setblocking(False)
        self._bell.setblocking(False)
        self._selector.register(self._listener, selectors.EVENT_READ, self._accept)
        self._selector.register(self._lifeline, selectors.EVENT_READ, self._stop)
        self._selector.register(self._alarm, selectors.EVENT_READ, self._make_calls)
        signal.set_wakeup_fd(self._bell.fileno())
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: self._call_soon(self._stop))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        while self._is_accepting or self._clients:
            for key, _ in self._selector.select(_PAUSE_SECONDS if self._clients else None):
                key.data()
            while self._clients and (oldest := next(iter(self._clients))).deadline < time.monotonic():
                self._close(oldest)

    def _call_soon(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        with suppress(BlockingIOError):
            self._bell.send(b".")

    def _make_calls(self) -> None:
        self._alarm.recv(_READ_BYTES)
        while self._calls:
            self._calls.popleft()()

    def _stop(self) -> None:
        if not self._is_accepting:
            return
        # Clients that connected before the signal are still served.
        for _ in range(limits.CONNECTIONS):
            self._accept()
        self._is_accepting = False
        self._selector.unregister(self._lifeline)
        self._selector.unregister(self._listener)
        self._listener.close()
        for client in self._senders():
            client.deadline = min(client.deadline, time.monotonic() + _STOP_SECONDS)
        self._clients = dict.fromkeys(sorted(self._clients, key=lambda client: client.deadline))

    def _accept(self) -> None:
        """One client at a time, which leaves the next to a worker that is idle."""
        if not self._is_accepting:
            return
        try:
            client = _Client(self._listener.accept()[0])
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            # With no descriptor to spare the client stays in the queue, and the loop would spin.
            time.sleep(_PAUSE_SECONDS)
            return
        client.socket.setblocking(False)
        self._clients[client] = None
        if len(self._clients) > limits.CONNECTIONS:
            # The client that has taken longest to send makes room, so that idle clients cannot lock others out.
            self._turn_away(self._senders()[0])
        self._receive(client)
        if client.reader:
            self._watch(client, selectors.EVENT_READ, partial(self._receive, client))

    def _senders(self) -> list[_Client]:
        return [client for client in self._clients if client.reader]

    def _receive(self, client: _Client) -> None:
        if not client.reader:
            return
        try:
            data = client.socket.recv(_READ_BYTES)
            client.size += len(data)
            # A client half-closes after its request, and still reads the reply.
            request = client.reader.feed(data) if data else client.reader.finish()
        except BlockingIOError:
            return
        except OSError:
            self._close(client)
        except Refusal as refusal:
            self._send(client, refusal.reply)
        else:
            if client.size > _INLINE_BYTES and sum(other.size for other in self._clients) > limits.BUFFERED_BYTES:
                self._turn_away(max(self._senders(), key=lambda other: other.size))
            if request and client.reader:
                self._answer(client, request)

    def _answer(self, client: _Client, request: Request) -> None:
        client.reader = None
        if request.verb != "TELL" and client.size <= _INLINE_BYTES:
            self._send(client, self._service.answer(request))
            return
        self._unwatch(client)
        pool = self._teacher if request.verb == "TELL" else self._judges
        client.answer = pool.submit(self._service.answer, request)
        client.answer.add_done_callback(lambda _: self._call_soon(partial(self._send_answer, client)))

    def _send_answer(self, client: _Client) -> None:
        if client.answer:
            self._send(client, client.answer.result())

    def _turn_away(self, client: _Client) -> None:
        self._send(client, Refusal(os.EX_TEMPFAIL, "the server is busy").reply)

    def _send(self, client: _Client, reply: bytes | memoryview) -> None:
        client.reader = None
        try:
            sent = client.socket.send(reply)
        except BlockingIOError:
            sent = 0
        except OSError:
            sent = len(reply)
        if sent < len(reply):
            self._watch(client, selectors.EVENT_WRITE, partial(self._send, client, memoryview(reply)[sent:]))
        else:
            self._close(client)

    def _watch(self, client: _Client, event: int, call: Callable[[], None]) -> None:
        (self._selector.modify if client.is_watched else self._selector.register)(client.socket, event, call)
        client.is_watched = True

    def _unwatch(self, client: _Client) -> None:
        if client.is_watched:
            self._selector.unregister(client.socket)
            client.is_watched = False

    def _close(self, client: _Client) -> None:
        if client.answer:
            # A request that still waits for a thread would hold its memory outside every bound.
            client.answer.cancel()
        client.reader = client.answer = None
        self._unwatch(client)
        client.socket.close()
        del self._clients[client]
