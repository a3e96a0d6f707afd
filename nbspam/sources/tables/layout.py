"""Which columns of a table hold the label, the text or the features: by the options, the header, or the values."""

from collections import Counter
from typing import NamedTuple

from nbspam.errors import DataError, UsageError
from nbspam.sources.tables.cells import SAMPLE_ROWS, Sheet
from nbspam.sources.tables.header import LABEL_NAMES, SUBJECT_NAMES, TEXT_NAMES, find_name, name_key
from nbspam.sources.tables.numbers import clean
from nbspam.sources.tables.profile import MANY_ROWS, MOST_COLUMNS, Column
from nbspam.sources.tables.records import Row, used_width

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
