"""Bytes to text, where the label may be right, wrong or missing."""

import re
from functools import lru_cache

import webencodings

_EIGHT_BIT = ["gb18030", "big5hkscs", "cp1252"]
_WIDE_OR_SHIFTED = ["utf_16_le", "utf_16_be", "iso2022_jp", *_EIGHT_BIT]
# Mail means more by these labels than the web does.
_MAIL_CODECS = {"gbk": "gb18030", "cp936": "gb18030", "cp950": "big5hkscs", "hz-gb-2312": "hz", "utf-7": "utf-7"}
# Mail programs put these labels on anything, so each holds only if its text is not marked by mojibake: the pattern
# matches what a wrong reading is full of, and the number is how many characters past ASCII excuse one match.
_WRONG_CHINESE = ("[\ufffd\ue000-\uf8ff\u3040-\u30ff]", 50)
_DOUBTED = {"gb18030": _WRONG_CHINESE, "big5hkscs": _WRONG_CHINESE, "cp1252": ("[\xa1-\xff][^\0-\x7f]", 5)}
_SAMPLE_BYTES = 8_000


def decode(data: bytes, label: str = "") -> str:
    """The text that `data` holds. Bytes that fit no character become U+FFFD."""
    return decode_and_detect(data, label)[0]


def detect(data: bytes) -> str:
    """Name the Python codec of `data`, which may be only the start of a text."""
    return decode_and_detect(data)[1]


def decode_and_detect(data: bytes, label: str = "") -> tuple[str, str]:
    codec = _codec(label)
    is_wide_or_shifted = b"\0" in data[:_SAMPLE_BYTES] or b"\x1b$" in data[:_SAMPLE_BYTES]
    if codec in _DOUBTED and data.isascii() and not is_wide_or_shifted:
        return data.decode(), "utf-8"
    sample = data[:_SAMPLE_BYTES] if is_wide_or_shifted else _sample(data)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf-16"
    elif _is_utf8(sample, labelled_chinese=codec in ("gb18030", "big5hkscs")):
        codec = "utf-8-sig"
    elif codec in _DOUBTED:
        text = sample.decode(codec, "replace")
        if is_wide_or_shifted or _is_mojibake(text, *_DOUBTED[codec]):
            codec = _guess(sample, _WIDE_OR_SHIFTED if is_wide_or_shifted else _EIGHT_BIT) or _codec(label, "gb18030")
        elif len(sample) == len(data):
            return text, codec
    return data.decode(codec, "replace"), codec


def _guess(sample: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False)
    # A few characters often fit several charsets equally well, and then the commoner charset wins.
    best = min(matches, key=lambda own: (own.chaos, -own.coherence, candidates.index(own.encoding)), default=None)
    return best.encoding if best else None


@lru_cache
def _codec(label: str, default: str = "cp1252") -> str:
    """The codec to try if the text is not UTF-8. A label never goes to bytes.decode: "zlib" is a codec too."""
    label = label.lower()
    # Plain "utf-16" does not say which byte comes first.
    if label not in _MAIL_CODECS and label != "utf-16" and (known := webencodings.lookup(label)):
        name: str = known.codec_info.name
        return default if name in ("utf-8", "replacement", "x-user-defined") else _MAIL_CODECS.get(name, name)
    return _MAIL_CODECS.get(label, default)


def _sample(data: bytes) -> bytes:
    """A stretch that starts at the first byte past ASCII, and ends between characters where it can."""
    if len(data) <= _SAMPLE_BYTES:
        return data
    start = len(data) - len(data.lstrip(bytes(range(128))))
    sample = data[start : start + _SAMPLE_BYTES]
    return sample.rpartition(b"\n")[0] or sample


def _is_utf8(sample: bytes, labelled_chinese: bool) -> bool:
    """Whether it is UTF-8 but for a few broken bytes."""
    text = sample.decode("utf-8", "replace").removesuffix("\ufffd")
    broken = text.count("\ufffd")
    # A few GBK characters can be valid two-byte UTF-8: 谢谢 would read as лл.
    return _past_ascii(text) > 5 * broken and (not labelled_chinese or max(text.replace("\ufffd", "")) > "\u07ff")


def _is_mojibake(text: str, pattern: str, excused_by: int) -> bool:
    faults = len(re.findall(pattern, text))
    return faults > 0 and excused_by * faults > _past_ascii(text)


def _past_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))
