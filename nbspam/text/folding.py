"""Undo the spellings that a person reads through but that would cut a word apart, or make it another word."""

import re
import unicodedata
from itertools import groupby

_HAN = "[\u4e00-\u9fd5]"
# Sentence punctuation and brackets are left out, because no word goes on across them.
_FILLER = "[ *._~^|/\\\\#+=>&@$`'·•‧・—–※×○●◎◇◆□■△▲☆★♥❤✦✧✱✲✳∗-]"
# The pattern starts with a filler, not with a look behind, so that the search can skip to the next one.
_FILLER_BETWEEN_HAN = f"{_FILLER}(?<={_HAN}.){_FILLER}{{0,8}}+(?={_HAN})"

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
    unusual = _unusual_characters(text)
    if any(map(_is_mark, unusual)):
        text = " ".join(map(_without_stray_marks, text.split(" ")))
    if any(ord(char) in _SMALL_CAPITALS for char in unusual):
        text = text.translate(_SMALL_CAPITALS)
    if any(ord(char) in _TO_LATIN for char in unusual):
        text = _without_look_alikes(text)
    return re.sub(_FILLER_BETWEEN_HAN, "", text)


def _unusual_characters(text: str) -> set[str]:
    """Those that are neither Western nor Chinese. There are usually none."""
    return set(re.findall("[^\0-\u017f\u2010-\u205e\u3000-\u3029\u4e00-\u9fd5]", text))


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
