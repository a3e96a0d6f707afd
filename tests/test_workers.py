import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import nbspam
from nbspam import workers
from nbspam.cli.judging import classify_items
from nbspam.corrections.learning import correct, read_lessons
from nbspam.errors import DataError, NbspamError
from nbspam.sources.files import read_paths
from nbspam.workers import in_background, ordered_map

PRELUDE = "import os, sys, time\nfrom nbspam.workers import in_background, ordered_map\n"


def output_of(script):
    return subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, check=True).stdout.split()


@pytest.fixture
def beside_a_thread():
    done = threading.Event()
    (thread := threading.Thread(target=done.wait)).start()
    yield
    done.set()
    thread.join()


@pytest.fixture(params=["alone", "beside_a_thread"])
def either_pool(request):
    if request.param != "alone":
        request.getfixturevalue(request.param)


def test_a_closure_runs_in_other_processes_and_the_order_is_kept(either_pool):
    offset = 100
    results = list(ordered_map(lambda n: (time.sleep(0.05 * (n == 0)), n + offset, os.getpid()), range(30), 3))
    assert [value for _, value, _ in results] == list(range(100, 130))
    assert os.getpid() not in {pid for *_, pid in results}
    assert not multiprocessing.active_children()


def test_a_slow_task_holds_back_the_reading_of_the_rest(either_pool):
    tasks = itertools.count()
    results = ordered_map(lambda n: time.sleep(0.2 * (n == 0)), tasks, 2)
    next(results)
    results.close()
    assert next(tasks) < 20


def test_an_error_reaches_the_caller_and_ends_the_tasks_that_still_run(either_pool):
    def work(number):
        if number == 0:
            raise DataError("bad chunk")
        time.sleep(600)

    with pytest.raises(DataError, match="bad chunk"):
        list(ordered_map(work, range(9), 2))
    assert not multiprocessing.active_children()


def test_a_worker_that_dies_is_reported(either_pool):
    with pytest.raises(NbspamError, match="--jobs 1"):
        list(ordered_map(lambda _: os._exit(1), range(9), 2))


def test_work_in_the_background_is_waited_for_or_dropped(either_pool):
    with in_background(os.getpid) as result:
        assert result() != os.getpid()
    with in_background(lambda: time.sleep(600)):
        pass
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_worker_outlives_its_parent_whether_busy_or_idle(ending):
    script = "for _ in ordered_map(lambda n: time.sleep(60 * (n == 1)), range(4), 3): print(flush=True)"
    # A shell makes its background jobs ignore SIGINT, and the tests may be one.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", PRELUDE + interruptible + script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.send_signal(ending := getattr(signal, ending))
        # The workers share the pipe, so this returns only when the last of them has gone.
        process.communicate(timeout=30)
    assert process.returncode == -ending


def test_beside_a_thread_nothing_is_forked_and_the_callers_script_runs_once(tmp_path):
    script = """
import threading
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
os.fork = None
def pid(_):
    print("noise")
    return os.getpid()
print(len({os.getpid(), *ordered_map(pid, range(8), 2)}))
"""
    (path := tmp_path / "unguarded.py").write_text(PRELUDE + script, encoding="utf-8")
    assert subprocess.run([sys.executable, path], capture_output=True, check=True).stdout.split() == [b"3"]


def test_all_bulk_work_can_be_sent_to_new_processes(beside_a_thread, samples, tmp_path, monkeypatch):
    def results(jobs):
        model, lock = tmp_path / f"{jobs}.npz", threading.Lock()
        nbspam.train(samples, model=model, user_dict=words, jobs=jobs, progress=lambda _: lock)
        trained = model.read_bytes()
        nbspam.learn("spam", "云计算大优惠", model=model)
        nbspam.train(samples, model=model, jobs=jobs)
        judged = [*classify_items(nbspam.load(model), mails * 3, jobs=jobs)]
        changes = correct(read_lessons("spam", mails[:1], jobs)[0], str(model), jobs=jobs)
        return trained, judged, changes, nbspam.evaluate(samples, model=model, folds=2, jobs=jobs)

    monkeypatch.setattr(workers, "FEWEST_TASKS_FOR_WORKERS", 1)
    monkeypatch.setattr("nbspam.evaluation.run._FEWEST_MESSAGES_FOR_WORKERS", 1)
    (words := tmp_path / "words.txt").write_text("云计算", encoding="utf-8")
    mails = list(read_paths([str(samples / "ham")]))
    assert results(1) == results(2)


def test_a_small_job_imports_no_pool():
    loaded = output_of("list(ordered_map(abs, range(3), 8)); print(*sys.modules)")
    assert not {b"concurrent", b"multiprocessing"} & set(loaded)


@pytest.mark.parametrize(
    "restriction",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))",
        "import multiprocessing; multiprocessing.current_process().daemon = True",
        "sys.frozen = True",
    ],
    ids=["little address space", "in a daemon", "frozen"],
)
def test_where_no_pool_can_run_the_work_is_done_in_place(restriction):
    script = (
        "pid = os.getpid\nwith in_background(pid) as f: print(pid(), f(), *ordered_map(lambda _: pid(), 'abcde', 64))"
    )
    pids = output_of(f"{restriction}\n{script}")
    assert pids == pids[:1] * 7
