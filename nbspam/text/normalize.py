"""One spelling for text that looks the same."""

import re
import unicodedata

from nbspam import limits

_INVISIBLE = (
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
# NFKC takes quadratic time on a long run of combining marks.
_NFKC_PIECE = 1_000


def normalize(text: str) -> str:
    """NFKC, without invisible characters, and with one space for each run of white space.

    The text is cut to its limit only after the padding has gone, so that padding hides nothing.
    """
    if text.isascii() and (plain := _collapse(text)).isprintable():
        return plain
    text = _collapse(re.sub(_INVISIBLE, "", text))
    pieces = (text[start : start + _NFKC_PIECE] for start in range(0, len(text), _NFKC_PIECE))
    # These two steps are NFKC. Taken apart, the slow one is skipped for text that has nothing to compose.
    folded = "".join([unicodedata.normalize("NFC", unicodedata.normalize("NFKD", piece)) for piece in pieces])
    return _collapse(folded)


def _collapse(text: str) -> str:
    most = limits.TEXT_CHARACTERS
    return " ".join(text.split(None, most)[:most])[:most]
