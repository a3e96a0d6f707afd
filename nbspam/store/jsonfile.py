"""The JSON container: readable, with one token or message a line, and a checksum."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from xxhash import xxh3_64_hexdigest

from nbspam.store.archive import damaged
from nbspam.store.header import check_versions

_encode = json.JSONEncoder(ensure_ascii=False).encode
_ONE_A_LINE = ("tokens", "messages", "taught_tokens", "taught_messages", "sample", "corrections", "columns")


def read_document(data: bytes, name: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(data)
    check_versions(document, name)
    if document.pop("checksum") != checksum(document):
        raise damaged(name, "its checksum does not match")
    return document


def write_document(file: BinaryIO, document: dict[str, Any]) -> None:
    fields = (f"{_encode(key)}: {_laid_out(key, value)}" for key, value in document.items())
    file.write(("{\n" + ",\n".join(fields) + f',\n"checksum": "{checksum(document)}"\n}}\n').encode())


def _laid_out(key: str, value: Any) -> str:
    if key not in _ONE_A_LINE or not value:
        return _encode(value)
    brackets = "{}" if isinstance(value, dict) else "[]"
    return f"{brackets[0]}\n  " + ",\n  ".join(_lines(value)) + f"\n{brackets[1]}"


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        # A list of whole numbers prints as JSON does, and much faster.
        return map("{}: {}".format, map(json.encoder.encode_basestring, value), value.values())
    return map(_encode, value)


def checksum(document: dict[str, Any]) -> str:
    """Of the values, not of the bytes, so that other line ends or indentation, or 1 for 1.0, do no harm."""
    text = re.sub(r"\.0(?=[,\]}])", "", json.dumps(document))
    return xxh3_64_hexdigest(text.replace("-0,", "0,").replace("-0]", "0]").encode())
