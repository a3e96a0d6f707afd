"""The cells of a CSV, a TSV or JSON Lines, as people save them.

The csv module cannot serve here: after a stray quote it swallows every row up to the next one.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

from nbspam import charsets
from nbspam.errors import DataError, LimitError
from nbspam.items import cannot_read
from nbspam.sources.streams import join_within, read_blocks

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


class Row(NamedTuple):
    line: int
    cells: list[str]
    has_stray_quote: bool = False

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(1 for cell in self.cells if cell.strip())


def used_width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """Split text whose lines end in a newline. A quote that does not enclose a whole cell is an ordinary character."""
    ends = re.escape(separator) + r"\n"
    quoted = re.compile(rf' *"([^"]*(?:""[^"]*)*)" *(?=[{ends}])')
    plain = re.compile(rf"([^{ends}]*)")
    position, line = 0, 1
    while position < len(text):
        end = text.index("\n", position)
        if text.find('"', position, end) < 0:
            yield Row(line, text[position:end].split(separator))
        else:
            cells, has_stray_quote, end = _quoted_row(text, position, separator, quoted, plain)
            yield Row(line, cells, has_stray_quote)
            line += text.count("\n", position, end)
        position, line = end + 1, line + 1


def _quoted_row(
    text: str, position: int, separator: str, quoted: re.Pattern[str], plain: re.Pattern[str]
) -> tuple[list[str], bool, int]:
    cells: list[str] = []
    has_stray_quote = False
    while True:
        match = quoted.match(text, position)
        if match and not (separator == "\t" and _swallows_rows(match, cells)):
            cells.append(match[1].replace('""', '"'))
        else:
            match = plain.match(text, position)
            assert match
            cells.append(match[1])
            has_stray_quote |= '"' in match[1]
        if text[match.end()] == "\n":
            return cells, has_stray_quote, match.end()
        position = match.end() + 1


def _swallows_rows(match: re.Match[str], before: list[str]) -> bool:
    """Tell two stray quotes in a TSV from a cell of several lines: between stray quotes, the lines are rows."""
    first, *rest = match[1].split("\n")
    if not rest:
        return False
    if before and any(line.startswith(before[0] + "\t") for line in rest if before[0]):
        return True
    # The tab of the first or last row can lie outside the quotes.
    inner = rest if before else [first, *rest[:-1]]
    lines = [line for line in inner if line.strip()]
    return bool(lines) and all("\t" in line.lstrip() for line in lines)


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
_SNIFFED_CHARACTERS = 2**16
_MOST_KEYS = 1_000


def is_json(text: str) -> bool:
    """Judge by the start, or where that is damaged, by most of the first lines."""
    sample = text[:_SNIFFED_CHARACTERS]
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
