"""From a CSV, a TSV or JSON Lines, as people save them, to a header and rows of cells.

The csv module cannot serve here: after a stray quote it swallows every row up to the next one.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from nbspam import charsets
from nbspam.errors import DataError, LimitError, UsageError
from nbspam.items import ArchiveError, cannot_read, file_blocks, join_within

TABLE_BYTES = 2**30
# A table of text that seems to have more is one text that is cut up at its commas.
MOST_COLUMNS = 1_000
# Guesses rest on this many rows, and that of the separator on fewer.
SAMPLE_ROWS = 2_000
_SEPARATOR_ROWS = 200
_SAMPLE_CHARACTERS = 2**20
_TITLE_ROWS = 10
# With this many rows, every class is likely to have several.
MANY_ROWS = 20
_LONG_CELL = 100

# Earlier names win where a header has several.
LABEL_NAMES = (
    *("label", "labels", "class", "target", "isspam", "spamham", "hamspam", "category", "type", "tag", "v1"),
    *("标签", "標籤", "类别", "類別", "分类", "分類", "类型", "類型", "是否垃圾"),
)
TEXT_NAMES = (
    *("text", "body", "message", "content", "sms", "msg", "emailtext", "messagetext", "sentence", "review", "v2"),
    *("内容", "內容", "正文", "文本", "短信内容", "邮件内容", "短信", "消息"),
)
SUBJECT_NAMES = ("subject", "title", "主题", "主旨", "标题", "標題")
_SPAM_WORDS = {"spam", "ham", "junk", "垃圾", "垃圾邮件", "垃圾短信", "正常", "正常邮件", "正常短信"}
_FLAGS = {"0", "1", "-1", "true", "false", "yes", "no", "是", "否"}
# How R, pandas, Excel and Weka write an empty cell.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?%?", re.ASCII)
_THOUSANDS_GAP = re.compile(r"(?<=\d)[ '](?=\d{3}\b)")
_ID_OR_DATE = re.compile(r"[!-~]*\d[!-~]*|[\d\s/:.-]+", re.ASCII)
# Two Chinese characters count as a word.
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]{1,20}")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
_CSV_QUOTED = re.compile(r'(?<=[,;])"[^"]*(?:""[^"]*)*"(?=[,;\n])|^"[^"\n]*"(?=[,;])(?!.*\t)', re.MULTILINE)
# The second line decides where the first is damaged. A label after the closing brace makes it a row of a table.
_JSON_START = re.compile(r'\s*+(?:.*\n\s*+)??[\[{][\s\[{]*+"(?!"|.*\}[\t,;]\w+\n)')
_JSON_GAP = re.compile(r"[\s,\ufeff]*")
# Numbers keep their spelling, as they do in a CSV.
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class Row(NamedTuple):
    line: int
    cells: list[str]
    has_stray_quote: bool = False

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(1 for cell in self.cells if cell.strip())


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
        # Files that are joined together repeat their header.
        return self._replace(header=header, rows=[row for row in self.rows[index + 1 :] if row.cells != header])

    def position(self, option: str) -> int:
        """Find the column that an option gives by its name, or by its number from 1."""
        if option.isdecimal() and 1 <= int(option) <= len(self.top):
            return int(option) - 1
        if clean(option) in (names := list(map(clean, self.header))):
            return names.index(clean(option))
        raise UsageError(f'{self.name} has no column "{option}". Its columns are {self._describe()}.')

    def unclear(self, role: str, candidates: Sequence[int] = ()) -> DataError:
        among, option = self._describe(candidates), f"--{role}-column"
        return DataError(f"{self.name}: cannot tell which column is the {role}, of {among}. Name it with {option}.")

    def _describe(self, positions: Sequence[int] = ()) -> str:
        cells = [(n, cell) for n, cell in enumerate(self.top) if not positions or n in positions]
        return ", ".join(f"{n + 1} {cell.strip()[:30]!r}" for n, cell in cells[:20])


class Profile:
    """What the filled cells of one column are like, in a sample of rows."""

    def __init__(self, rows: Sequence[Row], position: int) -> None:
        cells = (row.cells[position] for row in rows if position < len(row.cells))
        values = [value for cell in cells if (value := clean(cell) if len(cell) < _LONG_CELL else cell.strip())]
        self.size, self.distinct = len(values), set(values)
        numbers = [is_number(value) for value in values if value not in MISSING]
        self.numeric_share = sum(numbers) / max(1, len(numbers))
        self.is_flags = bool(values) and self.distinct <= _FLAGS
        self.is_short = bool(values) and all(_is_short(value, 4) for value in self.distinct)
        self.is_prose = self._most(not _is_short(value, 2) for value in values)
        self.says_spam = self._most(value in _SPAM_WORDS for value in values)
        self.repeats = 2 * len(self.distinct) <= self.size and self._most(_is_short(value, 6) for value in values)
        self.holds_classes = self.says_spam or self.is_flags or self.repeats
        is_varied = bool(values) and not self.holds_classes
        self.holds_ids = is_varied and all(len(value) < 50 and _ID_OR_DATE.fullmatch(value) for value in self.distinct)

    def _most(self, tests: Iterable[bool]) -> bool:
        return 2 * sum(tests) > self.size


def clean(cell: str) -> str:
    """One spelling for a word or a number."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().casefold()
    return _THOUSANDS_GAP.sub("", cell) if " " in cell or "'" in cell else cell


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_short(cell: str, words: int) -> bool:
    return len(cell) < _LONG_CELL and len(_WORD.findall(cell)) <= words


def name_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", clean(cell[:200]))


def find_name(header: Sequence[str], names: Sequence[str]) -> int | None:
    keys = list(map(name_key, header))
    return next((keys.index(name) for name in names if name in keys), None)


def used_width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def load_table(path: str) -> str:
    try:
        data = join_within(file_blocks(path), TABLE_BYTES)
    except OSError as error:
        raise cannot_read(path, error) from error
    except ArchiveError:
        raise DataError(f"{path} is a workbook or an archive. Save the sheet as CSV, or unpack the archive.") from None
    if data is None:
        raise LimitError(f"{path} is larger than 1 GB, the limit for a table. Split it into several files.")
    return charsets.decode(data)


def split_table(text: str, name: str = "", known: Container[str] = (), least_width: int = 0) -> Sheet:
    """Split a table, and drop its titles, empty rows and empty columns at the right. No title is in `known`."""
    text = text.replace("\r\n", "\n")
    text = (text.replace("\r", "\n") if text.count("\r") > text.count("\n") else text) + "\n"
    if _JSON_START.match(text, 0, _SAMPLE_CHARACTERS):
        return _split_json(text, name)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS] + "\n")
    rows = list(_split_rows(text, separator))
    # A program that quotes a TSV leaves no stray quotes, so beside one, every quote is text.
    if separator == "\t" and len(rows) == text.count("\n") and any(row.has_stray_quote for row in rows):
        rows = [Row(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1)]
    rows = [row for row in rows if any(map(str.strip, row.cells))]
    del rows[: _count_titles(rows[:SAMPLE_ROWS], known)]
    width = max([least_width, *(used_width(row.cells) for row in rows)])
    for row in rows:
        del row.cells[width:]
    return Sheet(name, separator, [], rows)


def _split_rows(text: str, separator: str) -> Iterator[Row]:
    """Split text whose lines end in a newline. A quote that does not enclose a whole cell is an ordinary character."""
    ends = re.escape(separator) + r"\n"
    quoted, plain = re.compile(rf' *"([^"]*(?:""[^"]*)*)" *[{ends}]'), re.compile(rf"([^{ends}]*)[{ends}]")
    start, line = 0, 1
    while start < len(text):
        end = text.index("\n", start) + 1
        if text.find('"', start, end) < 0:
            yield Row(line, text[start : end - 1].split(separator))
            start, line = end, line + 1
            continue
        cells: list[str] = []
        end, has_stray_quote = start, False
        while not cells or text[end - 1] != "\n":
            if (cell := quoted.match(text, end)) and not (separator == "\t" and _swallows_rows(cell[1])):
                cells.append(cell[1].replace('""', '"'))
            else:
                cell = plain.match(text, end)
                assert cell
                cells.append(cell[1])
                has_stray_quote |= '"' in cell[1]
            end = cell.end()
        yield Row(line, cells, has_stray_quote)
        start, line = end, line + text.count("\n", start, end)


def _swallows_rows(cell: str) -> bool:
    """Between two stray quotes of a TSV the lines are rows, of which the first or the last has its tab outside."""
    has_tab = ["\t" in line.lstrip() for line in cell.split("\n") if line.strip()]
    return len(has_tab) > 1 and has_tab.count(False) <= 1


def _find_separator(sample: str) -> str:
    # Prose has commas and semicolons but few tabs, so tabs win wherever they fit. They also stand for "one column".
    if _fit(_CSV_QUOTED.sub("", sample), "\t")[0] > 0.5:
        return "\t"
    fits = {separator: _fit(sample, separator) for separator in ";,|"}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] > 0.5 else "\t"


def _fit(sample: str, separator: str) -> tuple[float, ...]:
    """Score a separator: the share of rows that it splits, then three tie-breaks."""
    rows = list(islice((row for row in _split_rows(sample, separator) if row.filled), _SEPARATOR_ROWS))
    body = list(dropwhile(lambda row: len(row.cells) < 2, rows))
    titles = len(rows) - len(body)
    if not body or titles > min(_TITLE_ROWS, 3 * (len(body) - 1)):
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
    head = rows[: _TITLE_ROWS + 1]
    last_gap = max((i for i in range(1, len(head)) if head[i].line > head[i - 1].line + 1), default=0)
    for index, row in enumerate(head):
        first = clean(row.cells[0][:200])
        # A row of data with missing cells starts with a blank, a number, or a value that other rows have too.
        is_note = first and not is_number(first) and firsts[first] == 1 and first not in known
        is_sparse = row.filled < usual and (row.filled == 1 or (index < last_gap and 2 * row.filled <= usual + 1))
        if not (is_note and (is_sparse or (first.endswith(":") and index < last_gap))):
            return index
    return 0


def _split_json(text: str, name: str) -> Sheet:
    records = list(_json_values(text, name))
    if len(records) == 1 and isinstance(array := records[0][1], list):
        records = list(enumerate(array, 1))
    for number, record in records:
        if not isinstance(record, dict):
            raise DataError(f"{name}, row {number} is not a JSON object. Write one flat object for each row.")
    keys = list({key: None for _, record in records for key in record})
    if len(keys) > MOST_COLUMNS:
        raise DataError(f"{name} has {len(keys):,} different keys, where a table has at most {MOST_COLUMNS:,}.")
    rows = [Row(number, [_json_cell(record.get(key)) for key in keys]) for number, record in records]
    if not any(row.filled for row in rows):
        raise DataError(f"{name} has no text or number under its keys. Write one flat object for each row.")
    return Sheet(name, "\t", list(map(_json_cell, keys)), rows)


def _json_values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with the number of its first line. One may take several lines, as jq writes them."""
    line, start, end = 1, 0, 0
    while (gap := _JSON_GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _JSON_DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise DataError(f"{name}, line {line} is not valid JSON: {error}. Correct or remove it.") from None
        yield line, value


def _json_cell(value: object) -> str:
    """True and false become 1 and 0, of which 1 is taken as spam. Null, arrays and objects are blank."""
    if isinstance(value, bool):
        return str(int(value))
    # A text that was cut short by its length in UTF-16 can end in half an emoji, which no encoding can write.
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else ""


def with_header(sheet: Sheet, *options: str | None) -> Sheet:
    """Take the header out of the rows, along with any notes above it. `options` name or number some columns."""
    if sheet.header:
        return sheet
    wanted = {clean(option) for option in options if option and not option.isdecimal()}
    sample = sheet.rows[:SAMPLE_ROWS]
    for index, row in enumerate(sample[:_TITLE_ROWS]):
        if wanted <= set(map(clean, row.cells)) if wanted else _names_label_and_text(sample, index):
            return sheet.headed_by(index)
    return sheet.headed_by(0) if sample and _is_header(sample[0].cells, sample[1:]) else sheet


def _names_label_and_text(rows: list[Row], index: int) -> bool:
    if None in (find_name(rows[index].cells, LABEL_NAMES), find_name(rows[index].cells, TEXT_NAMES + SUBJECT_NAMES)):
        return False
    # Rows of data above a header, as when two files are joined, share their labels with the rows below it.
    return not index or Profile(rows[:index], 0).distinct.isdisjoint(Profile(rows[index + 1 :], 0).distinct)


def _is_header(cells: list[str], rows: list[Row]) -> bool:
    """A header has no cell that looks like a value of the column below it, and at least one that cannot be one."""
    others = [row for row in rows if row.cells != cells]
    pairs = [(clean(cell), Profile(others, position)) for position, cell in enumerate(cells[:MOST_COLUMNS])]
    if any(column.is_prose and not column.repeats and not _is_short(name, 3) for name, column in pairs):
        return False
    new = [(name, column) for name, column in pairs if name not in column.distinct]
    # pandas numbers the columns that have no names.
    is_numbered = len(cells) > 2 and cells == list(map(str, range(len(cells)))) and bool(others) and pairs[-1] in new
    if is_numbered or any(name_key(name) in LABEL_NAMES for name, _ in new):
        return True
    # "spam" is a label, unless it heads a column of 0 and 1.
    if len(new) < len(pairs) or any(is_number(n) or (n in _SPAM_WORDS and not column.is_flags) for n, column in pairs):
        return False
    heads_prose = any(column.is_prose and _is_short(name, 2) for name, column in pairs)
    has_every_class = len(others) == len(rows) and (heads_prose or len(rows) >= MANY_ROWS)
    return any(
        column.numeric_share >= 0.5
        or column.is_flags
        or (column.holds_classes and (has_every_class or (column.says_spam and len(column.distinct) > 1)))
        # In a row of a label and a text, "sms" may be the label and "message" the whole text.
        or (name_key(name) in TEXT_NAMES and (column.is_prose or len(cells) != 2))
        for name, column in pairs
        if name not in MISSING
    )
