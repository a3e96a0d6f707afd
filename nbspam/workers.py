"""Spread chunks of work over the cores, and hand the results back in order."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from nbspam.errors import NbspamError
from nbspam.system import WINDOWS

if TYPE_CHECKING:
    from concurrent.futures import Future

Task = TypeVar("Task")
Result = TypeVar("Result")

FEWEST_TASKS_FOR_WORKERS = 4
# A slow task lets each of the other workers run only this far ahead, which bounds memory.
_TASKS_AHEAD = 4
# Each of a pool's threads reserves a stack and a malloc arena, over 70 MB. Dovecot gives a program 256 MB in all.
_ADDRESS_SPACE_FOR_WORKERS = 2**30
_WATCH_SECONDS = 0.2
# Unlike multiprocessing's, this start does not run the caller's script again. Whatever the work prints is dropped.
_START = "import sys; sys.path[:], sys.stdout = sys.argv[1:], None; from nbspam.workers import serve; serve(0, 1, %d)"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(values: list[Task], size: int = 100) -> list[list[Task]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def ordered_map(work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None) -> Iterator[Result]:
    """Like `map`. `work` may be a closure, but cloudpickle must be able to send all that it refers to."""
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
    if WINDOWS:
        return False
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return limit != resource.RLIM_INFINITY and limit < _ADDRESS_SPACE_FOR_WORKERS


def _can_start_workers() -> bool:
    # A frozen program has no Python to start.
    if has_little_address_space() or hasattr(sys, "frozen"):
        return False
    import multiprocessing

    # The workers of a caller's own multiprocessing.Pool are daemons, which may have no children.
    return not multiprocessing.current_process().daemon


@contextmanager
def _pool(work: Callable[[Task], Result], size: int) -> "Iterator[Callable[[Task], Future[Result]]]":
    """Yield a function that submits a task, which a thread takes to an idle worker. No worker outlives the block."""
    import pickle
    import threading
    from concurrent.futures import ThreadPoolExecutor
    from queue import SimpleQueue

    def run(task: Task) -> Any:
        tasks, results, unsent = idle.get()
        try:
            tasks.writelines([unsent, pickle.dumps(task)])
            tasks.flush()
            result, error = pickle.load(results)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise NbspamError("a worker process died, perhaps for lack of memory. Try --jobs 1.") from None
        finally:
            idle.put((tasks, results, b""))
        if error:
            raise error
        return result

    # A fork starts at once and shares what is loaded, but a lock that another thread holds stays locked in it for good.
    # On macOS the system's own libraries start threads.
    forks = sys.platform == "linux" and threading.active_count() == 1
    pickled = b"" if forks else import_module("cloudpickle").dumps(work)
    idle: SimpleQueue[tuple[BinaryIO, BinaryIO, bytes]] = SimpleQueue()
    with ThreadPoolExecutor(size) as threads, ExitStack() as stack:
        for _ in range(size):
            idle.put((*stack.enter_context(_worker(work if forks else None)), pickled))
        yield lambda task: threads.submit(run, task)


@contextmanager
def _worker(work: Callable[[Any], Any] | None) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Yield the pipes to and from a fork or, with no `work`, a new Python that must first be sent that."""
    from multiprocessing import get_context
    from subprocess import DEVNULL, Popen

    (its_tasks, tasks), (results, its_results) = os.pipe(), os.pipe()
    process: Any
    if work:
        process = get_context("fork").Process(target=serve, args=(its_tasks, its_results, os.getpid(), work))
        process.start()
    else:
        command = [sys.executable, "-c", _START % os.getpid(), *map(str, sys.path)]
        process = Popen(command, stdin=its_tasks, stdout=its_results, stderr=DEVNULL)
    os.close(its_tasks)
    os.close(its_results)
    to_worker, from_worker = open(tasks, "wb"), open(results, "rb")  # noqa: SIM115
    try:
        yield to_worker, from_worker
    finally:
        process.kill()
        process.join() if work else process.wait()
        from_worker.close()
        with suppress(OSError):
            to_worker.close()


def serve(tasks: int, results: int, parent: int, work: Callable[[Any], Any] | None = None) -> None:
    """The life of a worker. It ends when the parent does, however that ends: on Windows, after the task in hand."""
    import pickle
    import signal
    import threading

    def watch() -> None:
        while WINDOWS or os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    with suppress(EOFError, OSError), open(tasks, "rb") as asked, open(results, "wb") as answers:
        work = work or pickle.load(asked)
        while True:
            task = pickle.load(asked)
            try:
                answers.write(pickle.dumps((work(task), None)))
            except Exception as error:
                answers.write(pickle.dumps((None, error)))
            answers.flush()
