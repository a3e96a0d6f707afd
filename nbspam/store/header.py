"""What every model file says about itself, in either format."""

from collections.abc import Mapping, Sequence
from typing import Any

from nbspam.errors import NewerModelError
from nbspam.model.settings import Settings
from nbspam.text import tokens

FORMAT = "nbspam"
FORMAT_VERSION = 2


def make_header(settings: Settings, classes: Sequence[str], tokenizer_version: int = tokens.VERSION) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokenizer_version": tokenizer_version,
        "settings": settings._asdict(),
        "classes": list(classes),
    }


def read_header(header: Mapping[str, Any], name: str) -> tuple[Settings, list[str]]:
    check_versions(header, name)
    return Settings(**header["settings"]).checked(), list(map(str.strip, header["classes"]))


def check_versions(header: Mapping[str, Any], name: str) -> None:
    for part, ours in (("format", FORMAT_VERSION), ("tokenizer", tokens.VERSION)):
        if (theirs := header[f"{part}_version"]) > ours:
            raise NewerModelError(
                f"the model {name} comes from a newer nbspam ({part} version {theirs}; this one reads {ours}). "
                "Upgrade nbspam."
            )
