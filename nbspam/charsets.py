"""Bytes to text: by the label where there is a usable one, and else by a library's guess."""

import re
from encodings import aliases, normalize_encoding
from functools import lru_cache

import webencodings

_UTF8, _WESTERN, _CHINESE = "utf-8", "cp1252", ("gb18030", "big5hkscs")
# The commonest comes first. More candidates would only make the guess at a short text worse.
_EIGHT_BIT = [*_CHINESE, _WESTERN]
_WIDE_OR_SHIFTED = ["utf_16_le", "utf_16_be", "iso2022_jp", *_EIGHT_BIT]
# These name no one charset, or one that mail programs claim for any text.
_SAY_NOTHING = {"utf_8", "utf_16"}
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "cp950": "big5hkscs", "latin_1": _WESTERN}
# What text is full of under a wrong label. Western charsets define every byte, so there it is a run of accents and
# symbols that is longer than any word has.
_FAULTS = {
    _UTF8: "\ufffd",
    _WESTERN: "([\xa1-\xff])(?!\\1)[^\0-\xa0]{5}",
    **dict.fromkeys(_CHINESE, "[\ue000-\uf8ff\ufffd]"),
}
_CHARACTERS_PER_FAULT = 20
_SAMPLE_BYTES = 8_000


def decode(data: bytes, label: str = "") -> str:
    """The text that `data` holds. Bytes that fit no character become U+FFFD."""
    return decode_and_detect(data, label)[0]


def is_known(label: str) -> bool:
    return label.lower().startswith("utf") or _codec(label) is not None


def decode_and_detect(data: bytes, label: str = "") -> tuple[str, str]:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf-32" if data.startswith(b"\xff\xfe\0\0") else "utf-16"
        return data.decode(codec, "replace"), codec
    named, sample = _codec(label), _sample(data)
    codec = named if named and not _is_utf8(sample, named) else _UTF8
    text = sample.decode(codec, "replace")
    if codec in _FAULTS and not _fits(sample, text, codec):
        codec = _guess(sample) or named or _CHINESE[0]
    elif sample is data:
        return text.removeprefix("\ufeff"), codec
    return data.decode(codec, "replace").removeprefix("\ufeff"), codec


@lru_cache
def _codec(label: str) -> str | None:
    """The web's table knows what programs mean by a name, and Python's has the names that only mail uses."""
    name = normalize_encoding(label.lower()).removeprefix("x_")
    name = aliases.aliases.get(name, name)
    if name in _SAY_NOTHING:
        return None
    known = webencodings.lookup(label) or webencodings.lookup(re.sub("^(?:cp|ms|windows_)", "windows-", name))
    if known and known.name not in ("replacement", "x-user-defined"):
        name = known.codec_info.name
    elif not _is_mail_charset(name):
        return None
    return None if name == "utf-8" else _SUPERSETS.get(name, name)


def _is_mail_charset(name: str) -> bool:
    """Python also has codecs such as zlib and EBCDIC, which a mail reader would not use on a message's say-so."""
    try:
        return name in aliases.aliases.values() and (name.startswith("utf") or b"a".decode(name) == "a")
    except LookupError:
        return False


def _sample(data: bytes) -> bytes:
    """Whole lines from around the first byte past ASCII, since the bytes before it fit any label."""
    if len(data) <= _SAMPLE_BYTES:
        return data
    if data.isascii() or _is_wide_or_shifted(data[:_SAMPLE_BYTES]):
        return data[:_SAMPLE_BYTES]
    start = re.search(rb"[\x80-\xff]", data).start()  # type: ignore[union-attr]
    sample = data[start : start + _SAMPLE_BYTES]
    return sample.rpartition(b"\n")[0] or sample


def _is_utf8(sample: bytes, named: str) -> bool:
    """Other charsets hardly ever pass for UTF-8, but for a few Chinese characters: in GBK, 谢谢 would read as лл."""
    try:
        return len(text := sample.decode()) < len(sample) and (named not in _CHINESE or max(text) > "\u07ff")
    except UnicodeDecodeError as error:
        # The sample may end in the middle of a character.
        return error.reason == "unexpected end of data" and _is_utf8(sample[: error.start], named)


def _fits(sample: bytes, text: str, codec: str) -> bool:
    """Whether the sample reads as this text, but for a few broken characters."""
    if codec == _UTF8 and _is_utf8(sample, codec):
        return True
    if _is_wide_or_shifted(sample):
        return False
    faults = 0 if text.isascii() else len(re.findall(_FAULTS[codec], text))
    return not faults or faults * _CHARACTERS_PER_FAULT <= len(text) - len(text.encode("ascii", "ignore"))


def _is_wide_or_shifted(sample: bytes) -> bool:
    return b"\0" in sample or (b"\x1b" in sample and b"\x1b$" in sample)


def _guess(sample: bytes) -> str | None:
    candidates = _WIDE_OR_SHIFTED if _is_wide_or_shifted(sample) else _EIGHT_BIT
    # Bytes past ASCII that each stand alone are accents, though with the next letter they would also make Chinese.
    if candidates is _EIGHT_BIT and not re.search(rb"[\xa1-\xff][\x80-\xff]", sample):
        return _WESTERN
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False)
    # A few characters often fit several charsets equally well, and then the commoner charset wins.
    best = min(matches, key=lambda one: (one.chaos, -one.coherence, candidates.index(one.encoding)), default=None)
    return best.encoding if best else None
