"""rich, set up so that text from mail is only ever text."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from nbspam.report.plain import printable

# In a pipe nothing is wrapped, so that a path or a token can be searched for.
_PIPE_WIDTH = 10_000


def say(text: str = "") -> None:
    print(printable(text))


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """Print a table whose first `left` columns are text and whose others are numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        grid.add_column(Text(printable(name)), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    # Left to write by itself, rich exits with 1 on a closed pipe, and 1 is a verdict.
    drawn, terminal = io.StringIO(), sys.stdout.isatty()
    console = Console(file=drawn, force_terminal=terminal, width=None if terminal else _PIPE_WIDTH)
    console.print(Text(printable(title), "bold"))
    console.print(grid)
    print("\n" + drawn.getvalue(), end="")


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int], None] | None]:
    """Count messages on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), doing + " {task.completed:,} messages", TimeElapsedColumn())
    # A refreshing thread would not be safe to fork workers from.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as display:
        task = display.add_task(doing, total=None)
        yield lambda count: display.update(task, advance=count, refresh=True)
