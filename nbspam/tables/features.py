"""The rows of a table as columns of numbers and words, for the Gaussian method."""

import math
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from nbspam.errors import DataError, UsageError, listed
from nbspam.items import NO_LABEL, Skipped
from nbspam.tables import cells
from nbspam.tables.cells import Profile, Row, Sheet, clean, find_name, is_number, load_table, name_key, with_header

# "type" or "category" may as well be a feature, but these may not.
_ONLY_LABEL_NAMES = ("label", "labels", "标签", "標籤")
_INDEX_NAMES = {"", "id", "index", "unnamed0", "序号", "编号"}
_TOTALS = {"total", "sum", "合计", "总计"}
# A variance needs room for the square.
_LARGEST = 1e100
_DECIMAL_POINT = re.compile(r"[-+]?(?=\.?\d)(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:e[-+]?\d+)?%?")
_SWAP_MARKS = str.maketrans(".,", ",.")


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


class FeatureTable(NamedTuple):
    columns: list[NDArray[Any]]
    """For each feature: floats with NaN for an empty cell, or strings."""
    labels: list[str]
    sources: list[str]

    def take(self, rows: NDArray[np.integer]) -> "FeatureTable":
        labels, sources = ([values[row] for row in rows.tolist()] for values in (self.labels, self.sources))
        return FeatureTable([column[rows] for column in self.columns], labels, sources)

    def digests(self) -> NDArray[np.uint64]:
        """A hash of each row's features. Models store these, so their values must never change."""
        hashed = [own.view(np.uint64) if own.dtype == float else _hashed(map(str.encode, own)) for own in self.columns]
        contents = _hashed(
            np.ascontiguousarray(np.column_stack(hashed)).view(f"V{8 * len(self.columns)}").ravel().tolist()
        )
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
        sheet = with_header(_split(load_table(paths[0]), paths[0]), label_column)
        layout = _find_layout(sheet, label_column)
        tables.append(_parse(sheet, layout, layout.features, layout.label))
    tables += [read_like(layout, load_table(path), path) for path in paths[len(tables) :]]
    columns, labels, sources = zip(*tables, strict=True)
    table = FeatureTable(list(map(np.concatenate, zip(*columns, strict=True))), [*chain(*labels)], [*chain(*sources)])
    has_label = np.array(list(map(bool, table.labels)), bool)
    skipped = [Skipped(source, NO_LABEL) for source in compress(table.sources, ~has_label)]
    return LabelledRows(layout, table.take(np.flatnonzero(has_label)) if skipped else table, skipped)


def read_like(layout: Layout, text: str, name: str, known: Container[str] = ()) -> FeatureTable:
    """Read rows with a model's columns. The header and the label are optional, and a header may reorder them.

    `known` are the model's classes and categories, by which a row with gaps is told from a title.
    """
    # Empty cells at the right tell a row with a gap from a row that is too short, so they are kept.
    sheet = _split(text, name, known, len(layout.names))
    sheet, order = _by_names(layout, sheet) or _by_width(layout, sheet)
    label = order.index(layout.label) if layout.label in order else None
    # A number that is no class, where the label would be, shows that the columns have shifted.
    is_shifted = cache(lambda cell: bool(known) and is_number(clean(cell)) and clean(cell) not in known)
    for line, row, _ in sheet.rows:
        is_misfit = not sheet.header and (len(row) < len(order) or (label is not None and is_shifted(row[label])))
        if is_misfit or any(map(str.strip, row[len(order) :])):
            wanted = listed(layout.feature_names())
            raise DataError(f"{name}, row {line} has {len(row)} cells, but the model's columns are {wanted}.")
        row += [""] * (len(order) - len(row))
    return _parse(sheet, layout, list(map(order.index, layout.features)), label)


def _split(text: str, name: str, known: Container[str] = (), least_width: int = 0) -> Sheet:
    """As any table, except that spaces alone may separate numbers."""
    sheet = cells.split_table(text, name, known, least_width)
    sample = [row.cells for row in sheet.rows[: cells.SAMPLE_ROWS]]
    words = sample[-1][0].split() if set(map(len, sample)) == {1} and not sheet.header else []
    if len(words) < 2 or not is_number(clean(words[0])):
        return sheet
    return sheet._replace(separator=" ", rows=[Row(row.line, " ".join(row.cells).split()) for row in sheet.rows])


def _find_layout(sheet: Sheet, label_column: str | None) -> Layout:
    """The label is the column that is given or headed so, or else the last. The rest are features."""
    rows, width = sheet.rows, len(sheet.top)
    if len(rows) + bool(sheet.header) < 2 or not any(len(row.cells) > 1 for row in rows):
        raise DataError(f"{sheet.name} needs several rows, each with at least one feature and then a label.")
    totals = _TOTALS & set(map(clean, rows[-1].cells))
    if totals and totals.isdisjoint(clean(cell) for row in rows[:-1] for cell in row.cells):
        raise DataError(f"{sheet.name}, row {rows[-1].line} is a row of totals. Remove it.")
    for row in rows:
        if len(row.cells) != width:
            raise DataError(f"{sheet.name}, row {row.line} has {len(row.cells)} cells where the first has {width}.")
    names = [cell.strip() for cell in sheet.header] or [f"column {position + 1}" for position in range(width)]
    columns = [Profile(rows[: cells.SAMPLE_ROWS], position) for position in range(width)]
    label = sheet.position(label_column) if label_column else find_name(names, _ONLY_LABEL_NAMES)
    if label is None:
        label = width - 1
        is_named_elsewhere = name_key(names[-1]) not in cells.LABEL_NAMES and find_name(names, ["target"]) is not None
        if is_named_elsewhere or len(columns[-1].distinct) > max(columns[-1].size / 2, 3):
            raise sheet.unclear("label")
    # Row numbers would give the label away in a table that is sorted by class.
    is_unique = [len(column.distinct) == column.size for column in columns]
    features = [n for n in range(width) if n != label and not (name_key(names[n]) in _INDEX_NAMES and is_unique[n])]
    if not features:
        raise DataError(f"{sheet.name} has no feature beside its row numbers and its label.")
    return Layout(names, label, features, [columns[position].numeric_share >= 0.5 for position in features])


def _by_names(layout: Layout, sheet: Sheet) -> tuple[Sheet, list[int]] | None:
    """If the top row names every feature: the sheet below it, and each column's position in the layout, or -1."""
    names, top = list(map(name_key, layout.names)), list(map(name_key, sheet.top))
    order = list(range(len(top))) if top == names else [names.index(name) if name in names else -1 for name in top]
    # Where pandas numbered the columns, a row such as "1,0" is data all the same.
    is_data = names[layout.features[0]] == "0" and top != names and not sheet.header
    if is_data or not set(layout.features) <= set(order):
        return None
    return sheet if sheet.header else sheet.headed_by(0), order


def _by_width(layout: Layout, sheet: Sheet) -> tuple[Sheet, list[int]]:
    """Rows have the whole layout, or all but its label, or only its features."""
    if any(layout.numeric) and not any(is_number(clean(cell)) for cell in sheet.top):
        sheet = with_header(sheet)
    whole = list(range(len(layout.names)))
    shapes = (whole, [position for position in whole if position != layout.label])
    order = next((shape for shape in shapes if len(shape) <= len(sheet.top)), layout.features)
    # A header may have other names than the model, but one of the model's in another place shows another order.
    names, header = [name_key(layout.names[position]) for position in order], list(map(name_key, sheet.header))
    if any(name and name in names and name != expected for name, expected in zip(header, names, strict=False)):
        raise DataError(f"{sheet.name} has columns {listed(sheet.top)}, but the model's are {listed(layout.names)}.")
    return sheet, order


def _parse(sheet: Sheet, layout: Layout, features: list[int], label: int | None) -> FeatureTable:
    """`features` and `label` are positions in this sheet."""
    texts = [[row.cells[position] for row in sheet.rows] for position in features]
    decimal_comma = _uses_decimal_comma(list(compress(texts, layout.numeric)))
    columns = []
    for column, is_numeric, position in zip(texts, layout.numeric, layout.features, strict=True):
        name = layout.names[position]
        place = name if name == f"column {position + 1}" else f'column {position + 1} ("{name}")'
        words = map(cache(clean), column)
        columns.append(_numbers(column, decimal_comma, sheet, place) if is_numeric else np.array([*words], object))
    labels = ["" if label is None else row.cells[label].strip() for row in sheet.rows]
    # Weka writes "?" for a label that is not known.
    labels = ["" if name == "?" else name for name in labels]
    return FeatureTable(columns, labels, [f"{sheet.name}:{row.line}" for row in sheet.rows])


def _uses_decimal_comma(columns: Sequence[Sequence[str]]) -> bool | None:
    """Whether a table's numbers have decimal commas, or None if they read either way, as 1,234 does."""
    if not any("," in "".join(column) for column in columns):
        return False
    for cell in filter(is_number, map(clean, chain(*columns))):
        as_point, as_comma = (bool(_DECIMAL_POINT.fullmatch(own)) for own in (cell, cell.translate(_SWAP_MARKS)))
        if as_point != as_comma:
            return as_comma
    return None


def _numbers(column: list[str], decimal_comma: bool | None, sheet: Sheet, place: str) -> NDArray[np.float64]:
    """NaN for an empty cell."""
    # Most columns hold only plain numbers, for which `float` alone is enough.
    with suppress(ValueError):
        numbers = np.fromiter(map(float, column), float)
        if not decimal_comma and (abs(numbers) <= _LARGEST).all():
            return numbers
    numbers = np.full(len(column), math.nan)
    for index, cell in enumerate(map(clean, column)):
        plain = cell.translate(_SWAP_MARKS) if decimal_comma else cell
        if _DECIMAL_POINT.fullmatch(plain):
            numbers[index] = float(plain.replace(",", "").removesuffix("%")) / (100 if cell.endswith("%") else 1)
        if decimal_comma is None and "," in cell and is_number(cell):
            fault = f'the comma in "{cell}" may mark decimals or thousands. Save it without one.'
        elif cell not in cells.MISSING and not abs(numbers[index]) <= _LARGEST:
            fault = f'"{cell[:40]}" is not a number like the rest. Correct it, or empty the cell.'
        else:
            continue
        raise DataError(f"{sheet.name}, row {sheet.rows[index].line}, {place}: {fault}")
    return numbers
