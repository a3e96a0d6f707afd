"""Results as the dictionaries and lists that JSON has."""

from typing import Any


def as_plain(value: Any) -> Any:
    """Named tuples become dictionaries, at any depth."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, list | tuple) else value
