"""Chinese words as jieba cuts them with its HMM off, and traditional characters as simplified ones."""

import os
import re
from collections.abc import Callable
from functools import cache, lru_cache
from math import log
from typing import NamedTuple

# The characters that jieba segments.
HAN_RUN = "([\u4e00-\u9fd5]+)"
# rjieba takes as long to load as the lexicon takes to cut this much.
_CHARACTERS_BEFORE_RJIEBA = 20_000


class Lexicon(NamedTuple):
    """A jieba dictionary that is ready to use at once."""

    frequency: Callable[[str], int | None]
    """A word's count, 0 for two or more characters that only start a word, and None for anything else."""
    total: int
    customised: bool = False

    def cut(self, run: str) -> list[str]:
        """The most probable words. jieba's own code for this takes longer to import than a mail takes to classify."""
        log_total = log(self.total)
        best = [(0.0, 0)] * (len(run) + 1)
        for start in reversed(range(len(run))):
            routes = []
            for end in range(start + 1, len(run) + 1):
                frequency = self.frequency(run[start:end])
                if frequency is None and end > start + 1:
                    break
                if frequency:
                    routes.append((log(frequency) - log_total + best[end][0], end))
            best[start] = max(routes, default=(best[start + 1][0] - log_total, start + 1))
        words, start = [], 0
        while start < len(run):
            words.append(run[start : best[start][1]])
            start = best[start][1]
        return words


class Segmenter:
    """Cuts with the model's lexicon, which starts at once, until rjieba, which runs faster, repays its start-up."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self._lexicon = lexicon and lexicon._replace(frequency=lru_cache(2**18)(lexicon.frequency))
        self._characters = 0

    def warm(self) -> None:
        """Expect bulk work."""
        self._characters = _CHARACTERS_BEFORE_RJIEBA

    def spaced(self, text: str) -> str:
        """The text with a space on each side of every Chinese word."""
        parts = re.split(HAN_RUN, text)
        if runs := parts[1::2]:
            parts[1::2] = self._cut(runs)
        return " ".join(parts)

    def _cut(self, runs: list[str]) -> list[str]:
        self._characters += sum(map(len, runs))
        lexicon = self._lexicon
        if lexicon and (lexicon.customised or self._characters < _CHARACTERS_BEFORE_RJIEBA):
            return [" ".join(lexicon.cut(run)) for run in runs]
        import rjieba

        return " ".join(rjieba.cut("\n".join(runs), False)).split("\n")


def simplified(text: str) -> str:
    # GB2312 holds the simplified script, so most mail need not wait for OpenCC to load.
    if text.isascii() or _fits_gb2312(text) or _fits_gb2312("".join(re.findall(HAN_RUN, text))):
        return text
    return _converter()(text)


def _fits_gb2312(text: str) -> bool:
    try:
        text.encode("gb2312")
    except UnicodeEncodeError:
        return False
    return True


@cache
def _converter() -> Callable[[str], str]:
    import opencc

    # Given only the name, OpenCC would prefer a t2s.json in the working directory.
    settings = os.path.join(os.path.dirname(opencc.__file__), "clib", "share", "opencc", "t2s.json")
    convert: Callable[[str], str] = opencc.OpenCC(settings).convert
    return convert
