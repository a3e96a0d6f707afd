"""The faults that a user can act on, each with its sysexits code, and the plain forms in which results are told."""

from collections.abc import Iterable
from typing import Any


class NbspamError(Exception):
    """A fault whose text is one line that names the cause and the way out."""

    exit_code = 70  # EX_SOFTWARE


class UsageError(NbspamError):
    """The options or arguments ask for something that cannot be done."""

    exit_code = 64  # EX_USAGE


class DataError(NbspamError):
    """A message, table or corpus cannot be used as it is."""

    exit_code = 65  # EX_DATAERR


class LimitError(DataError):
    """Input is past one of the limits in `nbspam.limits`."""


class ModelError(DataError):
    """A model file is damaged, too new, or not a model."""


class NewerModelError(ModelError):
    """A model comes from a later version of nbspam."""


class MissingError(NbspamError):
    """A model or an input does not exist or cannot be opened."""

    exit_code = 66  # EX_NOINPUT


class UnavailableError(NbspamError):
    """Something outside nbspam is lacking, such as an optional package or a free port."""

    exit_code = 69  # EX_UNAVAILABLE


class WriteError(NbspamError):
    """A file cannot be written, or must not be replaced."""

    exit_code = 73  # EX_CANTCREAT


class TemporaryError(NbspamError):
    """A mail server cannot be reached, or fails for now."""

    exit_code = 75  # EX_TEMPFAIL


class LoginError(NbspamError):
    """A mail server refuses the password. Trying again could lock the account."""

    exit_code = 77  # EX_NOPERM


def describe(error: BaseException) -> str:
    """An exception's repr can hold a whole message or model, so a bug shows only the start of its text."""
    if isinstance(error, MemoryError):
        return "out of memory."
    return str(error) if isinstance(error, NbspamError) else f"internal error: {type(error).__name__}: {error!s:.200}"


def listed(values: Iterable[str], most: int = 10) -> str:
    """Quote the first few values, for the text of an error."""
    names = [f'"{value}"' for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def as_plain(value: Any) -> Any:
    """A result as the dictionaries and lists that JSON has. Named tuples become dictionaries, at any depth."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, list | tuple) else value
