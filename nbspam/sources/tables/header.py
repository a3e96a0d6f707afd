"""A table's header, found by the names that people give their columns, or by how it differs from the rows below."""

import re
from collections.abc import Sequence

from nbspam.sources.tables.cells import SAMPLE_ROWS, TITLE_ROWS, Sheet
from nbspam.sources.tables.numbers import clean, is_missing, is_number
from nbspam.sources.tables.profile import MANY_ROWS, MOST_COLUMNS, SPAM_WORDS, Column, is_short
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

# The weights of the signs that a first row is a header. One clear sign is enough, and so are two hints.
_HINT, _CLEAR, _STRONG = 1, 2, 4


def name_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", clean(cell[:200]))


def find_name(header: Sequence[str], names: Sequence[str]) -> int | None:
    keys = list(map(name_key, header))
    return next((keys.index(name) for name in names if name in keys), None)


def with_header(sheet: Sheet, *options: str | None) -> Sheet:
    """Take the header out of the rows, along with any notes above it. `options` name or number some columns."""
    if sheet.header:
        return sheet
    wanted = {clean(option) for option in options if option and not option.isdecimal()}
    sample = sheet.rows[:SAMPLE_ROWS]
    for index, row in enumerate(sample[:TITLE_ROWS]):
        if wanted <= set(map(clean, row.cells)) if wanted else _names_label_and_text(sample, index):
            return sheet.headed_by(index)
    return sheet.headed_by(0) if sample and _is_header(sample[0].cells, sample[1:]) else sheet


def _names_label_and_text(rows: list[Row], index: int) -> bool:
    if None in (find_name(rows[index].cells, LABEL_NAMES), find_name(rows[index].cells, TEXT_NAMES + SUBJECT_NAMES)):
        return False
    # Rows of data above a header, as when two files are joined, share their labels with the rows below it.
    return not index or Column(rows[:index], 0).distinct.isdisjoint(Column(rows[index + 1 :], 0).distinct)


def _is_header(cells: list[str], rows: list[Row]) -> bool:
    others = [row for row in rows if row.cells != cells]
    row_recurs = len(others) < len(rows)
    pairs = [(clean(cell), Column(others, position)) for position, cell in enumerate(cells[:MOST_COLUMNS])]
    new_names = [name_key(name) if name not in column.distinct else "" for name, column in pairs]
    if find_name(new_names, LABEL_NAMES) is not None:
        return all(is_short(name, 3) or not column.is_prose for name, column in pairs)
    weight = sum(_weight(name, column, row_recurs) for name, column in pairs)
    weight += _HINT * any(name and is_short(name, 2) and column.is_prose for name, column in pairs)
    if (text := find_name(new_names, TEXT_NAMES)) is not None:
        # In a row of a label and a text, "sms" may be the label and "message" the whole text.
        is_prose = pairs[text][1].is_prose
        weight += _STRONG + _HINT if len(cells) != 2 or (text == 0 and is_prose) else _HINT * is_prose
    return weight >= _CLEAR or (not row_recurs and _is_numbered([pair for pair in pairs if pair[0]]))


def _weight(name: str, column: Column, row_recurs: bool) -> int:
    """How much a cell of the first row looks like the name of the column below it, or if negative, like a value."""
    if is_number(name) or name in column.distinct:
        return -_STRONG - _HINT
    if column.numeric_share >= 0.5 or column.is_flags:
        if is_missing(name):  # A gap, unless it is the blank that pandas and R put above their row numbers.
            return _HINT if not name and column.values[:2] in (["0", "1"], ["1", "2"]) else -_CLEAR
        return _CLEAR + _HINT if column.size > 1 else _HINT
    if name in SPAM_WORDS or (column.is_prose and not column.repeats and not is_short(name, 3)):
        return -_STRONG
    if name and column.holds_classes and not row_recurs:
        is_clear = column.size >= MANY_ROWS or (column.says_spam and len(column.distinct) > 1)
        return _CLEAR if is_clear else _HINT * (not column.is_prose)
    return _HINT * name.isalpha() if column.is_serial else -_HINT * (not is_short(name, 2))


def _is_numbered(pairs: list[tuple[str, Column]]) -> bool:
    """pandas numbers the columns that have no names, from 0. A last one that holds the labels may have a name."""
    if len(pairs) < 2 or any(name != str(position) for position, (name, _) in enumerate(pairs[:-1])):
        return False
    name, last = pairs[-1]
    # A first row of "0" and a text is a message labelled 0.
    are_labels = last.is_short and len(last.distinct) < last.size and not (len(pairs) == 2 and pairs[0][1].is_flags)
    return name not in last.distinct and (are_labels or (name == str(len(pairs) - 1) and last.numeric_share < 0.5))
