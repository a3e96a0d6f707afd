"""The cells of a CSV, a TSV or JSON Lines, as people save them."""

import re
from collections import Counter
from collections.abc import Container
from itertools import dropwhile, islice
from typing import NamedTuple

from nbspam import charsets
from nbspam.errors import DataError, LimitError
from nbspam.sources.blocks import join_within, read_blocks
from nbspam.sources.item import cannot_read
from nbspam.sources.tables.jsonlines import is_json, split_json
from nbspam.sources.tables.numbers import clean, is_number
from nbspam.sources.tables.records import Row, split_rows, used_width

NO_LABEL = "no label"
TABLE_BYTES = 2**30
TITLE_ROWS = 10
# Guesses rest on this many rows, and that of the separator on fewer.
SAMPLE_ROWS = 2_000
_SEPARATOR_ROWS = 200
_SAMPLE_CHARACTERS = 2**20

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CODE_FENCE = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
_CSV_QUOTED = re.compile(r'(?<=[,;])"[^"]*(?:""[^"]*)*"(?=[,;\n])|^"[^"\n]*"(?=[,;])(?!.*\t)', re.MULTILINE)


class Sheet(NamedTuple):
    name: str
    separator: str
    header: list[str]
    """Empty until one is found."""
    rows: list[Row]

    @property
    def top(self) -> list[str]:
        """The header, or else the first row."""
        return self.header or (self.rows[0].cells if self.rows else [])

    def headed_by(self, index: int) -> "Sheet":
        header = self.rows[index].cells
        # Files that are joined together repeat their header. Under a header of numbers, such a row may be data.
        repeated = None if all(is_number(cell) for cell in header if cell) else header
        return self._replace(header=header, rows=[row for row in self.rows[index + 1 :] if row.cells != repeated])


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


def split_table(text: str, name: str = "", known: Container[str] = (), least_width: int = 0) -> Sheet:
    """Split a table, and drop its titles, empty rows and empty columns at the right. No title is in `known`."""
    text = plain_lines(text)
    if is_json(text):
        keys, rows = split_json(text, name)
        return Sheet(name, "\t", keys, rows)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS] + "\n")
    rows = [row for row in _rows(text, separator) if any(map(str.strip, row.cells))]
    rows = rows[_count_titles(rows[:SAMPLE_ROWS], known) :]
    width = max([least_width, *(used_width(row.cells) for row in rows)])
    for row in rows:
        del row.cells[width:]
    return Sheet(name, separator, [], rows)


def plain_lines(text: str) -> str:
    """End every line in a newline, and take off the fence of a Markdown code block."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
        text = text.replace("\r", "\n") if text.count("\r") > text.count("\n") else text
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    return text if text.endswith("\n") else text + "\n"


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
    return not is_needed and all(row.filled for row in quoted) and 2 * len(quoted) <= len(rows)


def _find_separator(sample: str) -> str:
    # Prose has commas and semicolons but few tabs, so tabs win wherever they fit. They also stand for "one column".
    if _fit(_CSV_QUOTED.sub("", sample), "\t")[0] > 0.5:
        return "\t"
    fits = {separator: _fit(sample, separator) for separator in ";,|"}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] > 0.5 else "\t"


def _fit(sample: str, separator: str) -> tuple[float, ...]:
    """Score a separator: the share of rows that it splits, then three tie-breaks."""
    rows = list(islice((row for row in split_rows(sample, separator) if row.filled), _SEPARATOR_ROWS))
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


def _count_titles(rows: list[Row], known: Container[str]) -> int:
    """Count the leading rows that are a title or notes rather than a header or data."""
    usual = Counter(row.filled for row in reversed(rows[:_SEPARATOR_ROWS])).most_common(1)[0][0] if rows else 0
    firsts = Counter(clean(row.cells[0][:200]) for row in rows)
    head = rows[: TITLE_ROWS + 1]
    last_gap = max((i for i in range(1, len(head)) if head[i].line > head[i - 1].line + 1), default=0)
    for index, row in enumerate(head):
        first = clean(row.cells[0][:200])
        # A row of data with missing cells starts with a blank, a number, or a value that other rows have too.
        is_note = first and not is_number(first) and firsts[first] == 1 and first not in known
        is_sparse = row.filled < usual and (row.filled == 1 or (index < last_gap and 2 * row.filled <= usual + 1))
        if not (is_note and (is_sparse or (first.endswith(":") and index < last_gap))):
            return index
    return 0
