import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from nbspam.errors import DataError, NbspamError
from nbspam.workers import in_background, ordered_map

PRELUDE = "import os, sys, time\nfrom nbspam.workers import in_background, ordered_map\n"


def output_of(script):
    return subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, check=True).stdout.split()


def test_a_closure_runs_in_other_processes_and_the_order_is_kept():
    offset = 100
    results = list(ordered_map(lambda n: (time.sleep(0.05 * (n == 0)), n + offset, os.getpid()), range(30), 3))
    assert [value for _, value, _ in results] == list(range(100, 130))
    assert os.getpid() not in {pid for *_, pid in results}
    assert not multiprocessing.active_children()


def test_a_slow_task_holds_back_the_reading_of_the_rest():
    tasks = itertools.count()
    results = ordered_map(lambda n: time.sleep(0.2 * (n == 0)), tasks, 2)
    next(results)
    results.close()
    assert next(tasks) < 20


def test_an_error_reaches_the_caller_and_ends_the_tasks_that_still_run():
    def work(number):
        if number == 0:
            raise DataError("bad chunk")
        signal.pause()

    with pytest.raises(DataError, match="bad chunk"):
        list(ordered_map(work, range(9), 2))
    assert not multiprocessing.active_children()


def test_a_worker_that_dies_is_reported():
    with pytest.raises(NbspamError, match="--jobs 1"):
        list(ordered_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(9), 2))


def test_work_in_the_background_is_waited_for_or_dropped():
    with in_background(os.getpid) as result:
        assert result() != os.getpid()
    with in_background(signal.pause):
        pass
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_its_parent_whether_busy_or_idle(ending):
    script = "for _ in ordered_map(lambda n: time.sleep(60 * (n == 1)), range(4), 3): print(flush=True)"
    # A shell makes its background jobs ignore SIGINT, and the tests may be one.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", PRELUDE + interruptible + script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.send_signal(ending)
        # The workers share the pipe, so this returns only when the last of them has gone.
        process.communicate(timeout=30)
    assert process.returncode == -ending


def test_a_small_job_imports_no_pool():
    loaded = output_of("list(ordered_map(abs, range(3), 8)); print(*sys.modules)")
    assert not {b"concurrent", b"multiprocessing"} & set(loaded)


@pytest.mark.parametrize(
    "restriction",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))",
        "import multiprocessing; multiprocessing.current_process().daemon = True",
        "sys.modules['multiprocessing.synchronize'] = None",
    ],
    ids=["little address space", "in a daemon", "no semaphores"],
)
def test_where_no_pool_can_run_the_work_is_done_in_place(restriction):
    script = (
        "pid = os.getpid\nwith in_background(pid) as f: print(pid(), f(), *ordered_map(lambda _: pid(), 'abcde', 64))"
    )
    pids = output_of(f"{restriction}\n{script}")
    assert pids == pids[:1] * 7
