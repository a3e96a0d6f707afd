"""The rows of a table as messages."""

from nbspam.errors import DataError
from nbspam.items import EMPTY, Item, Skipped
from nbspam.tables.cells import NO_LABEL, Row, Sheet, split_table, used_width
from nbspam.tables.layout import LABEL_NAMES, TEXT_NAMES, TextLayout, find_name, text_layout, with_header


def read_table(
    text: str, name: str, label_column: str | None = None, text_column: str | None = None
) -> list[Item | Skipped]:
    """Read a table in which every row needs a label."""
    items = _read(text, name, label_column, text_column, needs_label=True)
    return [Skipped(item.source, NO_LABEL) if isinstance(item, Item) and not item.label else item for item in items]


def read_texts(text: str, name: str, label: str = "") -> list[Item | Skipped]:
    """Read a table that need have no labels. A `label` goes to every row."""
    if not text.strip():
        return [Skipped(name, EMPTY)]
    items = _read(text, name, None, None, needs_label=False)
    if not label:
        return items
    if len({item.label.casefold() for item in items if isinstance(item, Item)} - {""}) > 1:
        raise DataError(
            f"{name} has labels of its own, so not every row is {label}. Give it as a corpus, or use --lines."
        )
    return [item._replace(label=label) if isinstance(item, Item) else item for item in items]


def _read(
    text: str, name: str, label_column: str | None, text_column: str | None, needs_label: bool
) -> list[Item | Skipped]:
    whole = split_table(text, name)
    sheet = with_header(whole, label_column, text_column)
    if not sheet.rows:
        raise DataError(f"{name} has no rows of data.")
    layout = text_layout(sheet, label_column, text_column, needs_label)
    items = [_item(sheet, row, layout) for row in sheet.rows]
    # A header that was found by the values alone might be a message, so the user hears of it.
    names = [*LABEL_NAMES, *TEXT_NAMES, *(option.casefold() for option in (label_column, text_column) if option)]
    if sheet.header != whole.header and find_name(sheet.header, names) is None:
        items.insert(0, Skipped(f"{name}:{whole.rows[0].line}", "taken as a header"))
    return items


def _item(sheet: Sheet, row: Row, layout: TextLayout) -> Item | Skipped:
    source = f"{sheet.name}:{row.line}"
    if len(row.cells) == 1:
        text, label = row.cells[0], ""
    else:
        cells = row.cells + [""] * (layout.width - len(row.cells))
        # Cells past the table's width come from unquoted separators in the text.
        end = layout.text + 1 + max(0, used_width(cells) - layout.width)
        cells[layout.text : end] = [sheet.separator.join(cells[layout.text : end])]
        text = cells[layout.text] if layout.subject is None else f"{cells[layout.subject]}\n{cells[layout.text]}"
        label = "" if layout.label is None else cells[layout.label]
    return Item(source, text.strip(), label.strip()) if text.strip() else Skipped(source, EMPTY)
