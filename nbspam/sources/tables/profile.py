"""What the values of a column look like. Every guess about a header, a label or a text rests on this."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from nbspam.sources.tables.numbers import clean, is_missing, is_number
from nbspam.sources.tables.records import Row

SPAM_WORDS = {"spam", "ham", "junk", "垃圾", "垃圾邮件", "垃圾短信", "正常", "正常邮件", "正常短信"}
FLAGS = {"0", "1", "-1", "true", "false", "yes", "no", "是", "否"}
# With this many rows, every class is likely to have several.
MANY_ROWS = 20
# In a table of text, any more columns than this are one text that is cut up at its commas.
MOST_COLUMNS = 1_000

# Two Chinese characters count as a word.
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]{1,20}")
_SERIAL = re.compile(r"[!-~]*\d[!-~]*|[\d\s/:.-]+", re.ASCII)
_LONG_CELL = 100


def is_short(cell: str, words: int) -> bool:
    return len(cell) < _LONG_CELL and len(_WORD.findall(cell)) <= words


class Column:
    """The filled cells of one column in a sample of rows."""

    def __init__(self, rows: Sequence[Row], position: int) -> None:
        cells = (row.cells[position] for row in rows if position < len(row.cells))
        self.values = [value for cell in cells if (value := clean(cell) if len(cell) < _LONG_CELL else cell.strip())]
        self.size = len(self.values)
        self.distinct = set(self.values)
        self.is_flags = bool(self.values) and self.distinct <= FLAGS
        self.says_spam = self._most(value in SPAM_WORDS for value in self.values)
        self.repeats = 2 * len(self.distinct) <= self.size and self._most(is_short(value, 6) for value in self.values)
        self.holds_classes = self.says_spam or self.is_flags or self.repeats

    @cached_property
    def numeric_share(self) -> float:
        numbers = [is_number(value) for value in self.values if not is_missing(value)]
        return sum(numbers) / max(1, len(numbers))

    @property
    def is_short(self) -> bool:
        return bool(self.values) and all(is_short(value, 4) for value in self.distinct)

    @property
    def is_prose(self) -> bool:
        return self._most(not is_short(value, 2) for value in self.values)

    @property
    def is_serial(self) -> bool:
        """Whether it holds ids, dates or the like."""
        is_varied = bool(self.values) and not self.holds_classes
        return is_varied and all(len(value) < 50 and _SERIAL.fullmatch(value) for value in self.distinct)

    def _most(self, tests: Iterable[bool]) -> bool:
        return 2 * sum(tests) > self.size
