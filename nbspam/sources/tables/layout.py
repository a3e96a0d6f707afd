"""Which columns of a table to read."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nbspam.errors import DataError, UsageError
from nbspam.sources.tables.cells import is_number, used_width
from nbspam.sources.tables.header import LABEL_NAMES, SUBJECT_NAMES, TEXT_NAMES, find_name, split_header
from nbspam.sources.tables.profile import Column, label_candidates, text_candidates
from nbspam.sources.tables.records import Row

_SAMPLE_ROWS = 2_000
_SAMPLE_COLUMNS = 1_000
Profile = dict[int, Column]


class NumbersError(DataError):
    """A table holds no text at all."""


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
    header, body = split_header(rows, [column for column in (label_column, text_column) if column])
    if not body:
        raise DataError(f"{name} has no rows of data.")
    shown = header or body[0].cells
    label, text = _named(header, shown, name, label_column, text_column)
    width = max(used_width(header) or _usual_width(body), 1 + (label or 0), 1 + (text or 0))
    profile = _profile(body, width, bool(header))
    # In a list of texts with no labels, a comma is only a comma.
    is_list = not (header or separator == "\t" or any(c.holds_classes or c.is_serial for c in profile.values()))
    if not needs_label and (width == 1 or is_list):
        return Layout(header, body, 1, None, 0)
    if label is None and (needs_label or text is None):
        label = _guess_label(profile, text, shown, name, needs_label)
    if text is None and separator == "\t" and not header and label == 0 and _is_one_text(profile):
        return Layout(header, body, 2, 0, 1)
    if text is None:
        text = _guess_text(profile, label, shown, name)
    subject = None if text_column else find_name(header, SUBJECT_NAMES)
    return Layout(header, body, width, label, text, None if subject in (label, text) else subject)


def _named(
    header: list[str], shown: list[str], name: str, label_column: str | None, text_column: str | None
) -> tuple[int | None, int | None]:
    """Return the label and text columns that the options name, or else the header."""
    label = _given(label_column, header, shown, name) if label_column else find_name(header, LABEL_NAMES)
    text = _given(text_column, header, shown, name) if text_column else find_name(header, TEXT_NAMES)
    if label is None or label != text:
        return label, text
    if label_column and text_column:
        raise UsageError("--label-column and --text-column name the same column.")
    return (label, None) if label_column else (None, text)


def _guess_label(profile: Profile, text: int | None, shown: list[str], name: str, is_needed: bool) -> int | None:
    if len(profile) == 1:
        raise DataError(
            f"{name} has one column. Write each row as a label, a tab and the text, "
            "or for one message a line use --lines with --spam and --ham."
        )
    others = {index: column for index, column in profile.items() if index != text}
    found = label_candidates(others, has_text=text is None)
    if len(found) == 1:
        return found[0]
    if not is_needed:
        return None
    _refuse_numbers(profile, len(profile) - 1, name)
    raise _unclear("label", found, shown, name)


def _guess_text(profile: Profile, label: int | None, shown: list[str], name: str) -> int:
    _refuse_numbers(profile, label, name)
    others = {index: column for index, column in profile.items() if index != label}
    found = list(others) if len(others) == 1 else text_candidates(others)
    if len(found) != 1:
        raise _unclear("text", found, shown, name)
    return found[0]


def _usual_width(rows: list[Row]) -> int:
    """Count the columns of a table with no header. Rows grow wider where a text has an unquoted separator."""
    sample = rows[:_SAMPLE_ROWS]
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    width = min((width for width, count in widths.items() if 10 * count >= len(sample)), default=min(widths, default=1))
    used = sorted(used_width(row.cells) for row in sample)
    return min(width, max(2, used[len(used) // 2]))


def _profile(rows: list[Row], width: int, has_header: bool) -> Profile:
    # Tables are often sorted by class, so the sample is spread over all the rows.
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    # The first row may be a header with unknown names, which would hide that a column is numbers.
    if not has_header and len(sample) > 2 and _hides_numbers(sample):
        sample = sample[1:]
    even = [row.cells for row in sample if used_width(row.cells) <= width] or [row.cells for row in sample]
    indexes = range(min(width, _SAMPLE_COLUMNS))
    return {index: Column([cells[index] for cells in even if index < len(cells)]) for index in indexes}


def _hides_numbers(rows: list[Row]) -> bool:
    return not any(map(is_number, rows[0].cells)) and any(
        all(index < len(row.cells) and is_number(row.cells[index] or "0") for row in rows[1:])
        for index in range(len(rows[0].cells))
    )


def _is_one_text(profile: Profile) -> bool:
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


def _refuse_numbers(profile: Profile, label: int | None, name: str) -> None:
    features = [column for index, column in profile.items() if index != label and column.size]
    if features and all(column.is_numeric for column in features):
        raise NumbersError(f"{name} is a table of numbers, with no column of text. Use --method gaussian.")


def _unclear(role: str, found: list[int], shown: list[str], name: str) -> DataError:
    choices = _describe(found or range(len(shown)), shown)
    return DataError(f"{name}: cannot tell which column is the {role}, of {choices}. Name it with --{role}-column.")


def _describe(indexes: Iterable[int], cells: list[str]) -> str:
    return ", ".join(f"{index + 1} {cells[index].strip()[:30]!r}" for index in indexes if index < min(len(cells), 20))
