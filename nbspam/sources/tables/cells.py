"""The cells of a CSV or TSV as people save it."""

import re
from collections import Counter
from itertools import dropwhile, islice

from nbspam import charsets
from nbspam.errors import DataError, LimitError
from nbspam.sources.blocks import join_within, read_blocks
from nbspam.sources.item import cannot_read
from nbspam.sources.tables.records import Row, split_rows

TABLE_BYTES = 2**30
TITLE_ROWS = 10
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**20

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CODE_FENCE = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
_CSV_QUOTED = re.compile(r'(?<=[,;])"[^"]*(?:""[^"]*)*"(?=[,;\n])|^"[^"\n]*"(?=[,;])(?!.*\t)', re.MULTILINE)
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?")


def load_table(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            data = join_within(read_blocks(stream, path), TABLE_BYTES)
    except OSError as error:
        raise cannot_read(path, error) from error
    if data is None:
        raise LimitError(f"{path} is larger than 1 GB, the limit for a table. Split it into several files.")
    if data.startswith(_WORKBOOKS):
        raise DataError(f"{path} is a workbook or an archive. Save the sheet as CSV, or unpack the archive.")
    return charsets.decode(data)


def split_table(text: str) -> tuple[str, list[Row]]:
    """Return the separator and the rows, less titles, empty rows and empty columns at the right."""
    text = text.replace("\r\n", "\n")
    if text.count("\r") > text.count("\n"):
        text = text.replace("\r", "\n")
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    text = text.removesuffix("\n") + "\n"
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS] + "\n")
    rows = [row for row in _rows(text, separator) if any(map(str.strip, row.cells))]
    rows = rows[_count_titles(rows) :]
    width = max((used_width(row.cells) for row in rows), default=0)
    for row in rows:
        del row.cells[width:]
    return separator, rows


def used_width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _rows(text: str, separator: str) -> list[Row]:
    rows = list(split_rows(text, separator))
    if separator == "\t" and _quotes_are_text(text, rows):
        return [Row(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1)]
    return rows


def _quotes_are_text(text: str, rows: list[Row]) -> bool:
    """A program that quotes a TSV leaves no stray quotes, and quotes either every text or those that need it."""
    if '"' not in text or text.startswith('"') or len(rows) < text.count("\n"):
        return False
    if any(row.has_stray_quote for row in rows):
        return True
    quoted = [row for row, line in zip(rows, text.split("\n"), strict=False) if '"' in line]
    is_needed = any(mark in cell for row in quoted for cell in row.cells for mark in '"\t,')
    return not is_needed and 2 * len(quoted) <= len(rows)


def _find_separator(sample: str) -> str:
    # Prose has commas and semicolons but few tabs, so tabs win wherever they fit. They also stand for "one column".
    if _fit(_CSV_QUOTED.sub("", sample), "\t")[0] > 0.5:
        return "\t"
    fits = {separator: _fit(sample, separator) for separator in ";,|"}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] > 0.5 else "\t"


def _fit(sample: str, separator: str) -> tuple[float, ...]:
    """Score a separator: the share of rows that it splits, then three tie-breaks."""
    rows = list(islice((row for row in split_rows(sample, separator) if row.filled), _SAMPLE_ROWS))
    body = list(dropwhile(lambda row: len(row.cells) < 2, rows))
    titles = len(rows) - len(body)
    if not body or titles > min(TITLE_ROWS, 3 * (len(body) - 1)):
        return (0,)
    split = sum(len(row.cells) > 1 for row in body)
    stray = sum(row.has_stray_quote for row in body)
    even = max(Counter(len(row.cells) for row in body).values())
    spaced = sum(any(cell.startswith(" ") for cell in row.cells[1:]) for row in body)
    if titles and spaced == split and separator != "\t":  # One column of prose, whose last rows have commas.
        return (0,)
    return tuple(count / len(body) for count in (split, -stray, even, -spaced))


def _count_titles(rows: list[Row]) -> int:
    """Count the leading rows that are a title or notes rather than a header or data."""
    sample = rows[:_SAMPLE_ROWS]
    usual = Counter(row.filled for row in reversed(sample)).most_common(1)[0][0] if rows else 0
    firsts = Counter(row.cells[0].strip().casefold() for row in rows)
    head = rows[: TITLE_ROWS + 1]
    last_gap = max((i for i in range(1, len(head)) if head[i].line > head[i - 1].line + 1), default=0)
    for index, row in enumerate(head):
        first = row.cells[0].strip().casefold()
        # A row of data with missing cells starts with a blank, a number, or a value that other rows have too.
        is_note = first and not is_number(first) and firsts[first] == 1
        is_sparse = row.filled < usual and (row.filled == 1 or (index < last_gap and 2 * row.filled <= usual + 1))
        if not (is_note and (is_sparse or (first.endswith((":", "：")) and index < last_gap))):
            return index
    return 0
