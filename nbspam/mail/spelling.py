"""One spelling for text that reads the same: normal form, simplified script, and no disguises.

Also the breaks between Chinese words, as jieba finds them with its HMM off.
"""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby
from math import log
from typing import NamedTuple

from nbspam import limits

_INVISIBLE = (
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_ASCII = bytes(range(128))
_ASCII_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
_ASCII_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x1C), 0x7F])
# Written with two plain spaces first, the pattern is searched for as a string.
_SPACES = re.compile(b"   *")
# NFKC takes quadratic time on a long run of combining marks.
_NFKC_PIECE = 1_000

# The characters that jieba segments.
HAN_RUN = "([\u4e00-\u9fd5]+)"
# rjieba takes as long to load as the lexicon takes to cut this much.
_CHARACTERS_BEFORE_RJIEBA = 20_000

# Sentence punctuation and brackets are left out, because no word goes on across them.
_FILLERS = " *._~^|/\\#+=>&@$`'·•‧・—–※×○●◎◇◆□■△▲☆★♥❤✦✧✱✲✳∗-"
_LONGEST_FILLING = 9
# In UTF-8: the alphabets and marks of U+0180 to U+1FFF and U+A000 to U+AFFF, the marks at U+20D0 and U+FE20, and all
# past U+FFFF. A pattern for the characters themselves would take a millisecond to compile.
_UNUSUAL = rb"[\xc6-\xe1\xea\xf0][\x80-\xbf]+|\xe2\x83.|\xef\xb8."

_SMALL_CAPITALS = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯǫʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnopqqrstuvwyz")
_LOOK_ALIKES = {
    "Cyrillic": ("аԁеһіјкӏморԛгѕтсѵԝхуүьпАВСЕНҺІӀЈКМОРԚЅТѴԜХУҮ", "adehijklmopqrstcvwxyybnABCEHHIIJKMOPQSTVWXYY"),
    "Greek": ("αϲεηιϳκορτυνωχγΑΒϹΕϜΗΙͿΚΜΝΟΡΤΧΥΖ", "acenijkoptuvwxyABCEFHIJKMNOPTXYZ"),
    "Armenian": ("ցհոօզսԼՕՏՍ", "ghnoquLOSU"),
    "Cherokee": ("ᎪᏴᏟᎠᎬᏀᎻᎥᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᏃ", "ABCDEGHiJKLMPRSTVWZ"),
    "Lisu": ("ꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓣꓢꓔꓴꓦꓪꓫꓬꓜ", "ABCDEFGHIJKLMNOPRSTUVWXYZ"),
    "phonetic": ("ɑɡɩғ", "agif"),
}
_ALPHABETIC_WORD = "([A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u02af\u0370-\u058f\u13a0-\u13f5\u1e00-\u1fff\ua4d0-\ua4f7]+)"
_TO_LATIN = {ord(odd): latin for letters in _LOOK_ALIKES.values() for odd, latin in zip(*letters, strict=True)}


def normalize(text: str) -> str:
    """NFKC, without invisible characters, and with one space for each run of white space.

    The text is cut to its limit only after the padding has gone, so that padding hides nothing.
    """
    if not text:
        return text
    # Most Western mail has only a few characters past ASCII, and usually none of them needs any work.
    data = text.replace("\xa0", " ").encode(errors="ignore")
    if len(data) < 1.2 * len(text) and (data.isascii() or _are_normal(data.translate(None, _ASCII).decode())):
        spaced = _SPACES.sub(b" ", data.translate(_ASCII_SPACES, _ASCII_CONTROLS))
        return spaced.strip().decode()[: limits.TEXT_CHARACTERS]
    text = _collapse(re.sub(_INVISIBLE, "", text))
    pieces = [text[start : start + _NFKC_PIECE] for start in range(0, len(text), _NFKC_PIECE)]
    # These two steps are NFKC. Taken apart, the slow one is skipped for text that has nothing to compose.
    folded = "".join([unicodedata.normalize("NFC", unicodedata.normalize("NFKD", piece)) for piece in pieces])
    # A spacing accent, such as ´, has come apart into a space and a mark.
    return _collapse(folded) if folded.count(" ") != text.count(" ") else folded[: limits.TEXT_CHARACTERS]


def past_ascii(text: str) -> str:
    """Its characters past ASCII. Western text has only a few, and they tell whether all of it must be searched."""
    return "" if text.isascii() else text.encode(errors="ignore").translate(None, _ASCII).decode()


def has_han(text: str) -> bool:
    return any("\u4e00" <= char <= "\u9fd5" for char in text)


def _are_normal(characters: str) -> bool:
    """Whether they stay as they are, next to any ASCII character."""
    return (
        characters.isprintable()
        and not re.search(_INVISIBLE, characters)
        and not any(map(unicodedata.combining, characters))
        and unicodedata.is_normalized("NFKC", characters)
    )


def _collapse(text: str) -> str:
    most = limits.TEXT_CHARACTERS
    return " ".join(text.split(None, most)[:most])[:most]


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
        self._lexicon = lexicon and lexicon._replace(frequency=lru_cache(2**15)(lexicon.frequency))
        self._uncached, self._characters = lexicon, 0

    def __reduce__(self) -> tuple[object, ...]:
        return Segmenter, (self._uncached,), {"_characters": self._characters}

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
        if lexicon and (lexicon.customised or self._characters < _CHARACTERS_BEFORE_RJIEBA or _is_cramped()):
            return [" ".join(lexicon.cut(run)) for run in runs]
        import rjieba

        return " ".join(rjieba.cut("\n".join(runs), False)).split("\n")


@cache
def _is_cramped() -> bool:
    """rjieba would take a third of the memory that a mail server allows. The lexicon gives the same words."""
    from nbspam.workers import has_little_address_space

    return has_little_address_space()


def simplified(text: str) -> str:
    # GB2312 holds the simplified script, so most mail need not wait for OpenCC to load.
    if not has_han(rest := past_ascii(text)) or _fits_gb2312(rest) or _fits_gb2312("".join(re.findall(HAN_RUN, rest))):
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


def folded(text: str) -> str:
    """Normalised text with its disguised words spelt plainly. Real words of other languages stay as they are."""
    if not (rest := past_ascii(text)):
        return text
    unusual = set(b"".join(re.findall(_UNUSUAL, rest.encode())).decode())
    if any(map(_is_mark, unusual)):
        text = " ".join(map(_without_stray_marks, text.split(" ")))
    if any(ord(char) in _SMALL_CAPITALS for char in unusual):
        text = text.translate(_SMALL_CAPITALS)
    if any(ord(char) in _TO_LATIN for char in unusual):
        text = _without_look_alikes(text)
    return _without_filling(text) if has_han(rest) else text


def _without_filling(text: str) -> str:
    """Join the runs of Han characters that only spaces, stars or the like keep apart."""
    pieces = re.split(HAN_RUN, text)
    pieces[2:-1:2] = [gap if len(gap) > _LONGEST_FILLING or gap.strip(_FILLERS) else "" for gap in pieces[2:-1:2]]
    return "".join(pieces)


def _is_mark(char: str) -> bool:
    return char >= "\u0300" and unicodedata.category(char)[0] == "M"


def _is_latin(char: str) -> bool:
    return char < "\u0250" or "\u1e00" <= char < "\u1f00"


def _without_stray_marks(word: str) -> str:
    """Thai, Arabic and Indic letters need their marks. On a Latin letter, a real accent is composed with it by now."""
    kept, base = [], " "
    for char in word:
        if not _is_mark(char):
            base = char
        elif _is_latin(base) or not base.isalpha() or "\u4e00" <= base <= "\u9fd5" or ord(base) in _SMALL_CAPITALS:
            continue
        kept.append(char)
    if len(kept) == len(word):
        return word
    # The accents beside a stray mark are strays too, which happened to compose with their letters.
    return "".join(unicodedata.normalize("NFD", char)[0] if _is_latin(char) else char for char in kept)


def _without_look_alikes(text: str) -> str:
    """Words that can only be Russian, Greek and so on cut the text into stretches.

    One word that mixes alphabets gives its stretch away, so a word there that is all look-alikes is Latin too.
    """
    pieces = re.split(_ALPHABETIC_WORD, text)
    words: list[str] = []
    for is_foreign, group in groupby(pieces[1::2], key=_is_foreign):
        stretch = list(group)
        is_disguised = not is_foreign and any(map(_mixes_alphabets, stretch))
        words += [word.translate(_TO_LATIN) for word in stretch] if is_disguised else stretch
    pieces[1::2] = words
    return "".join(pieces)


def _is_foreign(word: str) -> bool:
    return not word.isascii() and not all(map(_is_latin, word.translate(_TO_LATIN)))


def _mixes_alphabets(word: str) -> bool:
    return not word.isascii() and len(set(map(_is_latin, word))) == 2
