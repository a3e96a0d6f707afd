"""Bytes to text, where the label may be right, wrong or missing."""

import codecs
import re
from functools import lru_cache

import webencodings

_CANDIDATES = ["utf_8", "gb18030", "big5hkscs", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "iso2022_jp"]
# Mail means more by these labels than the web does.
_MAIL_CODECS = {"gbk": "gb18030", "cp936": "gb18030", "cp950": "big5hkscs", "hz-gb-2312": "hz", "utf-7": "utf-7"}
# Mail programs put these labels on anything, so they hold only if the text does not come out as mojibake.
_DOUBTED = {"utf-8", "cp1252", "gb18030", "big5hkscs"}
_MOJIBAKE = "[\0\x1b\ufffd\ue000-\uf8ff\u3040-\u30ff]|[\xa1-\xff]{3}"
_SAMPLE_BYTES = 8_000


def decode(data: bytes, label: str = "") -> str:
    """The text that `data` holds. Bytes that fit no character become U+FFFD."""
    return decode_and_detect(data, label)[0]


def detect(data: bytes) -> str:
    """Name the Python codec of `data`, which may be only the start of a text."""
    return decode_and_detect(data)[1]


def decode_and_detect(data: bytes, label: str = "") -> tuple[str, str]:
    codec = _codec(label)
    if codec in _DOUBTED and data.isascii() and b"\0" not in data and b"\x1b$" not in data:
        return data.decode(), "utf-8"
    sample = _sample(data)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf-16"
    elif _is_utf8(sample, labelled_chinese=codec in ("gb18030", "big5hkscs")):
        codec = "utf-8-sig"
    elif codec in _DOUBTED:
        text = sample.decode(codec, "replace")
        if not _reads_well(text):
            from charset_normalizer import from_bytes

            guess = from_bytes(sample, cp_isolation=_CANDIDATES, preemptive_behaviour=False).best()
            codec = guess.encoding if guess else _codec(label, default="gb18030")
        elif len(sample) == len(data):
            return text, codec
    return data.decode(codec, "replace"), codec


@lru_cache
def _codec(label: str, default: str = "utf-8") -> str:
    # A label never goes to bytes.decode as it is: "zlib" and "unicode_escape" are codecs too.
    label = label.lower()
    if label not in _MAIL_CODECS and (known := webencodings.lookup(label)):
        name: str = known.codec_info.name
        return default if name in ("replacement", "x-user-defined") else _MAIL_CODECS.get(name, name)
    return _MAIL_CODECS.get(label, default)


def _sample(data: bytes) -> bytes:
    """A stretch that starts at the first byte past ASCII, and ends between characters where it can."""
    if len(data) <= _SAMPLE_BYTES or b"\0" in data[:_SAMPLE_BYTES]:
        return data[:_SAMPLE_BYTES]
    start = len(data) - len(data.lstrip(bytes(range(128))))
    sample = data[start : start + _SAMPLE_BYTES] or data[:_SAMPLE_BYTES]
    return sample.rpartition(b"\n")[0] or sample


def _is_utf8(sample: bytes, labelled_chinese: bool) -> bool:
    try:
        text, _ = codecs.utf_8_decode(sample)
    except UnicodeDecodeError:
        return False
    # A few GBK characters can be valid two-byte UTF-8: 谢谢 would read as лл.
    return not text.isascii() and (not labelled_chinese or max(text) > "\u07ff")


def _reads_well(text: str) -> bool:
    faults = len(re.findall(_MOJIBAKE, text))
    return not faults or 50 * faults <= len(text) - len(text.encode("ascii", "ignore"))
