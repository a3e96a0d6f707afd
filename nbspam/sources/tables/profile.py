"""Which columns of a table hold the label and the text, judged by their values."""

import re
from collections.abc import Sequence

from nbspam.sources.tables.cells import is_number

_SPAM_WORDS = {"spam", "ham", "junk", "垃圾", "垃圾邮件", "垃圾短信", "正常", "正常邮件", "正常短信"}
_FLAGS = {"0", "1", "-1", "true", "false", "yes", "no", "是", "否"}
# Two Chinese characters count as a word.
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]{1,20}")
_SERIAL = re.compile(r"[!-~]*\d[!-~]*|[\d\s/:.-]+", re.ASCII)
# With fewer rows than this, a class may well have only one.
_FEW_ROWS = 8
_MANY_ROWS = 20


def is_short(cell: str, words: int) -> bool:
    return len(cell) < 100 and len(_WORD.findall(cell)) <= words


class Column:
    """What the values of one column look like. Letter case makes no difference."""

    def __init__(self, cells: Sequence[str]) -> None:
        values = [value for cell in cells if (value := cell.strip().casefold())]
        self.size = len(values)
        self.distinct = set(values)
        self.repeats = (
            0 < 2 * len(self.distinct) <= self.size and 2 * sum(is_short(value, 6) for value in values) > self.size
        )
        self.is_short = bool(values) and all(is_short(value, 4) for value in self.distinct)
        self.is_numeric = bool(values) and all(map(is_number, self.distinct))
        self.says_spam = 2 * sum(value in _SPAM_WORDS for value in values) > self.size
        self.is_flags = bool(values) and self.distinct <= _FLAGS
        self.holds_classes = self.says_spam or self.is_flags or self.repeats
        self.is_serial = (
            bool(values)
            and not (self.repeats or self.is_flags)
            and all(len(value) < 50 and _SERIAL.fullmatch(value) for value in self.distinct)
        )


def label_candidates(columns: dict[int, Column], has_text: bool) -> list[int]:
    """Return the columns that may be the label. More than one means that the table is ambiguous."""
    if has_text and len(columns) == 2:
        return _label_of_pair(columns)
    items = columns.items()
    return (
        [index for index, column in items if column.says_spam]
        or [index for index, column in items if (column.repeats or column.is_flags) and len(column.distinct) > 1]
        or [index for index, column in items if column.is_short and not column.is_serial and column.size < _FEW_ROWS]
    )


def text_candidates(columns: dict[int, Column]) -> list[int]:
    """Return the columns that may be the text: those of prose, else those of any words."""
    words = [index for index, column in columns.items() if column.size and not column.is_numeric]
    varied = [index for index in words if not (columns[index].is_serial or columns[index].repeats)]
    return [index for index in varied if not columns[index].is_short] or varied or words


def _label_of_pair(columns: dict[int, Column]) -> list[int]:
    """The label comes first, unless the values show that it does not."""
    (left, first), (right, second) = columns.items()
    if first.says_spam or first.is_flags:
        return [left]
    if second.says_spam:
        return [right]
    if first.repeats:
        return [left]
    if second.is_numeric and (second.is_flags or second.repeats):
        return [right]
    if first.is_short and first.size < _FEW_ROWS:
        return [left]
    if second.repeats or (second.is_short and not first.is_short and second.size <= _MANY_ROWS):
        return [right]
    return [left] if first.size <= _MANY_ROWS and first.is_short and not first.is_serial else []


def looks_like_header(label: str, text: str, labels: Sequence[str], texts: Sequence[str]) -> bool:
    """Tell whether a first row with unknown names is a header, from its label and text and those below it."""
    below = Column(labels)
    key = label.strip().casefold()
    if key in below.distinct or key in _FLAGS or is_number(key) or len(below.distinct) < 2 or not is_short(text, 3):
        return False
    if below.is_flags or below.is_numeric:
        return True
    if key in _SPAM_WORDS or not is_short(text, 2):
        return False
    is_prose = 2 * sum(not is_short(cell, 2) for cell in texts) > len(texts)
    return below.distinct <= _SPAM_WORDS or (below.repeats and (is_prose or below.size >= _MANY_ROWS))
