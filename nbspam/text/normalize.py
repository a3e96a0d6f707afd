"""One spelling for text that looks the same."""

import re
import unicodedata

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
_BLOCK = 2**18
_LEAST_SHARE = 200


def normalize(text: str) -> str:
    """NFKC, without invisible characters, and with one space for each run of white space.

    The text is cut to its limit only after the padding has gone, so that padding hides nothing.
    """
    if not text:
        return text
    if len(text) > _BLOCK:
        text = _opening(text)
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


def _are_normal(characters: str) -> bool:
    """Whether they stay as they are, next to any ASCII character."""
    return (
        characters.isprintable()
        and not re.search(_INVISIBLE, characters)
        and not any(map(unicodedata.combining, characters))
        and unicodedata.is_normalized("NFKC", characters)
    )


def normalize_fairly(texts: list[str]) -> str:
    """The texts as one. Where they pass the limit together the longest are cut, so that none crowds the others out."""
    if sum(map(len, texts)) + len(texts) <= limits.TEXT_CHARACTERS:
        return normalize(" ".join(texts))
    heads = [normalize(text) for text in texts]
    share = max(_fair_share(sorted(map(len, heads))), _LEAST_SHARE)
    # Padding may come before what matters or after it, so a text that is cut keeps both of its ends.
    shares = (
        head if len(head) < share else f"{head[: share // 2]} {normalize(text[-share:])[1 - share // 2 :]}"
        for text, head in zip(texts, heads, strict=True)
    )
    return _collapse(" ".join(shares))


def _fair_share(lengths: list[int]) -> int:
    """The greatest length to which all can be cut and fit the limit. `lengths` rise."""
    left = limits.TEXT_CHARACTERS - len(lengths)
    for done, length in enumerate(lengths):
        if length > (share := left // (len(lengths) - done)):
            return share
        left -= length
    return limits.TEXT_CHARACTERS


def _opening(text: str) -> str:
    """Enough of a long text to fill the limit. Taken whole, it would be copied several times."""
    opening = ""
    for start in range(0, len(text), _BLOCK):
        block = opening + re.sub(_INVISIBLE, "", text[start : start + _BLOCK])
        opening = _collapse(block) + " " * block[-1:].isspace()
        if len(opening) > limits.TEXT_CHARACTERS - 1:
            break
    return opening


def _collapse(text: str) -> str:
    most = limits.TEXT_CHARACTERS
    return " ".join(text.split(None, most)[:most])[:most]
