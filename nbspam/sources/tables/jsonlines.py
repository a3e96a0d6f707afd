"""JSON Lines, or a JSON array, as the rows of a table whose header is the objects' keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nbspam.errors import DataError
from nbspam.sources.tables.records import Row

# Python's own single quotes count too, so that they get an error and are not cut up at their commas. A label after
# the closing brace makes it a row of a table instead.
_OBJECT = r"""(?:\[\s*)?\{\s*["'](?!.*\}[\t,;]\w+\s*$)"""
_ARRAY = r'\[[\s\[]*(?:"|[-\d.]+,).*(?:\],?|,)\s*$'
_RECORD = re.compile(rf"\s*(?:{_OBJECT}|{_ARRAY})", re.MULTILINE)
_GAP = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Numbers keep their spelling, as they do in a CSV.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_SAMPLE_LINES = 10
_SAMPLE_CHARACTERS = 2**16
_MOST_KEYS = 1_000


def is_json(text: str) -> bool:
    """Judge by the start, or where that is damaged, by most of the first lines."""
    sample = text[:_SAMPLE_CHARACTERS]
    lines = [line for line in sample.split("\n") if line.strip()][:_SAMPLE_LINES]
    return bool(_RECORD.match(sample)) or 2 * sum(bool(_RECORD.match(line)) for line in lines) > len(lines)


def split_json(text: str, name: str) -> tuple[list[str], list[Row]]:
    """Return the keys and the rows. Records that are arrays have no keys."""
    records = list(_values(text, name))
    if len(records) == 1 and isinstance(array := records[0][1], list):
        records = [(n, value if isinstance(value, dict | list) else [value]) for n, value in enumerate(array, 1)]
    kind = dict if isinstance(records[0][1], dict) else list
    for number, record in records:
        if not isinstance(record, kind):
            raise DataError(f"{name}, row {number} is not a JSON object like the rest. Correct or remove it.")
    if kind is list:
        return [], [Row(number, list(map(_cell, record)) or [""]) for number, record in records]
    keys = list({key: None for _, record in records for key in record})
    if not 0 < len(keys) <= _MOST_KEYS:
        raise DataError(f"{name} has {len(keys):,} different keys, where a table has from 1 to {_MOST_KEYS:,}.")
    rows = [Row(number, [_cell(record.get(key)) for key in keys]) for number, record in records]
    if not any(any(row.cells) for row in rows):
        raise DataError(f"{name} has no text or number under its keys. Write one flat object for each row.")
    return list(map(_cell, keys)), rows


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with the number of its first line. One may take several lines, as jq writes them."""
    line, start, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"column {error.colno}" if error.lineno == line else f"line {error.lineno}"
            fault = f"{error.msg.removesuffix(' at')} at {place}"
            raise DataError(f"{name}, line {line} is not valid JSON: {fault}. Correct or remove it.") from None
        except RecursionError:
            raise DataError(f"{name}, line {line} is nested too deeply. Correct or remove it.") from None
        yield line, value


def _cell(value: object) -> str:
    """True and false become 1 and 0, of which 1 is taken as spam. Null, arrays and objects are blank."""
    if isinstance(value, bool):
        return str(int(value))
    # A text that was cut short by its length in UTF-16 can end in half an emoji, which no encoding can write.
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else ""
