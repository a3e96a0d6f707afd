"""Rows of features as columns of values."""

from collections.abc import Container, Iterable, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from nbspam.errors import DataError, UsageError, listed
from nbspam.sources.item import Skipped
from nbspam.sources.tables.cells import load_table, split_table
from nbspam.sources.tables.feature_layout import Layout, find_layout, is_header, padded
from nbspam.sources.tables.header import name_key
from nbspam.sources.tables.numbers import NotANumber, clean, is_number, parse_numbers, uses_decimal_comma
from nbspam.sources.tables.records import Row, split_rows

__all__ = ["FeatureTable", "LabelledRows", "Layout", "load_labelled", "read_like"]


class FeatureTable(NamedTuple):
    columns: list[NDArray[Any]]
    """For each feature: floats with NaN for an empty cell, or strings."""
    labels: list[str]
    sources: Sequence[str]

    def take(self, rows: NDArray[np.intp]) -> "FeatureTable":
        labels, sources = ([values[row] for row in rows.tolist()] for values in (self.labels, self.sources))
        return FeatureTable([column[rows] for column in self.columns], labels, sources)

    def digests(self) -> NDArray[np.uint64]:
        bits = [own.view(np.uint64) if own.dtype == float else _hashed(map(str.encode, own)) for own in self.columns]
        contents = _hashed(map(bytes, np.column_stack(bits)))
        # Equal rows are separate observations, so the second of them is another row than the first.
        order = contents.argsort(kind="stable")
        repeat = np.empty(len(order), np.uint64)
        repeat[order] = np.arange(len(order)) - np.searchsorted(contents[order], contents[order])
        digests: NDArray[np.uint64] = contents + repeat
        return digests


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
    for path in paths:
        if layout is None:
            layout, table = read_labelled(load_table(path), path, label_column)
        else:
            table = read_like(layout, load_table(path), path)
        tables.append(table)
    assert layout is not None
    columns = [np.concatenate(parts) for parts in zip(*(table.columns for table in tables), strict=True)]
    labels = [label for table in tables for label in table.labels]
    sources = [source for table in tables for source in table.sources]
    skipped = [Skipped(source, "no label") for source, label in zip(sources, labels, strict=True) if not label]
    labelled = np.flatnonzero([bool(label) for label in labels])
    return LabelledRows(layout, FeatureTable(columns, labels, sources).take(labelled), skipped)


def read_labelled(text: str, name: str, label_column: str | None = None) -> tuple[Layout, FeatureTable]:
    """Read a table to train on."""
    layout, rows = find_layout(_spaced_out(split_table(text)[1]), name, label_column)
    return layout, _parse(rows, layout, layout.features, layout.label, name)


def read_like(layout: Layout, text: str, name: str, known: Container[str] = ()) -> FeatureTable:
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
    if label is not None and len(rows) > 1 and any(layout.numeric) and is_header(rows, label):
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


def _parse(rows: list[Row], layout: Layout, features: Sequence[int], label: int | None, name: str) -> FeatureTable:
    width = max(*features, label or 0) + 1
    cells = [row.cells if len(row.cells) >= width else padded(row.cells, width) for row in rows]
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
    return FeatureTable(
        columns, ["" if cell == "?" else cell for cell in labels], [f"{name}:{row.line}" for row in rows]
    )


def _spaced_out(rows: list[Row]) -> list[Row]:
    """Split rows whose numbers are separated by spaces alone."""
    if rows and all(len(row.cells) == 1 for row in rows) and is_number(rows[-1].cells[0].split()[0]):
        return [row._replace(cells=row.cells[0].split()) for row in rows]
    return rows
