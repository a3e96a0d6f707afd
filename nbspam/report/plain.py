"""Lines for scripts and logs. Text from mail or from a file's name can break none of them."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nbspam.errors import describe

if TYPE_CHECKING:
    from nbspam.model.verdict import Verdict


def printable(text: str) -> str:
    """Control characters, tabs and newlines among them, as backslash escapes."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def verdict_line(verdict: "Verdict", source: str | None = None) -> str:
    line = f"{printable(verdict.label)}\t{verdict.log_odds:.4f}\t{verdict.probability:.6f}"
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
    return _dumps(_plain(value))


def _dumps(value: object) -> str:
    import json

    line = json.dumps(value, ensure_ascii=False)
    safe = line.isprintable() and (line.isascii() or sys.stdout.encoding.lower() == "utf-8")
    return line if safe else json.dumps(value)


def _plain(value: Any) -> object:
    """Named tuples as objects."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def complain(error: BaseException | str) -> None:
    """One line on standard error, if that can be written."""
    cause = error if isinstance(error, str) else describe(error)
    with suppress(OSError):
        os.write(2, f"nbspam: {printable(cause)}\n".encode())
