"""Undo the spellings that a person reads through but that would cut a word apart, or make it another word."""

import re
import unicodedata
from itertools import groupby

from nbspam.text.chinese import HAN_RUN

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


def folded(text: str) -> str:
    """Normalised text with its disguised words spelt plainly. Real words of other languages stay as they are."""
    if text.isascii():
        return text
    unusual = set(b"".join(re.findall(_UNUSUAL, text.encode(errors="ignore"))).decode())
    if any(map(_is_mark, unusual)):
        text = " ".join(map(_without_stray_marks, text.split(" ")))
    if any(ord(char) in _SMALL_CAPITALS for char in unusual):
        text = text.translate(_SMALL_CAPITALS)
    if any(ord(char) in _TO_LATIN for char in unusual):
        text = _without_look_alikes(text)
    return _without_filling(text)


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
