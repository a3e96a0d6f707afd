"""Text to rows of cells, for a known separator.

The csv module cannot serve here: after a stray quote it swallows every row up to the next one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Row(NamedTuple):
    line: int
    cells: list[str]
    has_stray_quote: bool = False

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(1 for cell in self.cells if cell.strip())


def used_width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """Split text whose lines end in a newline. A quote that does not enclose a whole cell is an ordinary character."""
    ends = re.escape(separator) + r"\n"
    quoted = re.compile(rf' *"([^"]*(?:""[^"]*)*)" *(?=[{ends}])')
    plain = re.compile(rf"([^{ends}]*)")
    position, line = 0, 1
    while position < len(text):
        end = text.index("\n", position)
        if text.find('"', position, end) < 0:
            yield Row(line, text[position:end].split(separator))
        else:
            cells, has_stray_quote, end = _quoted_row(text, position, separator, quoted, plain)
            yield Row(line, cells, has_stray_quote)
            line += text.count("\n", position, end)
        position, line = end + 1, line + 1


def _quoted_row(
    text: str, position: int, separator: str, quoted: re.Pattern[str], plain: re.Pattern[str]
) -> tuple[list[str], bool, int]:
    cells: list[str] = []
    has_stray_quote = False
    while True:
        match = quoted.match(text, position)
        if match and not (separator == "\t" and _swallows_rows(match, cells)):
            cells.append(match[1].replace('""', '"'))
        else:
            match = plain.match(text, position)
            assert match
            cells.append(match[1])
            has_stray_quote |= '"' in match[1]
        if text[match.end()] == "\n":
            return cells, has_stray_quote, match.end()
        position = match.end() + 1


def _swallows_rows(match: re.Match[str], before: list[str]) -> bool:
    """Tell two stray quotes in a TSV from a cell of several lines: between stray quotes, the lines are rows."""
    first, *rest = match[1].split("\n")
    if not rest:
        return False
    if before and any(line.startswith(before[0] + "\t") for line in rest if before[0]):
        return True
    # The tab of the first or last row can lie outside the quotes.
    inner = rest if before else [first, *rest[:-1]]
    lines = [line for line in inner if line.strip()]
    return bool(lines) and all("\t" in line.lstrip() for line in lines)
