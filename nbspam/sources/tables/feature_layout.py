"""What the columns of a table of features are: its header, its label, and which hold numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.errors import DataError, UsageError, listed
from nbspam.sources.tables.header import LABEL_NAMES, name_key
from nbspam.sources.tables.numbers import clean, is_missing, is_number
from nbspam.sources.tables.records import Row

_INDEX_NAMES = {"", "id", "index", "unnamed0", "序号", "编号"}
_TOTALS = {"total", "sum", "合计", "总计"}
_LABEL_NAMES = {"label", "labels", "target", "标签"}
_SAMPLE_ROWS = 2_000


class Layout(NamedTuple):
    """Where a table keeps what."""

    names: list[str]
    """Of every column, the label's included."""
    label: int
    features: list[int]
    numeric: list[bool]
    """For each feature."""

    def feature_names(self) -> list[str]:
        return [self.names[position] for position in self.features]


def find_layout(rows: list[Row], name: str, label_column: str | None) -> tuple[Layout, list[Row]]:
    """The layout, and the rows without their header."""
    width = max((len(row.cells) for row in rows), default=0)
    if width < 2 or len(rows) < 2:
        raise DataError(f"{name} needs several rows, each with at least one feature and then a label.")
    label = _label_position(rows[0].cells, width, label_column, name)
    has_header = is_header(rows, label) or (label_column is not None and not label_column.isdecimal())
    names = padded(rows[0].cells, width) if has_header else [f"column {n + 1}" for n in range(width)]
    rows = rows[1:] if has_header else rows
    if _is_totals(rows):
        raise DataError(f"{name}, row {rows[-1].line} is a row of totals. Remove it.")
    for row in rows:
        if len(row.cells) != width:
            raise DataError(f"{name}, row {row.line} has {len(row.cells)} cells where another has {width}.")
    cells = [[clean(row.cells[position]) for row in rows[:_SAMPLE_ROWS]] for position in range(width)]
    if label_column is None:
        _check_last_is_label(names, cells[label], name)
    features = [n for n in range(width) if n != label and not _is_index(names[n], cells[n])]
    layout = Layout([cell.strip() for cell in names], label, features, [_is_numeric(cells[n]) for n in features])
    if not features:
        raise DataError(f"{name} has no feature beside its row numbers and its label.")
    return layout, rows


def padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _label_position(first_row: list[str], width: int, given: str | None, name: str) -> int:
    if given is None:
        return width - 1
    if given.isdecimal() and 1 <= int(given) <= width:
        return int(given) - 1
    if clean(given) in (header := [clean(cell) for cell in first_row]):
        return header.index(clean(given))
    raise UsageError(f'{name} has no column "{given}". Give a number from 1 to {width}, or one of {listed(first_row)}.')


def is_header(rows: list[Row], label: int) -> bool:
    """A header has no word that recurs below it, and has words above numbers."""
    width = max(len(rows[0].cells), label + 1)
    first, *below = ([clean(cell) for cell in padded(row.cells, width)[:width]] for row in rows[:_SAMPLE_ROWS])
    columns = list(zip(*below, strict=True))
    above_numbers = [cell for cell, column in zip(first, columns, strict=True) if _is_numeric(column)]
    label_is_new = first[label] not in columns[label]
    labels_repeat = len(set(columns[label])) < len(below)
    if not above_numbers:
        return labels_repeat and not any(cell in column for cell, column in zip(first, columns, strict=True))
    if any(map(is_number, above_numbers)) or all(map(is_missing, above_numbers)):
        # pandas numbers the columns that have no names.
        return label_is_new and first[:label] == [str(number) for number in range(label)]
    return label_is_new and (labels_repeat or len(above_numbers) > 1)


def _is_totals(rows: list[Row]) -> bool:
    """Whether the last row alone has a word for a sum."""
    words = _TOTALS & set(map(clean, rows[-1].cells))
    return bool(words) and words.isdisjoint(clean(cell) for row in rows[:-1] for cell in row.cells)


def _is_numeric(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if not is_missing(cell)]
    return bool(filled) and 2 * sum(map(is_number, filled)) >= len(filled)


def _is_index(name: str, cells: list[str]) -> bool:
    """Row numbers would give the label away in a table that is sorted by class."""
    return name_key(name) in _INDEX_NAMES and len(set(cells)) == len(cells)


def _check_last_is_label(names: list[str], labels: list[str], name: str) -> None:
    named_elsewhere = name_key(names[-1]) not in LABEL_NAMES and any(name_key(own) in _LABEL_NAMES for own in names)
    if named_elsewhere or len(set(labels)) > max(len(labels) / 2, 3):
        raise DataError(
            f"the last column of {name} does not look like labels. Name theirs with --label-column: {listed(names)}."
        )
