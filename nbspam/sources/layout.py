"""Where a table's header is, and which of its columns to read."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nbspam.errors import DataError, UsageError
from nbspam.sources import columns
from nbspam.sources.cells import TITLE_ROWS, is_number, used_width
from nbspam.sources.columns import LABEL_NAMES, SUBJECT_NAMES, TEXT_NAMES, Column, find_name, name_key
from nbspam.sources.records import Row

_SAMPLE_ROWS = 2_000


class Layout(NamedTuple):
    header: list[str]
    body: list[Row]
    width: int
    label: int | None
    text: int
    subject: int | None = None


def find_layout(
    rows: list[Row], separator: str, name: str, label_column: str | None, text_column: str | None, needs_label: bool
) -> Layout:
    header, body = _split_header(rows, [column for column in (label_column, text_column) if column])
    if not body:
        raise DataError(f"{name} has no rows of data.")
    width = used_width(header) or _usual_width(body)
    shown = header or body[0].cells
    label = _given(label_column, header, shown, name) if label_column else find_name(header, LABEL_NAMES)
    text = _given(text_column, header, shown, name) if text_column else find_name(header, TEXT_NAMES)
    if label is not None and label == text:
        if label_column and text_column:
            raise UsageError("--label-column and --text-column name the same column.")
        label, text = (label, None) if label_column else (None, text)
    width = max(width, 1 + (label or 0), 1 + (text or 0))
    if width == 1:
        if needs_label:
            raise DataError(
                f"{name} has one column. Write each row as a label, a tab and the text, "
                "or for one message a line use --lines with --spam and --ham."
            )
        return Layout(header, body, 1, None, 0)

    profile = _profile(body, width, bool(header))
    if label is None:
        found = columns.label_candidates({i: column for i, column in profile.items() if i != text})
        if len(found) == 1:
            label = found[0]
        elif needs_label:
            _refuse_numbers(profile, len(profile) - 1, name)
            raise _unclear("label", found, shown, name)
    if text is None:
        _refuse_numbers(profile, label, name)
        found = columns.text_candidates({i: column for i, column in profile.items() if i != label})
        if separator == "\t" and not header and label == 0 and _is_one_text(profile):
            width, found = 2, [1]
        if len(found) != 1 and width > 2:
            raise _unclear("text", found, shown, name)
        text = found[0] if len(found) == 1 else _other(label, shown, name)
    subject = None if text_column else find_name(header, SUBJECT_NAMES)
    return Layout(header, body, width, label, text, None if subject in (label, text) else subject)


def _other(label: int | None, shown: list[str], name: str) -> int:
    if label is None:
        raise _unclear("text", [], shown, name)
    return 1 - label


def _split_header(rows: list[Row], given: list[str]) -> tuple[list[str], list[Row]]:
    """Find a header by its names. Whatever stands above it is a title."""
    wanted = {cell.strip().casefold() for cell in given if not cell.isdecimal()}
    head = rows[:TITLE_ROWS]
    for index, row in enumerate(head):
        cells = {cell.strip().casefold() for cell in row.cells}
        if (wanted and wanted <= cells) or (not wanted and _has_both_names(row) and _are_notes(rows, index)):
            return row.cells, rows[index + 1 :]
    if rows and _has_one_name(rows):
        return rows[0].cells, rows[1:]
    return [], rows


def _has_both_names(row: Row) -> bool:
    return None not in (find_name(row.cells, LABEL_NAMES), find_name(row.cells, TEXT_NAMES + SUBJECT_NAMES))


def _are_notes(rows: list[Row], count: int) -> bool:
    """Rows of data above a header, as when two files are joined, share their labels with the rows below it."""
    above = {row.cells[0].strip().casefold() for row in rows[:count]} - {""}
    return above.isdisjoint(row.cells[0].strip().casefold() for row in rows[count + 1 : _SAMPLE_ROWS])


def _has_one_name(rows: list[Row]) -> bool:
    """One known name makes a header only where it cannot be a label, or a one-word text beside a label."""
    cells = rows[0].cells
    if not all(columns.is_short(cell, 3) for cell in cells):
        return False
    label = find_name(cells, LABEL_NAMES)
    if label is not None:
        below = [name_key(row.cells[label]) for row in rows[1:_SAMPLE_ROWS] if label < len(row.cells)]
        return name_key(cells[label]) not in below
    text = find_name(cells, TEXT_NAMES)
    return text == 0 or (text is not None and name_key(cells[0]) in ("", "id", "index", "序号", "编号"))


def _usual_width(rows: list[Row]) -> int:
    """Count the columns of a table with no header. Rows grow wider where a text has an unquoted separator."""
    sample = rows[:_SAMPLE_ROWS]
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    width = min((width for width, count in widths.items() if 10 * count >= len(sample)), default=min(widths, default=1))
    while width > 2 and 2 * sum(used_width(row.cells) >= width for row in sample) < len(sample):
        width -= 1
    return width


def _profile(rows: list[Row], width: int, has_header: bool) -> dict[int, Column]:
    # Tables are often sorted by class, so the sample is spread over all the rows.
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    # The first row may be a header with unknown names, which would hide that a column is numbers.
    if not has_header and len(sample) > 2 and _hides_numbers(sample):
        sample = sample[1:]
    even = [row.cells for row in sample if used_width(row.cells) <= width] or [row.cells for row in sample]
    return {index: Column([cells[index] for cells in even if index < len(cells)]) for index in range(width)}


def _hides_numbers(rows: list[Row]) -> bool:
    return not any(map(is_number, rows[0].cells)) and any(
        all(index < len(row.cells) and is_number(row.cells[index] or "0") for row in rows[1:])
        for index in range(len(rows[0].cells))
    )


def _is_one_text(profile: dict[int, Column]) -> bool:
    """Tell whether the columns after the first are pieces of a text that has tabs in it."""
    rest = list(profile.values())[1:]
    return not any(column.is_numeric or column.is_serial or column.repeats for column in rest)


def _given(column: str, header: list[str], shown: list[str], name: str) -> int:
    names = [cell.strip().casefold() for cell in header]
    if column.isdecimal() and 1 <= int(column) <= len(shown):
        return int(column) - 1
    if column.strip().casefold() in names:
        return names.index(column.strip().casefold())
    raise UsageError(f'{name} has no column "{column}". Its columns are {_describe(range(len(shown)), shown)}.')


def _refuse_numbers(profile: dict[int, Column], label: int | None, name: str) -> None:
    features = [column for index, column in profile.items() if index != label and column.size]
    if features and all(column.is_numeric for column in features):
        raise DataError(f"{name} is a table of numbers, with no column of text. Use --method gaussian.")


def _unclear(role: str, found: list[int], shown: list[str], name: str) -> DataError:
    choices = _describe(found or range(len(shown)), shown)
    return DataError(f"{name}: cannot tell which column is the {role}, of {choices}. Name it with --{role}-column.")


def _describe(indexes: Iterable[int], cells: list[str]) -> str:
    return ", ".join(f"{index + 1} {cells[index].strip()[:30]!r}" for index in indexes if index < min(len(cells), 20))
