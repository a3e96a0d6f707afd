"""Numbers as spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import chain

# How R, pandas, Excel and Weka write an empty cell.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?%?", re.ASCII)
LARGEST = 1e100
_DECIMAL_POINT = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:e[-+]?\d+)?%?")
_THOUSANDS_GAP = re.compile(r"(?<=\d)[ '](?=\d{3}\b)")
_SWAP_MARKS = str.maketrans(".,", ",.")


class NotANumber(ValueError):
    def __init__(self, position: int, reason: str) -> None:
        super().__init__(reason)
        self.position = position


def clean(cell: str) -> str:
    """One spelling for a word or a number."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().casefold()
    return _THOUSANDS_GAP.sub("", cell) if " " in cell or "'" in cell else cell


def is_missing(cell: str) -> bool:
    return cell in _MISSING


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def uses_decimal_comma(columns: Sequence[Sequence[str]]) -> bool | None:
    """Whether a table's numbers have decimal commas, or None if they read either way, as 1,234 does."""
    if not any("," in "".join(column) for column in columns):
        return False
    for cell in filter(is_number, map(clean, chain(*columns))):
        as_point, as_comma = (bool(_DECIMAL_POINT.fullmatch(own)) for own in (cell, cell.translate(_SWAP_MARKS)))
        if as_point != as_comma:
            return as_comma
    return None


def parse_numbers(cells: Sequence[str], decimal_comma: bool | None) -> list[float]:
    """NaN for an empty cell."""
    numbers = []
    for position, cell in enumerate(cells):
        try:
            # Most cells are plain numbers, for which `float` alone is enough.
            number = float(cell.replace(".", "?").replace(",", ".") if decimal_comma else cell)
        except ValueError:
            number = math.nan
        if not abs(number) <= LARGEST:
            number = _parse_unusual(clean(cell), decimal_comma, position)
        numbers.append(number)
    return numbers


def _parse_unusual(cell: str, decimal_comma: bool | None, position: int) -> float:
    if decimal_comma is None and "," in cell and is_number(cell):
        raise NotANumber(position, f'the comma in "{cell}" may mark decimals or thousands. Save it without one.')
    try:
        return _parse_number(cell, bool(decimal_comma))
    except ValueError:
        reason = f'"{cell[:40]}" is not a number like the rest. Correct it, or empty the cell.'
        raise NotANumber(position, reason) from None


def _parse_number(cell: str, decimal_comma: bool) -> float:
    if is_missing(cell):
        return math.nan
    if decimal_comma:
        cell = cell.translate(_SWAP_MARKS)
    if not _DECIMAL_POINT.fullmatch(cell):
        raise ValueError(cell)
    number = float(cell.replace(",", "").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    if abs(number) > LARGEST:
        raise ValueError(cell)
    return number
