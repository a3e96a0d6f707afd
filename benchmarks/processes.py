"""Time whole processes, and find their peak memory. Needs Linux."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.output import heading, row
from nbspam.workers import in_background

NBSPAM = Path(sys.executable).with_name("nbspam")
_POLL_SECONDS = 0.02


class Command(NamedTuple):
    arguments: Sequence[object]
    stdin: Path | str = os.devnull
    verdicts: tuple[int, ...] = (0,)
    """The exit codes that are no failure."""

    def seconds(self) -> float:
        arguments = list(map(str, self.arguments))
        program = shutil.which(arguments[0])
        files = ((self.stdin, os.O_RDONLY), (os.devnull, os.O_WRONLY), (os.devnull, os.O_WRONLY))
        opens = [(os.POSIX_SPAWN_OPEN, number, path, flags, 0) for number, (path, flags) in enumerate(files)]
        start = time.perf_counter()
        # subprocess would add a good part of a millisecond, which is what the fastest peers take in all.
        _, status = os.waitpid(os.posix_spawn(program, arguments, os.environ, file_actions=opens), 0)
        elapsed = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in self.verdicts:
            raise RuntimeError(f"{' '.join(arguments)} failed")
        return elapsed

    def megabytes(self) -> float:
        """The largest process's resident peak, or the sampled total over all processes if that is more."""
        with tempfile.NamedTemporaryFile("r") as report, open(self.stdin) as stdin:
            arguments = ["time", "-q", "-f", "%M", "-o", report.name, *map(str, self.arguments)]
            process = subprocess.Popen(arguments, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            peak = 0.0
            while process.poll() is None:
                peak = max(peak, tree_megabytes(process.pid))
                time.sleep(_POLL_SECONDS)
            return max(peak, int(report.read()) / 1_024)


def tree_megabytes(pid: int) -> float:
    """Of a process and its descendants, with shared pages counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1_024
        return own + sum(
            tree_megabytes(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        )
    return 0


def in_parallel(work: Callable[[int], object], count: int) -> list:
    """`work` on each number below `count`, for parts that time nothing."""
    with ExitStack() as stack:
        waits = [stack.enter_context(in_background(partial(work, number))) for number in range(count)]
        return [wait() for wait in waits]


def nbspam(*arguments: object, stdin: Path | str = os.devnull) -> Command:
    return Command([NBSPAM, *arguments], stdin)


def race_heading(title: str) -> None:
    heading(title, "Task", "nbspam", "Against", "Its time", "Ratio of times", "MB, nbspam", "MB, other")


def race(
    task: str, ours: list[Command], other: str, theirs: list[Command], runs: int = 3, reset: Callable[[], object] = str
) -> None:
    """Print the median times. The two sides take turns, so that they share whatever else the machine is doing."""

    def measured(commands: list[Command], measure: Callable[[Command], float]) -> list[float]:
        reset()
        return list(map(measure, commands))

    # Measuring memory first also warms the caches.
    memory = [max(measured(side, Command.megabytes)) for side in (ours, theirs)]
    times = [[sum(measured(side, Command.seconds)) for side in (ours, theirs)] for _ in range(runs)]
    result(task, other, *map(median, zip(*times, strict=True)), *memory)


def result(task: str, other: str, our_time: float, their_time: float, *megabytes: float) -> None:
    row(task, shown(our_time), other, shown(their_time), f"{our_time / their_time:.2f}", *map(round, megabytes))


def shown(seconds: float) -> str:
    return f"{seconds * 1_000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def have(*programs: str) -> bool:
    if missing := [program for program in programs if not shutil.which(program)]:
        row(f"Not measured: {', '.join(missing)} missing. `make peers` installs the peers.")
    return not missing
