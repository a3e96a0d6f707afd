"""The rows of a table as messages, with the label and the text found by the options, the header or the values."""

from collections import Counter
from typing import NamedTuple

from nbspam.errors import DataError, UsageError
from nbspam.items import EMPTY, NO_LABEL, Item, Skipped
from nbspam.tables import cells
from nbspam.tables.cells import Profile, Row, Sheet, find_name, name_key, split_table, used_width, with_header


class NumbersError(DataError):
    """A table holds no text at all."""


class _Columns(NamedTuple):
    width: int
    label: int | None
    text: int
    subject: int | None = None


def read_table(
    text: str, name: str, label_column: str | None = None, text_column: str | None = None, *, needs_label: bool = True
) -> list[Item | Skipped]:
    whole = split_table(text, name)
    sheet = with_header(whole, label_column, text_column)
    if not sheet.rows:
        raise DataError(f"{name} has no rows of data.")
    columns = _find_columns(sheet, label_column, text_column, needs_label)
    items = [_item(sheet, row, columns, needs_label) for row in sheet.rows]
    # A header that was found by the values alone might be a message, so the user hears of it.
    options = [name_key(option) for option in (label_column, text_column) if option]
    if (
        sheet.header != whole.header
        and find_name(sheet.header, [*cells.LABEL_NAMES, *cells.TEXT_NAMES, *options]) is None
    ):
        items.insert(0, Skipped(f"{name}:{whole.rows[0].line}", "taken as a header"))
    return items


def read_texts(text: str, name: str, label: str = "", text_column: str | None = None) -> list[Item | Skipped]:
    """Read a table that need have no labels. If all its rows are to get one `label`, it must not have several."""
    if not text.strip():
        return [Skipped(name, EMPTY)]
    items = read_table(text, name, None, text_column, needs_label=False)
    if label and len({item.label.casefold() for item in items if isinstance(item, Item)} - {""}) > 1:
        raise DataError(
            f"{name} has labels of its own, so not every row is {label}. Give it as a corpus, or use --lines."
        )
    return items


def _item(sheet: Sheet, row: Row, columns: _Columns, needs_label: bool) -> Item | Skipped:
    source, text, label = f"{sheet.name}:{row.line}", row.cells[0], ""
    if len(row.cells) > 1:
        own = row.cells + [""] * (columns.width - len(row.cells))
        # Cells past the table's width come from unquoted separators in the text.
        end = columns.text + 1 + max(0, used_width(own) - columns.width)
        own[columns.text : end] = [sheet.separator.join(own[columns.text : end])]
        text = own[columns.text] if columns.subject is None else f"{own[columns.subject]}\n{own[columns.text]}"
        label = "" if columns.label is None else own[columns.label].strip()
    if not text.strip():
        return Skipped(source, EMPTY)
    return Item(source, text.strip(), label) if label or not needs_label else Skipped(source, NO_LABEL)


def _find_columns(sheet: Sheet, label_column: str | None, text_column: str | None, needs_label: bool) -> _Columns:
    label, text = _named(sheet, label_column, text_column)
    width = max(used_width(sheet.header) or _usual_width(sheet.rows), 1 + (label or 0), 1 + (text or 0))
    # Tables are often sorted by class, so the sample is spread over all the rows.
    sample = sheet.rows[:: 1 + len(sheet.rows) // cells.SAMPLE_ROWS]
    sample = [row for row in sample if used_width(row.cells) <= width] or sample
    profiles = {position: Profile(sample, position) for position in range(min(width, cells.MOST_COLUMNS))}
    is_structured = [column.holds_classes or column.holds_ids for column in profiles.values()]
    is_plain_tsv = sheet.separator == "\t" and not sheet.header
    # In a list of texts with no labels, a comma is only a comma.
    if not needs_label and (width == 1 or not (text_column or sheet.header or is_plain_tsv or any(is_structured))):
        return _Columns(1, None, 0)
    if label is None and (needs_label or text is None):
        label = _guess_label(sheet, {n: column for n, column in profiles.items() if n != text}, width, needs_label)
    # The columns after the label are then pieces of a text that has tabs in it.
    if text is None and is_plain_tsv and label == 0 and not any(is_structured[1:]):
        return _Columns(2, 0, 1)
    if text is None:
        text = _guess_text(sheet, {n: column for n, column in profiles.items() if n != label})
    subject = None if text_column else find_name(sheet.header, cells.SUBJECT_NAMES)
    return _Columns(width, label, text, None if subject in (label, text) else subject)


def _named(sheet: Sheet, label_column: str | None, text_column: str | None) -> tuple[int | None, int | None]:
    """Return the label and text columns that the options name, or else the header."""
    label = sheet.position(label_column) if label_column else find_name(sheet.header, cells.LABEL_NAMES)
    text = sheet.position(text_column) if text_column else find_name(sheet.header, cells.TEXT_NAMES)
    if label is None or label != text:
        return label, text
    if label_column and text_column:
        raise UsageError("--label-column and --text-column name the same column.")
    return (label, None) if label_column else (None, text)


def _usual_width(rows: list[Row]) -> int:
    """Count the columns of a table with no header. Rows grow wider where a text has an unquoted separator."""
    sample = rows[: cells.SAMPLE_ROWS]
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    width = min((width for width, count in widths.items() if 10 * count >= len(sample)), default=min(widths, default=1))
    used = sorted(used_width(row.cells) for row in sample)
    return min(width, max(2, used[len(used) // 2]))


def _guess_label(sheet: Sheet, columns: dict[int, Profile], width: int, is_needed: bool) -> int | None:
    if width == 1:
        raise DataError(
            f"{sheet.name} has one column, and so no labels. Give each row a label and a text, "
            "or for one message a line use --lines with --spam and --ham."
        )
    found = (
        [n for n, column in columns.items() if column.says_spam]
        or [n for n, column in columns.items() if column.holds_classes and (len(column.distinct) > 1 or width == 2)]
        or [
            n
            for n, column in columns.items()
            if column.is_short and not column.holds_ids and column.size <= cells.MANY_ROWS
        ]
    )
    # Of two columns that could both be the label, it is the first.
    if len(found) == 1 or (found and width == 2):
        return found[0]
    if is_needed:
        _refuse_numbers(sheet, list(columns.values())[:-1])
        raise sheet.unclear("label", found)
    return None


def _guess_text(sheet: Sheet, columns: dict[int, Profile]) -> int:
    """Prefer a column of prose to one of any other words."""
    _refuse_numbers(sheet, list(columns.values()))
    words = [n for n, column in columns.items() if column.size and column.numeric_share < 1]
    varied = [n for n in words if not (columns[n].holds_ids or columns[n].repeats)]
    found = [n for n in varied if not columns[n].is_short] or varied or words or list(columns)
    if len(found) != 1:
        raise sheet.unclear("text", found)
    return found[0]


def _refuse_numbers(sheet: Sheet, columns: list[Profile]) -> None:
    if {column.numeric_share for column in columns if column.size} == {1}:
        raise NumbersError(f"{sheet.name} is a table of numbers, with no column of text. Use --method gaussian.")
