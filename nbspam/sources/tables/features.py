"""Rows of features as columns of values, for the Gaussian method."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from nbspam.errors import DataError, NbspamError, UsageError
from nbspam.sources.item import Skipped
from nbspam.sources.tables.bulk import parse_regular
from nbspam.sources.tables.cells import NO_LABEL, SAMPLE_ROWS, load_table, plain_lines
from nbspam.sources.tables.layout import Layout
from nbspam.sources.tables.numbers import NotANumber, clean, parse_numbers, uses_decimal_comma
from nbspam.sources.tables.placing import Placement, is_shifted, place_labelled, place_like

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
