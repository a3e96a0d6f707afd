"""Lines for scripts and logs. Text from mail or from a file's name can break none of them."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from nbspam.errors import describe

if TYPE_CHECKING:
    from nbspam.model.verdict import Verdict

VERDICT_FORMAT = "%s\t%.4f\t%.6f"


def printable(text: str) -> str:
    """Control characters, tabs and newlines among them, as backslash escapes."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def verdict_line(verdict: "Verdict", source: str | None = None) -> str:
    line = VERDICT_FORMAT % (printable(verdict.label), verdict.log_odds, verdict.probability)
    return line if source is None else f"{line}\t{printable(source)}"


def verdict_json(verdict: "Verdict", source: str) -> str:
    label, log_odds, probability, log_posteriors, _ = verdict
    return _dumps(
        {
            "source": source,
            "label": label,
            "log_odds": log_odds,
            "probability": probability,
            "log_posteriors": log_posteriors,
        }
    )


def json_line(value: object) -> str:
    from nbspam.plain_values import as_plain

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
    cause = error if isinstance(error, str) else describe(error)
    with suppress(OSError):
        os.write(2, f"nbspam: {printable(cause)}\n".encode())
