"""Read rows of features: find the header and the label, and tell columns of numbers from columns of words."""

from collections.abc import Container, Iterable, Sequence
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from nbspam.errors import DataError, UsageError
from nbspam.gaussian.numbers import NotANumber, clean, is_missing, is_number, parse_numbers, uses_decimal_comma
from nbspam.model.classes import listed
from nbspam.model.keys import unpack_keys
from nbspam.model.matrix import Array
from nbspam.model.table import packed_keys_of
from nbspam.sources.cells import split_table
from nbspam.sources.header import LABEL_NAMES, name_key
from nbspam.sources.records import Row, split_rows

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


class Table(NamedTuple):
    columns: list[Array]
    """For each feature: floats with NaN for an empty cell, or strings."""
    labels: list[str]
    sources: list[str]

    def take(self, rows: Array) -> "Table":
        labels, sources = ([values[row] for row in rows.tolist()] for values in (self.labels, self.sources))
        return Table([column[rows] for column in self.columns], labels, sources)

    def digests(self) -> Array:
        bits = [own.view(np.uint64) if own.dtype == float else _hashed(map(str.encode, own)) for own in self.columns]
        contents = _hashed(map(bytes, np.column_stack(bits)))
        # Equal rows are separate observations, so the second of them is another row than the first.
        order = contents.argsort(kind="stable")
        repeat = np.empty(len(order), np.uint64)
        repeat[order] = np.arange(len(order)) - np.searchsorted(contents[order], contents[order])
        digests: Array = contents + repeat
        return digests


def _hashed(values: Iterable[bytes]) -> Array:
    return unpack_keys([packed_keys_of(values)])


def read_labelled(text: str, name: str, label_column: str | None = None) -> tuple[Layout, Table]:
    """Read a table to train on."""
    rows = _spaced_out(split_table(text)[1])
    width = max((len(row.cells) for row in rows), default=0)
    if width < 2 or len(rows) < 2:
        raise DataError(f"{name} needs several rows, each with at least one feature and then a label.")
    label = _label_position(rows[0].cells, width, label_column, name)
    has_header = _is_header(rows, label) or (label_column is not None and not label_column.isdecimal())
    names = _padded(rows[0].cells, width) if has_header else [f"column {n + 1}" for n in range(width)]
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
    return layout, _parse(rows, layout, features, label, name)


def read_like(layout: Layout, text: str, name: str, known: Container[str] = ()) -> Table:
    """Read rows with a model's columns. The header and the label are optional, and a header may reorder them.

    `known` are the model's classes and categories, by which a row with gaps is told from a title.
    """
    separator, tidy = split_table(text)
    keys = [name_key(clean(column)) for column in layout.names]
    header = [name_key(clean(cell)) for cell in tidy[0].cells] if tidy else []
    if all(keys[position] in header for position in layout.features):
        in_order = header == keys
        features = layout.features if in_order else [header.index(keys[position]) for position in layout.features]
        label = header.index(keys[layout.label]) if keys[layout.label] in header else None
        return _parse(tidy[1:], layout, features, label, name)

    # Empty cells at the right tell a short row from a row with a gap, so the rows are taken as they stand.
    first_line = tidy[0].line if tidy else 0
    rows = [row for row in split_rows("\n".join(text.splitlines()) + "\n", separator) if any(map(str.strip, row.cells))]
    rows = _spaced_out([row for row in rows if row.line >= first_line or clean(row.cells[0]) in known])
    width, features, label = _positions(layout, rows[0].cells if rows else [])
    if label is not None and len(rows) > 1 and any(layout.numeric) and _is_header(rows, label):
        rows = rows[1:]
    for row in rows:
        misfit = len(row.cells) < width or any(map(str.strip, row.cells[width:]))
        # A number that is no class, where the label would be, shows that the columns have shifted.
        if misfit or (label is not None and known and is_number(cell := clean(row.cells[label])) and cell not in known):
            wanted = listed(layout.feature_names())
            raise DataError(f"{name}, row {row.line} has {len(row.cells)} cells, but the model's columns are {wanted}.")
    return _parse(rows, layout, features, label, name)


def _positions(layout: Layout, first_row: list[str]) -> tuple[int, list[int], int | None]:
    """The width, features and label of rows that have the whole layout, or all but its label, or only its features."""
    width = len(layout.names)
    if len(first_row) >= width:
        return width, layout.features, layout.label
    if len(first_row) == width - 1:
        return width - 1, [position - (position > layout.label) for position in layout.features], None
    return len(layout.features), list(range(len(layout.features))), None


def _parse(rows: list[Row], layout: Layout, features: Sequence[int], label: int | None, name: str) -> Table:
    width = max(*features, label or 0) + 1
    cells = [row.cells if len(row.cells) >= width else _padded(row.cells, width) for row in rows]
    texts = [list(map(itemgetter(position), cells)) for position in features]
    decimal_comma = uses_decimal_comma(list(compress(texts, layout.numeric)))
    columns = []
    for own, numeric, position in zip(texts, layout.numeric, layout.features, strict=True):
        try:
            columns.append(parse_numbers(own, decimal_comma) if numeric else np.array(list(map(clean, own)), object))
        except NotANumber as fault:
            title = layout.names[position]
            column = title if title == f"column {position + 1}" else f'column {position + 1} ("{title}")'
            raise DataError(f"{name}, row {rows[fault.position].line}, {column}: {fault}") from None
    labels = [row[label].strip() for row in cells] if label is not None else [""] * len(cells)
    return Table(columns, ["" if cell == "?" else cell for cell in labels], [f"{name}:{row.line}" for row in rows])


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _spaced_out(rows: list[Row]) -> list[Row]:
    """Split rows whose numbers are separated by spaces alone."""
    if rows and all(len(row.cells) == 1 for row in rows) and is_number(rows[-1].cells[0].split()[0]):
        return [row._replace(cells=row.cells[0].split()) for row in rows]
    return rows


def _label_position(first_row: list[str], width: int, given: str | None, name: str) -> int:
    if given is None:
        return width - 1
    if given.isdecimal() and 1 <= int(given) <= width:
        return int(given) - 1
    if clean(given) in (header := [clean(cell) for cell in first_row]):
        return header.index(clean(given))
    raise UsageError(f'{name} has no column "{given}". Give a number from 1 to {width}, or one of {listed(first_row)}.')


def _is_header(rows: list[Row], label: int) -> bool:
    """A header has no word that recurs below it, and has words above numbers."""
    width = max(len(rows[0].cells), label + 1)
    first, *below = ([clean(cell) for cell in _padded(row.cells, width)[:width]] for row in rows[:_SAMPLE_ROWS])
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
