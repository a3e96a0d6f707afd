"""Numbers as spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

# How R, pandas, Excel and Weka write an empty cell.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?%?", re.ASCII)
_LARGEST = 1e100
_DECIMAL_POINT = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:e[-+]?\d+)?%?")
_SWAP_MARKS = str.maketrans(".,", ",.")


def clean(cell: str) -> str:
    """One spelling for a word or a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return (
        re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", cell) if " " in (cell := cell.strip().casefold()) or "'" in cell else cell
    )


def is_missing(cell: str) -> bool:
    return cell in _MISSING


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def uses_decimal_comma(cells: Iterable[str]) -> bool | None:
    """Whether a table's numbers have decimal commas, or None if they read either way, as 1,234 does."""
    with_comma = False
    for cell in cells:
        if ("," in cell or "." in cell) and is_number(cell):
            as_point, as_comma = (bool(_DECIMAL_POINT.fullmatch(c)) for c in (cell, cell.translate(_SWAP_MARKS)))
            if as_point != as_comma:
                return as_comma
            with_comma |= "," in cell
    return None if with_comma else False


def parse_number(cell: str, decimal_comma: bool) -> float:
    """NaN for an empty cell. Raises ValueError for a word."""
    if is_missing(cell):
        return math.nan
    if decimal_comma:
        cell = cell.translate(_SWAP_MARKS)
    if not _DECIMAL_POINT.fullmatch(cell):
        raise ValueError(cell)
    number = float(cell.replace(",", "").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    if abs(number) > _LARGEST:
        raise ValueError(cell)
    return number
