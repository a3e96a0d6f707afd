"""Where the features and the label lie in one table: one to train on, or one that follows a model's layout."""

from collections.abc import Container
from typing import NamedTuple

from nbspam.errors import DataError, listed
from nbspam.sources.tables.cells import SAMPLE_ROWS, Sheet, split_table
from nbspam.sources.tables.header import name_key, with_header
from nbspam.sources.tables.layout import Layout, feature_layout
from nbspam.sources.tables.numbers import clean, is_number
from nbspam.sources.tables.records import Row, used_width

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
