"""Spread chunks of work over the cores, and hand the results back in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from nbspam.errors import NbspamError

if TYPE_CHECKING:
    from concurrent.futures import Future

Task = TypeVar("Task")
Result = TypeVar("Result")

FEWEST_TASKS_FOR_WORKERS = 4
# A slow task lets each of the other workers run only this far ahead, which bounds memory.
_TASKS_AHEAD = 4
# Each of a pool's threads reserves a stack and a malloc arena, over 70 MB. Dovecot gives a program 256 MB in all.
_ADDRESS_SPACE_FOR_WORKERS = 2**30

# In a worker, the function that it runs. It is inherited through the fork, since a closure cannot be pickled.
_work: Callable[[Any], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(values: list[Task], size: int = 100) -> list[list[Task]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def ordered_map(work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None) -> Iterator[Result]:
    """Like `map`. Workers are forked, so `work` need not be picklable and what it has loaded is shared."""
    jobs = jobs or cores()
    tasks = iter(tasks)
    first = list(islice(tasks, max(jobs, FEWEST_TASKS_FOR_WORKERS))) if jobs > 1 else []
    if len(first) < FEWEST_TASKS_FOR_WORKERS or not _can_start_workers():
        yield from map(work, chain(first, tasks))
        return
    with _pool(work, min(jobs, len(first))) as submit:
        queue: deque[Future[Result]] = deque()
        for task in chain(first, tasks):
            queue.append(submit(task))
            while queue and (queue[0].done() or len(queue) >= _TASKS_AHEAD * jobs):
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()


@contextmanager
def in_background(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `work` on another core, and yield a function that waits for its result."""
    if not _can_start_workers():
        yield work
        return
    with _pool(lambda _: work(), 1) as submit:
        yield submit(None).result


def has_little_address_space() -> bool:
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return limit != resource.RLIM_INFINITY and limit < _ADDRESS_SPACE_FOR_WORKERS


def _can_start_workers() -> bool:
    if has_little_address_space():
        return False
    import multiprocessing

    try:
        # A pool needs semaphores, which a chroot without /dev/shm lacks.
        multiprocessing.get_context("fork").Lock()
    except (ImportError, OSError):
        return False
    # The workers of a caller's own multiprocessing.Pool are daemons, which may have no children.
    return not multiprocessing.current_process().daemon


@contextmanager
def _pool(work: Callable[[Task], Result], size: int) -> "Iterator[Callable[[Task], Future[Result]]]":
    """Yield a function that submits a task. No worker outlives the block, or this process however it ends."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    watched, held = os.pipe()
    pool = ProcessPoolExecutor(size, get_context("fork"), _start_worker, (work, os.getpid(), watched, held))
    try:
        yield lambda task: pool.submit(_run, task)
    except BrokenExecutor:
        raise NbspamError("a worker process died, perhaps for lack of memory. Try --jobs 1.") from None
    finally:
        os.close(held)
        os.close(watched)
        pool.shutdown()


def _start_worker(work: Callable[[Any], Any], parent: int, watched: int, held: int) -> None:
    """Make this process a worker that ends when the parent's end of the pipe closes."""
    import signal
    import threading

    # A worker that ended halfway through sending a result would leave the parent waiting for the rest.
    may_end = threading.Semaphore(0)

    def interruptible(task: object) -> object:
        may_end.release()
        try:
            return work(task)
        finally:
            may_end.acquire()

    def watch() -> None:
        os.read(watched, 1)
        while os.getppid() == parent and not may_end.acquire(timeout=0.05):
            pass
        os._exit(0)

    global _work
    _work = interruptible
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.close(held)
    threading.Thread(target=watch, daemon=True).start()


def _run(task: object) -> Any:
    return _work(task)
