"""A table's header, found by the names that people give their columns."""

import re
from collections.abc import Sequence

from nbspam.sources.tables.cells import TITLE_ROWS, is_number, used_width
from nbspam.sources.tables.profile import Column, is_short
from nbspam.sources.tables.records import Row

# Earlier names win where a header has several.
LABEL_NAMES = (
    *("label", "labels", "class", "target", "isspam", "spamham", "hamspam", "category", "type", "tag", "v1"),
    *("标签", "標籤", "类别", "類別", "分类", "分類", "类型", "類型", "是否垃圾"),
)
TEXT_NAMES = (
    *("text", "body", "message", "content", "sms", "msg", "emailtext", "messagetext", "sentence", "review", "v2"),
    *("内容", "內容", "正文", "文本", "短信内容", "邮件内容", "短信", "消息"),
)
SUBJECT_NAMES = ("subject", "title", "主题", "主旨", "标题", "標題")

_SAMPLE_ROWS = 2_000


def name_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def find_name(header: Sequence[str], names: Sequence[str]) -> int | None:
    keys = [name_key(cell) if len(cell) < 100 else "" for cell in header]
    return next((keys.index(name) for name in names if name in keys), None)


def split_header(rows: list[Row], given: list[str]) -> tuple[list[str], list[Row]]:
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
    if not all(is_short(cell, 3) for cell in cells):
        return False
    below = [row.cells for row in rows[1:_SAMPLE_ROWS] if len(row.cells) >= used_width(cells)]
    label, text = find_name(cells, LABEL_NAMES), find_name(cells, TEXT_NAMES)
    named = text if label is None else label
    if named is None or any(name_key(other[named]) == name_key(cells[named]) for other in below):
        return False
    if label is not None or used_width(cells) != 2:
        return True
    beside = Column([other[1 - named] for other in below])
    if named == 0:
        return beside.holds_classes and cells[1].strip().casefold() not in beside.distinct
    return beside.is_serial and not is_number(cells[0])
