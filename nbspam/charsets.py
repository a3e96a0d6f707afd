"""Bytes to text: by the label if it decodes them, and otherwise by chardet's guess."""

import re
from encodings import aliases, normalize_encoding
from functools import lru_cache

# More candidates would only make the guess at a short text worse.
_CANDIDATES = ("utf-8", "gb18030", "big5hkscs", "cp1252", "utf-16-le", "utf-16-be")
# These name no one charset, or one that mail programs claim for any text.
_SAY_NOTHING = ("ascii", "utf_16")
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "cp950": "big5hkscs", "latin_1": "cp1252"}
# Mail programs break lines in the middle of a character, which does not make the label wrong.
_CHARACTERS_PER_FAULT = 20


def decode(data: bytes, label: str = "") -> str:
    """The text that `data` holds. Bytes that fit no character become U+FFFD."""
    return decode_and_detect(data, label)[0]


def decode_and_detect(data: bytes, label: str = "") -> tuple[str, str]:
    """The text, and the codec that gave it. A byte order mark overrides the label, and no label means UTF-8."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf-32" if data.startswith(b"\xff\xfe\0\0") else "utf-16"
    else:
        codec = codec_of(label) or "utf-8"
    text = data.decode(codec, "replace")
    if not _is_sound(text):
        import chardet

        # It judges by the start, and lines of ASCII there fit any charset.
        sample = re.sub(rb"\A[\x01-\x7f]*\n(?!\0)", b"", data)
        guess = chardet.detect(sample, include_encodings=_CANDIDATES, no_match_encoding="gb18030", compat_names=False)
        codec = guess["encoding"] or codec
        text = data.decode(codec, "replace")
    return text.removeprefix("\ufeff"), codec


def _is_sound(text: str) -> bool:
    """Zeros are what UTF-16 leaves when it is read as anything else."""
    if "\ufffd" not in text and "\0" not in text:
        return True
    faults = text.count("\ufffd") + text.count("\0")
    return faults * _CHARACTERS_PER_FAULT <= len(text) - len(text.encode("ascii", "ignore"))


@lru_cache
def codec_of(label: str) -> str | None:
    """The web's table knows what programs mean by a name, and Python's has the names that only mail uses."""
    name = normalize_encoding(label.lower()).removeprefix("x_")
    name = aliases.aliases.get(name, name)
    if not name or name in _SAY_NOTHING:
        return None
    if name == "utf_8":
        return "utf-8"
    import webencodings

    known = webencodings.lookup(label) or webencodings.lookup(re.sub("^(?:cp|ms|windows_)", "windows-", name))
    if known and known.name not in ("replacement", "x-user-defined"):
        name = known.codec_info.name
    elif not _is_mail_charset(name):
        return None
    return _SUPERSETS.get(name, name)


def _is_mail_charset(name: str) -> bool:
    """Python also has codecs such as zlib and EBCDIC, which a mail reader would not use on a message's say-so."""
    try:
        return name in aliases.aliases.values() and (name.startswith("utf") or b"a".decode(name) == "a")
    except LookupError:
        return False
