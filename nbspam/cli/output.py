"""What commands print: lines for scripts, and tables for people. Text from mail can break none of them."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from nbspam.errors import as_plain, describe
from nbspam.items import DRAFTS_FOLDER, JUNK_FOLDER, Skipped
from nbspam.system import WINDOWS

if TYPE_CHECKING:
    from nbspam.bayes.verdict import Verdict

# In a pipe nothing is wrapped, so that a path or a token can be searched for.
_PIPE_WIDTH = 10_000
_COLUMNS = 79
# From English to the user's language. It stays empty for English.
_catalogue: dict[str, str] = {}


def use_users_language() -> None:
    """Chinese of any region gets the one catalogue, which click's own words then come from too."""
    import ctypes
    import gettext
    import locale

    asked = (os.environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    if not (language := next(filter(None, asked), "")) and sys.platform == "win32":
        language = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    if language.startswith("zh"):
        os.environ["LANGUAGE"] = "zh"
        folder = gettext.bindtextdomain(gettext.textdomain("nbspam"), f"{os.path.dirname(__file__)}/../locale")
        entries = vars(gettext.translation("nbspam", folder))["_catalog"]
        _catalogue.update({key: text for key, text in entries.items() if key and isinstance(key, str)})


def tr(text: str) -> str:
    """Translate a finished text. So errors and reasons stay English in the state, in JSON and in Python.

    An entry has {} for each value. Its translation has {0} for the first as it is, or {tr[0]} for that translated.
    """
    entries = [("(.*?)".join(map(re.escape, key.split("{}"))), chinese) for key, chinese in _catalogue.items()]

    # Without the cache, a server's answer that fits several entries again and again takes exponential time.
    @cache
    def translated(english: str) -> str:
        readings = []
        for pattern, chinese in entries:
            if found := re.fullmatch(pattern, english, re.DOTALL):
                readings.append(chinese.format(*found.groups(), tr=list(map(translated, found.groups()))))
        # Where one text holds another, both entries may fit. The outer one leaves less in English.
        return min(readings, key=lambda reading: len(re.findall("[A-Za-z.]", reading)), default=english)

    return translated(text)


def printable(text: str) -> str:
    """Control characters, tabs and newlines among them, as backslash escapes."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def verdict_line(verdict: "Verdict", source: str | None = None) -> str:
    line = f"{printable(verdict.label)}\t{verdict.log_odds:.4f}\t{verdict.probability:.6f}"
    return line if source is None else f"{line}\t{printable(source)}"


def verdict_json(verdict: "Verdict", source: str) -> str:
    fields = {"source": source} | verdict._asdict()
    del fields["is_spam"]
    return _dumps(fields)


def iso_time(seconds: float) -> str:
    from datetime import datetime

    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def json_line(value: object) -> str:
    return _dumps(as_plain(value))


def _dumps(value: object) -> str:
    import json

    line = json.dumps(value, ensure_ascii=False)
    safe = line.isprintable() and (line.isascii() or sys.stdout.encoding.lower() == "utf-8")
    return line if safe else json.dumps(value)


def after_saving(text: str) -> None:
    """Print what was done. The exit code says whether it was saved, so a closed output must not change it."""
    if sys.stdout:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError:
            sys.stdout = None


def complain(error: BaseException | str) -> None:
    """One line on standard error, if that can be written."""
    cause = error if isinstance(error, str) else tr(describe(error))
    if sys.stderr:
        with suppress(OSError):
            sys.stderr.write(f"nbspam: {printable(cause)}\n")


def skipped_lines(skipped: Iterable[Skipped]) -> Iterator[str]:
    """One line for each reason. It names every folder, but only the first single message."""
    by_reason: dict[str, list[Skipped]] = {}
    for skip in skipped:
        by_reason.setdefault(skip.reason, []).append(skip)
    for reason, skips in by_reason.items():
        start = f"Skipped {sum(skip.messages for skip in skips):,} ({reason})"
        if reason in (JUNK_FOLDER, DRAFTS_FOLDER):
            yield f"{start}: " + ", ".join(f"{skip.messages:,} in {skip.source}" for skip in skips)
        else:
            yield f"{start}{', the first' if len(skips) > 1 else ''}: {skips[0].error or skips[0].source}"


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
    if title:
        console.print(Text(printable(title), "bold"))
    console.print(grid)
    print("\n" + drawn.getvalue(), end="")


def draw(line: str) -> None:
    """On a terminal, a line of progress that the next one replaces. An empty one clears it."""
    if sys.stderr and sys.stderr.isatty():
        # The older console of Windows would show an escape sequence as it is.
        print(f"\r{' ' * _COLUMNS}\r{line}\r" if WINDOWS else f"\r{line}\x1b[K\r", end="", file=sys.stderr)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int], None]]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        draw(f"{doing} {(done := done + count):,} messages")

    try:
        yield advance
    finally:
        draw("")
