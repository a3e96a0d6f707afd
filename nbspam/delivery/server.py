"""Open the spamd socket, and keep one worker process running for each core."""

import gc
import os
import signal
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbspam import limits
from nbspam.delivery.service import Service
from nbspam.delivery.worker import Worker
from nbspam.errors import NbspamError, UnavailableError, UsageError

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}
_RESTART_SECONDS = 0.2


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


def hold_signals() -> None:
    """From here on a signal waits for `serve`, which ends in good order."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)


def serve(listener: socket.socket, service: Service, jobs: int) -> None:
    """Run until SIGTERM or SIGINT, and return when the workers have finished their requests."""
    lifeline, held = os.pipe()
    # A worker that searched the loaded objects for cycles would write to them, and so get its own copy of each page.
    gc.freeze()

    def start() -> int:
        if pid := os.fork():
            return pid
        try:
            os.close(held)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            Worker(listener, service, lifeline).run()
        except Exception as error:
            service.complain(error)
        finally:
            os._exit(0)

    workers = {start() for _ in range(jobs)}
    while signal.sigwait(_SIGNALS) in (signal.SIGCHLD, signal.SIGHUP):
        for pid in [pid for pid in workers if os.waitpid(pid, os.WNOHANG)[0]]:
            workers.remove(pid)
            time.sleep(_RESTART_SECONDS)
            if not signal.sigpending() & {signal.SIGTERM, signal.SIGINT}:
                service.complain(NbspamError("a worker process ended, and another takes its place."))
                workers.add(start())
    listener.close()
    os.close(held)
    for pid in workers:
        os.waitpid(pid, 0)
