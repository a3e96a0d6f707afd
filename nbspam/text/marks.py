"""The tags that other filters put in a subject. Learned, they would stand in for the mail itself."""

import re
from functools import cache

from nbspam.text import headers

# Every tag has one of these, so most subjects need no pattern compiled.
_HINTS = "spam|junk|bulk|phish|susp|massmail|垃圾|广告|廣告|可疑|钓鱼|釣魚"
_HINT = re.compile(_HINTS)
_CODECS = ("utf-8", "gb18030", "big5")

_HEDGE = (
    r"(?:(?:possibl[ey]|probabl[ey]|potential(?:ly)?|likely|suspect(?:ed)?|suspicious|may ?be|marked as|detected"
    r"|certain(?:ly)?|definite(?:ly)?|high|low|norton anti|(?-i:[\w.]{1,20}(?=.SPAM)))[ :_-]{0,2})?"
)
_SCORE = r"(?:[ :=,_-]{0,3}\(?(?:(?:score|hits|level)[ :=]{0,2})?(?:[-+]?\d[\d.,/]{0,12}%?|high|medium|med|low)\)?)?"
_CHINESE = (
    "(?:疑似|可疑|可能[是为為]?|疑[是为為])?"
    "(?:垃圾(?:[邮郵]件|信件?|广告|廣告)?|(?:广告|廣告|可疑|钓鱼|釣魚)(?:[邮郵]件|信件?))"
)
_VERDICT = (
    rf"(?:{_HEDGE}(?:spam|junk|bulk|phish(?:ing)?|massmail)"
    r"(?:[ _-]?(?:e-?mail|mail|message|suspect(?:ed)?|detected|warning|alert|verdacht))?"
    rf"|suspect(?:ed)?|suspicious|{_CHINESE})[?!？]{{0,3}}{_SCORE}"
)
_OPENING = r"(?:[\[({<［（【〔《*+=#!?~_-] ?){1,12}"
_CLOSING = r"(?:[ :*+=#!?~_-]{0,30}[\])}>］）】〕》]{1,3}\*{0,12}|(?: \*(?= |$)){2,12}| ?[*+=#~]{1,12}| ?[!_-]{2,12})"
_FENCED = rf"{_OPENING}{_VERDICT}{_CLOSING}(?: ?[(\[][-+]?\d+[.,][\d./]+[)\]])?"
# With no fence, only a colon or capitals tell a tag from a subject that is about spam.
_BARE = rf"(?:{_HEDGE}spam|{_CHINESE}(?<!垃圾))[?!]?{_SCORE} ?[:：]|(?-i:SPAM) -(?= )"
_LEADING = rf"(?i)^((?:(?:re|fwd?|回复|答复|转发) ?: ?){{0,5}})(?:(?:{_FENCED}(?: ?[:：]| -(?= ))?|{_BARE}) ?){{1,9}}"
_TRAILING = rf"(?i)(?=[\[{{【*]){_FENCED}$"


def without_tags(subject: str) -> str:
    """A normalised subject as it was before any filter tagged it."""
    if not _HINT.search(subject.lower()):
        return subject
    rest = re.sub(_LEADING, r"\1", subject)
    return (re.sub(_TRAILING, "", rest) if rest.endswith(("]", "}", "】", "*")) else rest).strip(" ")


def raw_subject_without_tags(value: str) -> str:
    """The bytes of a subject, one a character, without its tags.

    A filter that tags a subject may also encode it anew, so the encoded words are undone. Their charset is not.
    """
    if "=?" in value:
        value = b"".join(data for _, data in headers.encoded_words(value, "")).decode("latin-1")
    data = b" ".join(value.encode("latin-1").split())
    if data.isascii():
        return without_tags(data.decode())
    for codec in _CODECS if _raw_hint().search(data.lower()) else ():
        text = data.decode(codec, "surrogateescape")
        if (bare := without_tags(text)) != text:
            return bare.encode(codec, "surrogateescape").decode("latin-1")
    return value


@cache
def _raw_hint() -> re.Pattern[bytes]:
    hints = {hint.encode(codec, "replace").lower() for hint in _HINTS.split("|") for codec in _CODECS}
    return re.compile(b"|".join(map(re.escape, hints)))
