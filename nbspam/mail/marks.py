"""What filters and stores add to a message: verdicts and flags in the header, and tags in the subject.

Learned, these would stand in for the mail itself. `filter` needs this module even in a broken installation, so nothing
that it imports may load another package before it is used.
"""

import io
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice, repeat

from nbspam.mail import headers
from nbspam.mail.headers import Fields
from nbspam.mail.spelling import normalize

OWN_FIELD = "X-Nbspam"
# The verdict as SpamAssassin writes it, and as Exim's and Rspamd's usual settings do in its manner.
SPAMASSASSIN_FIELDS = (
    *("X-Spam-Status", "X-Spam-Flag", "X-Spam-Level", "X-Spam-Score", "X-Spam-Report", "X-Spam-Checker-Version"),
    *("X-Spam", "X-Spam-Bar", "X-Spam-Action", "X-Spam_score", "X-Spam_score_int", "X-Spam_bar", "X-Spam_report"),
)
_MAY_BE_STAMP = re.compile(rb"-(?i:nbspam|spam)")

# Every tag has one of these, so most subjects need no pattern compiled.
_TAG_HINTS = "spam|junk|bulk|phish|susp|massmail|垃圾|广告|廣告|可疑|钓鱼|釣魚"
_TAG_HINT = re.compile(_TAG_HINTS)
_TAG_CODECS = ("utf-8", "gb18030", "big5")

_HEDGE = (
    r"(?:(?:possibl[ey]|probabl[ey]|potential(?:ly)?|likely|suspect(?:ed)?|suspicious|may ?be|marked as|detected"
    r"|certain(?:ly)?|definite(?:ly)?|high|low|norton anti|(?-i:[\w.]{1,20}(?=.SPAM)))[ :_-]{0,2})?"
)
_SCORE = r"(?:[ :=,_-]{0,3}\(?(?:(?:score|hits|level)[ :=]{0,2})?(?:[-+]?\d[\d.,/]{0,12}%?|high|medium|med|low)\)?)?"
_CHINESE_TAG = (
    "(?:疑似|可疑|可能[是为為]?|疑[是为為])?"
    "(?:垃圾(?:[邮郵]件|信件?|广告|廣告)?|(?:广告|廣告|可疑|钓鱼|釣魚)(?:[邮郵]件|信件?))"
)
_TAG = (
    rf"(?:{_HEDGE}(?:spam|junk|bulk|phish(?:ing)?|massmail)"
    r"(?:[ _-]?(?:e-?mail|mail|message|suspect(?:ed)?|detected|warning|alert|verdacht))?"
    rf"|suspect(?:ed)?|suspicious|{_CHINESE_TAG})[?!？]{{0,3}}{_SCORE}"
)
_OPENING = r"(?:[\[({<［（【〔《*+=#!?~_-] ?){1,12}"
_CLOSING = r"(?:[ :*+=#!?~_-]{0,30}[\])}>］）】〕》]{1,3}\*{0,12}|(?: \*(?= |$)){2,12}| ?[*+=#~]{1,12}| ?[!_-]{2,12})"
_FENCED = rf"{_OPENING}{_TAG}{_CLOSING}(?: ?[(\[][-+]?\d+[.,][\d./]+[)\]])?"
# With no fence, only a colon or capitals tell a tag from a subject that is about spam.
_BARE = rf"(?:{_HEDGE}spam|{_CHINESE_TAG}(?<!垃圾))[?!]?{_SCORE} ?[:：]|(?-i:SPAM) -(?= )"
_LEADING_TAGS = (
    rf"(?i)^((?:(?:re|fwd?|回复|答复|转发) ?: ?){{0,5}})(?:(?:{_FENCED}(?: ?[:：]| -(?= ))?|{_BARE}) ?){{1,9}}"
)
_TRAILING_TAG = rf"(?i)(?=[\[{{【*]){_FENCED}$"

# A filter's verdict would be learned in place of the mail, and flags change while the mail lies in a store.
_VERDICT_FIELDS = ("spam", "junk", "bogosity", "crm114", "mailscanner", "x-virus", "x-amavis", "-scl", "x-sieve")
_PROVIDERS_VERDICT_FIELDS = (
    *("x-yahoofilteredbulk", "x-apple-action", "x-apple-movetofolder", "x-icl-", "x-ui-filterresults", "x-cmae-"),
    *("x-ui-out-filterresults", "x-vr-", "x-clx-", "x-tm-as-", "x-message-delivery", "x-ham-report"),
)
_STORE_FIELDS = ("x-uid", "x-mozilla-", "x-imap", "x-gm-", "x-gmail-", "x-evolution", "x-kmail-", "x-folder", "x-tuid")
_FLAG_FIELDS = {
    "status",
    "x-status",
    "x-keywords",
    "x-label",
    "x-account-key",
    "x-offlineimap",
    "lines",
    "content-length",
}
# A corpus's age is a false clue.
_DATE_FIELDS = ("date", "time", "expires", "x-from_", "x-from-line")
_ONE_OFF_FIELDS = ("-id", "-signature", "references", "in-reply-to", "thread-index", "-token", "-hash", "-md5")
_DATE = r"(?:\b[a-z]{3},? +)?(?:\d\d?[ -][a-z]{3}[ -]\d{2,4} +|[a-z]{3} +\d\d? +|\d{4}-\d\d-\d\d[t ])\d\d?:\d\d.*"
_TIME_OF_DAY = re.compile(r":(?<=\d:)\d\d\b")
_MOST_FIELDS = 200


def from_line_end(raw: bytes) -> int:
    """The length of the mbox From line that the message starts with, if any."""
    return raw.find(b"\n") + 1 if raw.startswith(b"From ") else 0


def line_end(raw: bytes) -> bytes:
    """The line end that the header uses. An mbox From line may have another."""
    first = raw.find(b"\n", from_line_end(raw))
    return b"\r\n" if first > 0 and raw[first - 1] == ord("\r") else b"\n"


def header_end(raw: bytes) -> int:
    """The offset just past the first empty line, which is as far as a delivery agent looks for fields."""
    # Where lines end in LF, procmail takes a line with only a CR for part of the header.
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    empty = re.search(rb"\n\r?\n" if line_end(raw) == b"\r\n" else rb"\n\n", raw)
    return empty.end() if empty else len(raw)


def between_verdicts(raw: bytes, spamassassin: bool, start: int = 0) -> Iterator[memoryview]:
    """The bytes from `start` on without nbspam's fields, and without SpamAssassin's if asked. Nothing is copied."""
    view = memoryview(raw)
    for found in _verdicts(raw, spamassassin):
        yield view[start : found.start()]
        start = found.end()
    yield view[start:]


def without_verdicts(raw: bytes) -> bytes:
    """The same object if it has none."""
    return joined(between_verdicts(raw, spamassassin=True)) if any(_verdicts(raw, spamassassin=True)) else raw


def joined(pieces: Iterable[bytes | memoryview]) -> bytes:
    """`bytes.join` would first make a list, and a header of forged fields can have millions of pieces."""
    whole = io.BytesIO()
    whole.writelines(pieces)
    return whole.getvalue()


def _verdicts(raw: bytes, spamassassin: bool) -> Iterable[re.Match[bytes]]:
    """The fields, in any letter case and however they are folded."""
    end = header_end(raw)
    # Far quicker than the pattern below, which most mail does not need.
    if not _MAY_BE_STAMP.search(raw, 0, end):
        return ()
    names = "|".join((OWN_FIELD, *SPAMASSASSIN_FIELDS * spamassassin)).encode()
    return re.compile(rb"(?im)^(?:%b)[ \t]*+:(?s:.*?)(?:\n(?![ \t][^\n]*\n)|\Z)" % names).finditer(raw, 0, end)


def own_fields(raw: bytes) -> tuple[tuple[str, str], ...]:
    """The name and value of nbspam's stamp, as one pair or none."""
    found = re.search(rb"(?im)^%b[ \t]*+:([^\r\n]{0,200})" % OWN_FIELD.encode(), raw[: header_end(raw)])
    return ((OWN_FIELD.lower(), found[1].decode("latin-1")),) if found else ()


def without_tags(subject: str) -> str:
    """A normalised subject as it was before any filter tagged it."""
    if not _TAG_HINT.search(subject.lower()):
        return subject
    rest = re.sub(_LEADING_TAGS, r"\1", subject)
    return (re.sub(_TRAILING_TAG, "", rest) if rest.endswith(("]", "}", "】", "*")) else rest).strip(" ")


def raw_subject_without_tags(value: str) -> str:
    """The bytes of a subject, one a character, without its tags.

    A filter that tags a subject may also encode it anew, so the encoded words are undone. Their charset is not.
    """
    if "=?" in value:
        value = b"".join(data for _, data in headers.encoded_words(value, "")).decode("latin-1")
    data = b" ".join(value.encode("latin-1").split())
    if data.isascii():
        return without_tags(data.decode())
    for codec in _TAG_CODECS if _raw_hint().search(data.lower()) else ():
        text = data.decode(codec, "surrogateescape")
        if (bare := without_tags(text)) != text:
            return bare.encode(codec, "surrogateescape").decode("latin-1")
    return value


@cache
def _raw_hint() -> re.Pattern[bytes]:
    hints = {hint.encode(codec, "replace").lower() for hint in _TAG_HINTS.split("|") for codec in _TAG_CODECS}
    return re.compile(b"|".join(map(re.escape, hints)))


@lru_cache(maxsize=4_096)
def _is_ignored(name: str) -> bool:
    if name == "subject" or name in _FLAG_FIELDS or name.startswith(_STORE_FIELDS) or name.endswith(_DATE_FIELDS):
        return True
    return name.startswith(_PROVIDERS_VERDICT_FIELDS) or any(mark in name for mark in _VERDICT_FIELDS)


def learned_fields(fields: Fields, charset: str) -> str:
    """One "name: value" line in lower case for each field that is learned."""
    lines = filter(None, map(_learned_line, fields, repeat(charset)))
    return "\n".join(islice(lines, _MOST_FIELDS))


# Most fields are the same from one mail of a list or a sender to the next.
@lru_cache(maxsize=2_048)
def _learned_line(field: tuple[str, str], charset: str) -> str:
    name, value = field
    if _is_ignored(name):
        return ""
    if name.startswith("arc-") or (name.endswith(_ONE_OFF_FIELDS) and name != "list-id"):
        return name + ":"
    if name.endswith("received"):
        value = value.rpartition(";")[0] or value
    elif name == "content-type":
        value = value.partition(";")[0] + " " + headers.parameters(value).get("charset", "")
    line = " ".join([name + ":", *value.split()])
    # Nearly every line is plain ASCII, and is done by now.
    if not value.isascii() or "=?" in line or not line.isprintable():
        line = normalize(f"{name}: {headers.decode(value, charset)}")
    line = line.lower()
    return re.sub(_DATE, "", line) if _TIME_OF_DAY.search(line) else line
