"""The rows of a table as messages."""

from nbspam.errors import DataError
from nbspam.sources.item import EMPTY, Item, Skipped
from nbspam.sources.tables.cells import split_table, used_width
from nbspam.sources.tables.layout import Layout, find_layout
from nbspam.sources.tables.profile import looks_like_header
from nbspam.sources.tables.records import Row

NO_LABEL = "no label"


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
    separator, rows = split_table(text)
    layout = find_layout(rows, separator, name, label_column, text_column, needs_label)
    # Files that are joined together repeat their header.
    items = [_item(row, layout, separator, name) for row in layout.body if row.cells != layout.header]
    results: list[Item | Skipped] = [item if item.content else Skipped(item.source, EMPTY) for item in items]
    if not layout.header and _starts_with_header(items):
        results[0] = Skipped(items[0].source, "taken as a header")
    return results


def _item(row: Row, layout: Layout, separator: str, name: str) -> Item:
    source = f"{name}:{row.line}"
    if len(row.cells) == 1:
        return Item(source, row.cells[0].strip())
    cells = row.cells + [""] * (layout.width - len(row.cells))
    # Cells past the table's width come from unquoted separators in the text.
    end = layout.text + 1 + max(0, used_width(cells) - layout.width)
    cells[layout.text : end] = [separator.join(cells[layout.text : end])]
    text = cells[layout.text] if layout.subject is None else f"{cells[layout.subject]}\n{cells[layout.text]}"
    return Item(source, text.strip(), "" if layout.label is None else cells[layout.label].strip())


def _starts_with_header(items: list[Item]) -> bool:
    first, *rest = items
    labels, texts = [item.label for item in rest], [str(item.content) for item in rest]
    return bool(first.label) and looks_like_header(first.label, str(first.content), labels, texts)
