"""The command line. No failure may pass for a verdict, and no failure of `filter` may lose a message."""

import errno
import gc
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from nbspam import COMMANDS, system
from nbspam.cli.output import complain
from nbspam.errors import NbspamError

_IO_ERROR, _INTERRUPTED = 74, 130
_FILES = {"-m": "model", "--model": "model", "--base": "base"}
_FLAGS = {"classify": {"-q": "quiet", "--quiet": "quiet", "--json": "as_json"}, "filter": {}}


def main() -> NoReturn:
    # Collecting cycles among freshly imported modules, and tearing them down at exit, would slow every mail.
    gc.set_threshold(100_000)
    # nbspam runs its own process on each core. OpenBLAS's threads would only cost time and address space.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(system.expanded(sys.argv[1:]) if system.WINDOWS else sys.argv[1:])
    if "matplotlib" in sys.modules:
        sys.exit(code)
    os._exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        try:
            if command := shortcut(arguments):
                return command()
            from nbspam.cli.options import invoke

            return invoke(arguments)
        except Exception as error:
            return _pass_on(arguments, error)
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Windows gives a closed pipe as an invalid argument.
        if error.filename or error.errno != (errno.EINVAL if system.WINDOWS else errno.EPIPE):
            complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}.")
        return _IO_ERROR
    except Exception as error:
        complain(error)
        return (error if isinstance(error, NbspamError) else NbspamError).exit_code


def _pass_on(arguments: Sequence[str], error: Exception) -> int:
    """Deliver the message of a `filter` that could not even start. Any other error is raised again."""
    from nbspam.delivery.stamp import DeliveryError, pass_through

    command = next((argument for argument in arguments if argument in COMMANDS), None)
    if command != "filter" or isinstance(error, DeliveryError) or os.isatty(0):
        raise error

    def fail(_: bytes) -> NoReturn:
        raise error

    pass_through(fail, complain, spamassassin=any(argument.endswith("spamassassin") for argument in arguments))
    return os.EX_OK


def shortcut(arguments: Sequence[str]) -> Callable[[], int] | None:
    """The plainest forms of `classify` and `filter`, ready to run without click, which takes a third of their time.

    Any other command line, and so every mistake and every request for help, is left to click.
    """
    words = iter(arguments)
    if (name := next(words, "")) not in _FLAGS:
        return None
    given: dict[str, Any] = {"base": os.environ.get("NBSPAM_BASE") or None}
    for word in words:
        if word in _FLAGS[name]:
            given[_FLAGS[name][word]] = True
        elif word in _FILES and (path := next(words, "")):
            given[_FILES[word]] = path
        elif word == "--min-confidence" and re.fullmatch(r"0\.[0-9]+", share := next(words, "")):
            given["min_confidence"] = float(share)
        elif (name, word) == ("filter", "--header") and (style := next(words, "")) == "spamassassin":
            given["header"] = style
        else:
            return None
    from nbspam.cli.judging import classify, filter_message

    return partial(filter_message, **given) if name == "filter" else partial(classify, **given)
