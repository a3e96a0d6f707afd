"""A regular table through numpy's parser, which is written in C. Anything unusual is left to the careful reader."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbspam.sources.tables.numbers import LARGEST, clean
from nbspam.sources.tables.placing import TOTALS, Placement


def parse_regular(text: str, placement: Placement) -> list[NDArray[Any]] | None:
    """Every column of `text`, whose first rows have been placed: floats for a numeric feature, and else strings.

    Returns None unless each line from the first row on has every cell, with a plain number wherever one belongs.
    """
    layout, sheet, width, features, _ = placement
    numeric = [position for position, is_numeric in zip(features, layout.numeric, strict=True) if is_numeric]
    body = _unquoted(text.split("\n", sheet.rows[0].line - 1)[-1].rstrip("\n"), sheet.separator)
    lines = body.split("\n")
    has_totals = any(word in clean(lines[-1]) for word in TOTALS)
    if not numeric or has_totals or '"' in body or sheet.separator.join(sheet.header) in lines:
        return None
    kinds = np.dtype([("", float if position in numeric else object) for position in range(width)])
    try:
        rows = np.loadtxt(lines, kinds, comments=None, delimiter=sheet.separator.strip(" ") or None, ndmin=1)
    except ValueError:
        return None
    columns = [np.ascontiguousarray(rows[field]) for field in kinds.names or ()]
    # numpy passes over blank lines, which would shift the numbers of the rows, and it takes "inf" for a number.
    is_regular = len(rows) == len(lines) and all((abs(columns[position]) <= LARGEST).all() for position in numeric)
    return columns if is_regular else None


def _unquoted(body: str, separator: str) -> str:
    """Drop quotes that only wrap a plain cell, as R writes them. In a TSV they may be part of the text."""
    if separator not in ",;" or '"' not in body:
        return body
    ends = separator + r"\n"
    wrapped = re.findall(rf'"(?<![^{ends}]")[^"{ends}]*"(?![^{ends}])', body)
    return body.replace('"', "") if 2 * len(wrapped) == body.count('"') else body
