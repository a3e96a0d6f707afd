"""Which columns of a table hold the label, the text or the features: by the options, the header, or the values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from nbspam.errors import DataError, UsageError
from nbspam.tables.cells import SAMPLE_ROWS, TITLE_ROWS, Row, Sheet, clean, is_missing, is_number, used_width

SPAM_WORDS = {"spam", "ham", "junk", "垃圾", "垃圾邮件", "垃圾短信", "正常", "正常邮件", "正常短信"}
FLAGS = {"0", "1", "-1", "true", "false", "yes", "no", "是", "否"}
# With this many rows, every class is likely to have several.
MANY_ROWS = 20
# In a table of text, any more columns than this are one text that is cut up at its commas.
MOST_COLUMNS = 1_000

# Two Chinese characters count as a word.
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]{1,20}")
_SERIAL = re.compile(r"[!-~]*\d[!-~]*|[\d\s/:.-]+", re.ASCII)
_LONG_CELL = 100


def is_short(cell: str, words: int) -> bool:
    return len(cell) < _LONG_CELL and len(_WORD.findall(cell)) <= words


class Column:
    """The filled cells of one column in a sample of rows."""

    def __init__(self, rows: Sequence[Row], position: int) -> None:
        cells = (row.cells[position] for row in rows if position < len(row.cells))
        self.values = [value for cell in cells if (value := clean(cell) if len(cell) < _LONG_CELL else cell.strip())]
        self.size = len(self.values)
        self.distinct = set(self.values)
        self.is_flags = bool(self.values) and self.distinct <= FLAGS
        self.says_spam = self._most(value in SPAM_WORDS for value in self.values)
        self.repeats = 2 * len(self.distinct) <= self.size and self._most(is_short(value, 6) for value in self.values)
        self.holds_classes = self.says_spam or self.is_flags or self.repeats

    @cached_property
    def numeric_share(self) -> float:
        numbers = [is_number(value) for value in self.values if not is_missing(value)]
        return sum(numbers) / max(1, len(numbers))

    @property
    def is_short(self) -> bool:
        return bool(self.values) and all(is_short(value, 4) for value in self.distinct)

    @property
    def is_prose(self) -> bool:
        return self._most(not is_short(value, 2) for value in self.values)

    @property
    def is_serial(self) -> bool:
        """Whether it holds ids, dates or the like."""
        is_varied = bool(self.values) and not self.holds_classes
        return is_varied and all(len(value) < 50 and _SERIAL.fullmatch(value) for value in self.distinct)

    def _most(self, tests: Iterable[bool]) -> bool:
        return 2 * sum(tests) > self.size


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

# The weights of the signs that a first row is a header. One clear sign is enough, and so are two hints.
_HINT, _CLEAR, _STRONG = 1, 2, 4


def name_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", clean(cell[:200]))


def find_name(header: Sequence[str], names: Sequence[str]) -> int | None:
    keys = list(map(name_key, header))
    return next((keys.index(name) for name in names if name in keys), None)


def with_header(sheet: Sheet, *options: str | None) -> Sheet:
    """Take the header out of the rows, along with any notes above it. `options` name or number some columns."""
    if sheet.header:
        return sheet
    wanted = {clean(option) for option in options if option and not option.isdecimal()}
    sample = sheet.rows[:SAMPLE_ROWS]
    for index, row in enumerate(sample[:TITLE_ROWS]):
        if wanted <= set(map(clean, row.cells)) if wanted else _names_label_and_text(sample, index):
            return sheet.headed_by(index)
    return sheet.headed_by(0) if sample and _is_header(sample[0].cells, sample[1:]) else sheet


def _names_label_and_text(rows: list[Row], index: int) -> bool:
    if None in (find_name(rows[index].cells, LABEL_NAMES), find_name(rows[index].cells, TEXT_NAMES + SUBJECT_NAMES)):
        return False
    # Rows of data above a header, as when two files are joined, share their labels with the rows below it.
    return not index or Column(rows[:index], 0).distinct.isdisjoint(Column(rows[index + 1 :], 0).distinct)


def _is_header(cells: list[str], rows: list[Row]) -> bool:
    others = [row for row in rows if row.cells != cells]
    row_recurs = len(others) < len(rows)
    pairs = [(clean(cell), Column(others, position)) for position, cell in enumerate(cells[:MOST_COLUMNS])]
    new_names = [name_key(name) if name not in column.distinct else "" for name, column in pairs]
    if find_name(new_names, LABEL_NAMES) is not None:
        return all(is_short(name, 3) or not column.is_prose for name, column in pairs)
    weight = sum(_weight(name, column, row_recurs) for name, column in pairs)
    weight += _HINT * any(name and is_short(name, 2) and column.is_prose for name, column in pairs)
    if (text := find_name(new_names, TEXT_NAMES)) is not None:
        # In a row of a label and a text, "sms" may be the label and "message" the whole text.
        is_prose = pairs[text][1].is_prose
        weight += _STRONG + _HINT if len(cells) != 2 or (text == 0 and is_prose) else _HINT * is_prose
    return weight >= _CLEAR or (not row_recurs and _is_numbered([pair for pair in pairs if pair[0]]))


def _weight(name: str, column: Column, row_recurs: bool) -> int:
    """How much a cell of the first row looks like the name of the column below it, or if negative, like a value."""
    if is_number(name) or name in column.distinct:
        return -_STRONG - _HINT
    if column.numeric_share >= 0.5 or column.is_flags:
        if is_missing(name):  # A gap, unless it is the blank that pandas and R put above their row numbers.
            return _HINT if not name and column.values[:2] in (["0", "1"], ["1", "2"]) else -_CLEAR
        return _CLEAR + _HINT if column.size > 1 else _HINT
    if name in SPAM_WORDS or (column.is_prose and not column.repeats and not is_short(name, 3)):
        return -_STRONG
    if name and column.holds_classes and not row_recurs:
        is_clear = column.size >= MANY_ROWS or (column.says_spam and len(column.distinct) > 1)
        return _CLEAR if is_clear else _HINT * (not column.is_prose)
    return _HINT * name.isalpha() if column.is_serial else -_HINT * (not is_short(name, 2))


def _is_numbered(pairs: list[tuple[str, Column]]) -> bool:
    """pandas numbers the columns that have no names, from 0. A last one that holds the labels may have a name."""
    if len(pairs) < 2 or any(name != str(position) for position, (name, _) in enumerate(pairs[:-1])):
        return False
    name, last = pairs[-1]
    # A first row of "0" and a text is a message labelled 0.
    are_labels = last.is_short and len(last.distinct) < last.size and not (len(pairs) == 2 and pairs[0][1].is_flags)
    return name not in last.distinct and (are_labels or (name == str(len(pairs) - 1) and last.numeric_share < 0.5))


_INDEX_NAMES = {"", "id", "index", "unnamed0", "序号", "编号"}
# "type" or "category" may as well be a feature, but these may not.
_ONLY_LABEL_NAMES = ("label", "labels", "target", "标签")
# With fewer rows than this, a class may well have only one.
_FEW_ROWS = 8


class NumbersError(DataError):
    """A table holds no text at all."""


class Layout(NamedTuple):
    """Where a table of features keeps what. Models store these four fields."""

    names: list[str]
    """Of every column, the label's included."""
    label: int
    features: list[int]
    numeric: list[bool]
    """For each feature."""

    def feature_names(self) -> list[str]:
        return [self.names[position] for position in self.features]


class TextLayout(NamedTuple):
    width: int
    label: int | None
    text: int
    subject: int | None = None


def feature_layout(sheet: Sheet, label_column: str | None) -> Layout:
    """The label is the last column unless one is given, and the rest are features."""
    width = len(sheet.top)
    names = [cell.strip() for cell in sheet.header] or [f"column {position + 1}" for position in range(width)]
    columns = [Column(sheet.rows[:SAMPLE_ROWS], position) for position in range(width)]
    label = _position(sheet, label_column) if label_column else width - 1
    is_named_elsewhere = name_key(names[-1]) not in LABEL_NAMES and find_name(names, _ONLY_LABEL_NAMES) is not None
    if not label_column and (is_named_elsewhere or len(columns[-1].distinct) > max(columns[-1].size / 2, 3)):
        raise _unclear(sheet, "label", [])
    # Row numbers would give the label away in a table that is sorted by class.
    is_unique = [len(column.distinct) == column.size for column in columns]
    features = [n for n in range(width) if n != label and not (name_key(names[n]) in _INDEX_NAMES and is_unique[n])]
    if not features:
        raise DataError(f"{sheet.name} has no feature beside its row numbers and its label.")
    return Layout(names, label, features, [columns[position].numeric_share >= 0.5 for position in features])


def text_layout(sheet: Sheet, label_column: str | None, text_column: str | None, needs_label: bool) -> TextLayout:
    label, text = _named(sheet, label_column, text_column)
    width = max(used_width(sheet.header) or _usual_width(sheet.rows), 1 + (label or 0), 1 + (text or 0))
    # Tables are often sorted by class, so the sample is spread over all the rows.
    sample = sheet.rows[:: 1 + len(sheet.rows) // SAMPLE_ROWS]
    sample = [row for row in sample if used_width(row.cells) <= width] or sample
    columns = {position: Column(sample, position) for position in range(min(width, MOST_COLUMNS))}
    is_structured = [column.holds_classes or column.is_serial for column in columns.values()]
    is_plain_tsv = sheet.separator == "\t" and not sheet.header
    # In a list of texts with no labels, a comma is only a comma.
    if not needs_label and (width == 1 or not (sheet.header or is_plain_tsv or any(is_structured))):
        return TextLayout(1, None, 0)
    if label is None and (needs_label or text is None):
        label = _guess_label(sheet, columns, text, needs_label)
    # The columns after the label are then pieces of a text that has tabs in it.
    if text is None and is_plain_tsv and label == 0 and not any(is_structured[1:]):
        return TextLayout(2, 0, 1)
    if text is None:
        text = _guess_text(sheet, columns, label)
    subject = None if text_column else find_name(sheet.header, SUBJECT_NAMES)
    return TextLayout(width, label, text, None if subject in (label, text) else subject)


def _position(sheet: Sheet, option: str) -> int:
    """Find the column that an option gives by its name, or by its number from 1."""
    if option.isdecimal() and 1 <= int(option) <= len(sheet.top):
        return int(option) - 1
    if clean(option) in (names := list(map(clean, sheet.header))):
        return names.index(clean(option))
    raise UsageError(f'{sheet.name} has no column "{option}". Its columns are {_describe(sheet, [])}.')


def _named(sheet: Sheet, label_column: str | None, text_column: str | None) -> tuple[int | None, int | None]:
    """Return the label and text columns that the options name, or else the header."""
    label = _position(sheet, label_column) if label_column else find_name(sheet.header, LABEL_NAMES)
    text = _position(sheet, text_column) if text_column else find_name(sheet.header, TEXT_NAMES)
    if label is None or label != text:
        return label, text
    if label_column and text_column:
        raise UsageError("--label-column and --text-column name the same column.")
    return (label, None) if label_column else (None, text)


def _usual_width(rows: list[Row]) -> int:
    """Count the columns of a table with no header. Rows grow wider where a text has an unquoted separator."""
    sample = rows[:SAMPLE_ROWS]
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    width = min((width for width, count in widths.items() if 10 * count >= len(sample)), default=min(widths, default=1))
    used = sorted(used_width(row.cells) for row in sample)
    return min(width, max(2, used[len(used) // 2]))


def _guess_label(sheet: Sheet, columns: dict[int, Column], text: int | None, is_needed: bool) -> int | None:
    if len(columns) == 1:
        raise DataError(
            f"{sheet.name} has one column, and so no labels. Give each row a label and a text, "
            "or for one message a line use --lines with --spam and --ham."
        )
    others = [(position, column) for position, column in columns.items() if position != text]
    if text is None and len(columns) == 2:
        found = _label_of_pair(*columns.values())
    else:
        found = (
            [n for n, column in others if column.says_spam]
            or [n for n, column in others if column.holds_classes and len(column.distinct) > 1]
            or [n for n, column in others if column.is_short and not column.is_serial and column.size < _FEW_ROWS]
        )
    if len(found) != 1 and is_needed:
        _refuse_numbers(sheet, columns, len(columns) - 1)
        raise _unclear(sheet, "label", found)
    return found[0] if len(found) == 1 else None


def _label_of_pair(first: Column, second: Column) -> list[int]:
    """The label comes first, unless the values show that it does not. The earliest sign that holds decides."""
    signs = [
        (0, first.says_spam or first.is_flags),
        (1, second.says_spam),
        (0, first.repeats),
        (1, second.numeric_share == 1 and second.holds_classes),
        (0, first.is_short and first.size < _FEW_ROWS),
        (1, second.repeats or (second.is_short and not first.is_short and second.size <= MANY_ROWS)),
        (0, first.is_short and not first.is_serial and first.size <= MANY_ROWS),
    ]
    return [position for position, holds in signs if holds][:1]


def _guess_text(sheet: Sheet, columns: dict[int, Column], label: int | None) -> int:
    """Prefer a column of prose to one of any other words."""
    _refuse_numbers(sheet, columns, label)
    others = [position for position in columns if position != label]
    words = [n for n in others if columns[n].size and columns[n].numeric_share < 1]
    varied = [n for n in words if not (columns[n].is_serial or columns[n].repeats)]
    found = others if len(others) == 1 else [n for n in varied if not columns[n].is_short] or varied or words
    if len(found) != 1:
        raise _unclear(sheet, "text", found)
    return found[0]


def _refuse_numbers(sheet: Sheet, columns: dict[int, Column], label: int | None) -> None:
    if {column.numeric_share for position, column in columns.items() if position != label and column.size} == {1}:
        raise NumbersError(f"{sheet.name} is a table of numbers, with no column of text. Use --method gaussian.")


def _unclear(sheet: Sheet, role: str, candidates: list[int]) -> DataError:
    among = _describe(sheet, candidates)
    return DataError(f"{sheet.name}: cannot tell which column is the {role}, of {among}. Name it with --{role}-column.")


def _describe(sheet: Sheet, positions: list[int]) -> str:
    """Number and quote the top cells of some columns, or with none given, of all."""
    cells = [(n, cell) for n, cell in enumerate(sheet.top) if not positions or n in positions]
    return ", ".join(f"{n + 1} {cell.strip()[:30]!r}" for n, cell in cells[:20])
