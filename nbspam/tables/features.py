"""Rows of features as columns of values, for the Gaussian method."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from nbspam.errors import DataError, NbspamError, UsageError, listed
from nbspam.items import Skipped
from nbspam.tables.cells import (
    LARGEST,
    NO_LABEL,
    SAMPLE_ROWS,
    NotANumber,
    Row,
    Sheet,
    clean,
    is_number,
    load_table,
    parse_numbers,
    plain_lines,
    split_table,
    used_width,
    uses_decimal_comma,
)
from nbspam.tables.layout import Layout, feature_layout, name_key, with_header

TOTALS = {"total", "sum", "合计", "总计"}


class Placement(NamedTuple):
    layout: Layout
    sheet: Sheet
    width: int
    features: list[int]
    """The position in this table of each of the layout's features."""
    label: int | None


def place_labelled(text: str, name: str, label_column: str | None) -> Placement:
    sheet = with_header(_split(text, name), label_column)
    if len(sheet.rows) + bool(sheet.header) < 2 or not any(len(row.cells) > 1 for row in sheet.rows):
        raise DataError(f"{name} needs several rows, each with at least one feature and then a label.")
    if _ends_in_totals(sheet.rows):
        raise DataError(f"{name}, row {sheet.rows[-1].line} is a row of totals. Remove it.")
    width = len(sheet.top)
    for row in sheet.rows:
        if len(row.cells) != width:
            raise DataError(f"{name}, row {row.line} has {len(row.cells)} cells where the first has {width}.")
    layout = feature_layout(sheet, label_column)
    return Placement(layout, sheet, width, layout.features, layout.label)


def place_like(layout: Layout, text: str, name: str, known: Container[str]) -> Placement:
    """By a header with the layout's names, in any order. Failing that, by the number of cells."""
    # Empty cells at the right tell a row with a gap from a row that is too short, so they are kept.
    sheet = _split(text, name, known, len(layout.names))
    placement = _by_names(layout, sheet) or _by_width(layout, sheet)
    _, sheet, width, _, label = placement
    for row in sheet.rows:
        is_misfit = used_width(row.cells) > width or (len(row.cells) < width and not sheet.header)
        if is_misfit or (label is not None and not sheet.header and is_shifted(row.cells[label], known)):
            wanted = listed(layout.feature_names())
            raise DataError(f"{name}, row {row.line} has {len(row.cells)} cells, but the model's columns are {wanted}.")
    return placement


def _split(text: str, name: str, known: Container[str] = (), least_width: int = 0) -> Sheet:
    """As any table, except that spaces alone may separate numbers."""
    sheet = split_table(text, name, known, least_width)
    sample = [row.cells for row in sheet.rows[:SAMPLE_ROWS]]
    words = sample[-1][0].split() if set(map(len, sample)) == {1} and not sheet.header else []
    if len(words) < 2 or not is_number(clean(words[0])):
        return sheet
    return sheet._replace(separator=" ", rows=[Row(row.line, " ".join(row.cells).split()) for row in sheet.rows])


def _ends_in_totals(rows: list[Row]) -> bool:
    """Whether the last row alone has a word for a sum."""
    words = TOTALS & set(map(clean, rows[-1].cells))
    return bool(words) and words.isdisjoint(clean(cell) for row in rows[:-1] for cell in row.cells)


def _by_names(layout: Layout, sheet: Sheet) -> Placement | None:
    names, top = list(map(name_key, layout.names)), list(map(name_key, sheet.top))
    found = [top.index(names[position]) for position in layout.features if names[position] in top]
    # Where pandas numbered the columns, a row such as "1,0" is data all the same.
    is_in_order = [cell.strip() for cell in sheet.top] in (layout.names, layout.feature_names()) and len(sheet.rows) > 1
    is_data = names[layout.features[0]] == "0" and "" not in top[:1] and not (is_in_order or sheet.header)
    if is_data or len(found) < len(layout.features):
        return None
    label = top.index(names[layout.label]) if names[layout.label] in top else None
    sheet = sheet if sheet.header else sheet.headed_by(0)
    return Placement(layout, sheet, len(top), layout.features if top == names else found, label)


def _by_width(layout: Layout, sheet: Sheet) -> Placement:
    """Rows have the whole layout, or all but its label, or only its features."""
    if any(layout.numeric) and not any(is_number(clean(cell)) for cell in sheet.top):
        sheet = with_header(sheet)
    whole = list(range(len(layout.names)))
    shapes = (whole, [position for position in whole if position != layout.label])
    present = next((shape for shape in shapes if len(shape) <= len(sheet.top)), layout.features)
    # A header may have other names than the model, but one of the model's in another place shows another order.
    names, header = [name_key(layout.names[position]) for position in present], list(map(name_key, sheet.header))
    if any(name and name in names and name != expected for name, expected in zip(header, names, strict=False)):
        raise DataError(f"{sheet.name} has columns {listed(sheet.top)}, but the model's are {listed(layout.names)}.")
    label = layout.label if layout.label in present else None
    return Placement(layout, sheet, len(present), list(map(present.index, layout.features)), label)


def is_shifted(label: str, known: Container[str]) -> bool:
    """A number that is no class, where the label would be, shows that the columns have shifted."""
    return bool(known) and is_number(cell := clean(label)) and cell not in known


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


__all__ = ["FeatureTable", "LabelledRows", "Layout", "load_labelled", "read_like"]

# Enough for the rows that guesses rest on, below a title and a header.
_HEAD_LINES = SAMPLE_ROWS + 100


class Sources(Sequence[str]):
    """The file and line of each row, such as "fruit.csv:7". Few are ever shown, so each is written on demand."""

    def __init__(self, names: NDArray[np.object_], lines: NDArray[np.intp]) -> None:
        self.names, self.lines = names, lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> Any:
        name, line = self.names[rows], self.lines[rows]
        return f"{name}:{line}" if isinstance(name, str) else Sources(name, line)

    def __iter__(self) -> Iterator[str]:
        return (f"{name}:{line}" for name, line in zip(self.names.tolist(), self.lines.tolist(), strict=True))


class FeatureTable(NamedTuple):
    columns: list[NDArray[Any]]
    """For each feature: floats with NaN for an empty cell, or strings."""
    labels: list[str]
    sources: Sources

    def take(self, rows: NDArray[np.integer]) -> "FeatureTable":
        labels = [self.labels[row] for row in rows.tolist()]
        return FeatureTable([column[rows] for column in self.columns], labels, self.sources[rows])

    def digests(self) -> NDArray[np.uint64]:
        """A hash of each row's features. Models store these, so their values must never change."""
        bits = np.column_stack(
            [
                column.view(np.uint64) if column.dtype == float else _hashed(map(str.encode, column))
                for column in self.columns
            ]
        )
        contents = _hashed(np.ascontiguousarray(bits).view(f"V{8 * len(self.columns)}").ravel().tolist())
        # Equal rows are separate observations, so the second of them is another row than the first.
        if np.diff(np.sort(contents)).all():
            return contents
        order = contents.argsort(kind="stable")
        contents[order] += (np.arange(len(order)) - np.searchsorted(contents[order], contents[order])).astype(np.uint64)
        return contents


def _hashed(values: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(xxh3_64_digest, values)), ">u8").astype(np.uint64)


class LabelledRows(NamedTuple):
    layout: Layout
    table: FeatureTable
    skipped: list[Skipped]


def load_labelled(paths: Sequence[str], label_column: str | None = None, layout: Layout | None = None) -> LabelledRows:
    """Read the rows that have a label. The first table sets the columns, unless a model's layout is given."""
    if not paths:
        raise UsageError("the Gaussian method needs a table, such as: nbspam train --method gaussian fruit.csv")
    tables = []
    if layout is None:
        layout, first = _read(load_table(paths[0]), lambda text: place_labelled(text, paths[0], label_column))
        tables.append(first)
    tables += [read_like(layout, load_table(path), path) for path in paths[len(tables) :]]
    table = _joined(tables) if len(tables) > 1 else tables[0]
    if all(table.labels):
        return LabelledRows(layout, table, [])
    has_label = np.array(list(map(bool, table.labels)))
    skipped = [Skipped(source, NO_LABEL) for source in table.sources[~has_label]]
    return LabelledRows(layout, table.take(np.flatnonzero(has_label)), skipped)


def read_like(layout: Layout, text: str, name: str, known: Container[str] = ()) -> FeatureTable:
    """Read rows with a model's columns. The header and the label are optional, and a header may reorder them.

    `known` are the model's classes and categories, by which a row with gaps is told from a title.
    """
    return _read(text, lambda part: place_like(layout, part, name, known), known)[1]


def _joined(tables: list[FeatureTable]) -> FeatureTable:
    columns = [np.concatenate(parts) for parts in zip(*(table.columns for table in tables), strict=True)]
    names = np.concatenate([table.sources.names for table in tables])
    lines = np.concatenate([table.sources.lines for table in tables])
    return FeatureTable(columns, [label for table in tables for label in table.labels], Sources(names, lines))


def _read(text: str, place: Callable[[str], Placement], known: Container[str] = ()) -> tuple[Layout, FeatureTable]:
    """Read a long, regular table in bulk. Any other goes cell by cell, and so does any fault, to word its error."""
    text = plain_lines(text)
    *head, rest = text.split("\n", _HEAD_LINES)
    with suppress(NbspamError):
        if rest and (table := _in_bulk(text, placement := place("\n".join(head)), known)):
            return placement.layout, table
    placement = place(text)
    return placement.layout, _cell_by_cell(placement)


def _in_bulk(text: str, placement: Placement, known: Container[str]) -> FeatureTable | None:
    _, sheet, _, features, label = placement
    columns = parse_regular(text, placement) if len(sheet.rows) >= SAMPLE_ROWS else None
    if columns is None:
        return None
    lines = sheet.rows[0].line + np.arange(len(columns[0]))
    labels = [""] * len(lines) if label is None else columns[label].tolist()
    if not sheet.header and any(is_shifted(cell, known) for cell in set(labels)):
        return None
    return _table(sheet.name, [columns[position] for position in features], labels, lines)


def _cell_by_cell(placement: Placement) -> FeatureTable:
    layout, sheet, width, features, label = placement
    rows = [row.cells if len(row.cells) >= width else row.cells + [""] * width for row in sheet.rows]
    cells = [[row[position] for row in rows] for position in features]
    decimal_comma = uses_decimal_comma(list(compress(cells, layout.numeric)))
    columns = []
    for column, is_numeric, position in zip(cells, layout.numeric, layout.features, strict=True):
        try:
            columns.append(np.array(parse_numbers(column, decimal_comma)) if is_numeric else np.array(column, object))
        except NotANumber as fault:
            title = layout.names[position]
            place = title if title == f"column {position + 1}" else f'column {position + 1} ("{title}")'
            raise DataError(f"{sheet.name}, row {sheet.rows[fault.position].line}, {place}: {fault}") from None
    labels = ["" if label is None else row[label] for row in rows]
    return _table(sheet.name, columns, labels, np.array([row.line for row in sheet.rows], np.intp))


def _table(name: str, columns: list[NDArray[Any]], labels: list[str], lines: NDArray[np.intp]) -> FeatureTable:
    """Give the words and labels their one spelling. Weka writes "?" for a label that is not known."""
    columns = [column if column.dtype == float else np.array(_mapped(clean, column), object) for column in columns]
    labels = _mapped(lambda label: "" if label.strip() == "?" else label.strip(), labels)
    return FeatureTable(columns, labels, Sources(np.broadcast_to(np.array(name, object), len(lines)), lines))


def _mapped(change: Callable[[str], str], cells: list[str] | NDArray[np.object_]) -> list[str]:
    """Like `map`, for cells of which few are different."""
    changed = {cell: change(cell) for cell in set(cells)}
    return list(map(changed.__getitem__, cells))
