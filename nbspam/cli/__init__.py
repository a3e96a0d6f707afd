"""The command line. No failure may pass for a verdict, and no failure of `filter` may lose a message."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from nbspam.cli.shortcut import shortcut
from nbspam.errors import NbspamError
from nbspam.report.plain import complain

COMMANDS = (
    "sort",
    "train",
    "classify",
    "eval",
    "inspect",
    "export",
    "filter",
    "learn",
    "forget",
    "history",
    "undo",
    "serve",
)
_INTERRUPTED = 130


def main() -> NoReturn:
    # Collecting cycles among freshly imported modules, and tearing them down at exit, would slow every mail.
    gc.set_threshold(100_000)
    # nbspam runs its own process on each core. OpenBLAS's threads would only cost time and address space.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    if "matplotlib" in sys.modules:
        sys.exit(code)
    os._exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        try:
            if command := shortcut(arguments):
                return command()
            from nbspam.cli.group import invoke

            return invoke(arguments)
        except Exception as error:
            return _pass_on(arguments, error)
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return os.EX_IOERR
    except OSError as error:
        complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}.")
        return os.EX_IOERR
    except Exception as error:
        complain(error)
        return error.exit_code if isinstance(error, NbspamError) else os.EX_SOFTWARE


def _pass_on(arguments: Sequence[str], error: Exception) -> int:
    """Deliver the message of a `filter` that could not even start. Any other error is raised again."""
    from nbspam.delivery.pipe import DeliveryError, pass_through

    command = next((argument for argument in arguments if argument in COMMANDS), None)
    if command != "filter" or isinstance(error, DeliveryError) or os.isatty(0):
        raise error

    def fail(_: bytes) -> NoReturn:
        raise error

    pass_through(fail, complain, spamassassin=any(argument.endswith("spamassassin") for argument in arguments))
    return os.EX_OK
