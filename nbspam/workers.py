"""Spread chunks of work over the cores, and hand the results back in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from nbspam.errors import NbspamError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Task = TypeVar("Task")
Result = TypeVar("Result")

FEWEST_TASKS_FOR_WORKERS = 4
# A slow task lets the other workers run only this far ahead, which bounds memory.
_RESULTS_AHEAD = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(values: list[Task], size: int = 100) -> list[list[Task]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def ordered_map(work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None) -> Iterator[Result]:
    """Like `map`. Workers are forked, so `work` need not be picklable and what it has loaded is shared."""
    jobs = jobs or cores()
    tasks = iter(tasks)
    if jobs == 1:
        yield from map(work, tasks)
        return
    first = list(islice(tasks, max(jobs, FEWEST_TASKS_FOR_WORKERS)))
    if len(first) < FEWEST_TASKS_FOR_WORKERS:
        yield from map(work, first)
        return
    with _workers(work, min(jobs, len(first))) as workers:
        yield from _deal(chain(first, tasks), workers)


@contextmanager
def in_background(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `work` on another core, and yield a function that waits for its result."""
    with _workers(lambda _: work(), 1) as (worker,):
        worker.send(None)
        yield lambda: _unwrapped(worker.recv())


@contextmanager
def _workers(work: Callable[[Task], Result], count: int) -> "Iterator[list[Connection]]":
    import signal

    workers: dict[Connection, int] = {}
    try:
        for _ in range(count):
            _fork_worker(work, workers)
        yield list(workers)
    except (EOFError, ConnectionError):
        raise NbspamError("a worker process died, perhaps for lack of memory. Try --jobs 1.") from None
    finally:
        for connection, pid in workers.items():
            connection.close()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in workers.values():
            # A program that ignores SIGCHLD has its children reaped for it.
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _unwrapped(result: Result | Exception) -> Result:
    if isinstance(result, Exception):
        raise result
    return result


def _fork_worker(work: Callable[[Task], Result], workers: "dict[Connection, int]") -> None:
    from multiprocessing.connection import Pipe

    ours, theirs = Pipe()
    if pid := os.fork():
        theirs.close()
        workers[ours] = pid
        return
    try:
        # With only the parent holding the other ends, a worker reads end-of-file if the parent is killed.
        for connection in (ours, *workers):
            connection.close()
        while True:
            task = theirs.recv()
            try:
                result: Result | Exception = work(task)
            except Exception as error:
                result = error
            theirs.send(result)
    finally:
        os._exit(0)


def _deal(tasks: Iterator[Task], idle: "list[Connection]") -> Iterator[Result]:
    from multiprocessing.connection import wait

    window = _RESULTS_AHEAD * len(idle)
    busy: dict[Connection, int] = {}
    done: dict[int, Result | Exception] = {}
    numbered = enumerate(tasks)
    upcoming = next(numbered, None)
    due = 0
    while upcoming or busy or done:
        # A worker has one task at a time: with a second on its way, both ends could block in a write.
        if upcoming and idle and len(done) < window:
            worker = idle.pop()
            busy[worker], task = upcoming
            worker.send(task)
            upcoming = next(numbered, None)
        elif due in done:
            yield _unwrapped(done.pop(due))
            due += 1
        else:
            ready = wait(list(busy))
            for worker in [worker for worker in busy if worker in ready]:
                done[busy.pop(worker)] = worker.recv()
                idle.append(worker)
