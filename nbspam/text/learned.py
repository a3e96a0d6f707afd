"""Which header fields are learned, and how much of each."""

import re
from functools import lru_cache
from itertools import islice, repeat

from nbspam.text import headers
from nbspam.text.headers import Fields
from nbspam.text.normalize import normalize

# A filter's verdict would be learned in place of the mail, and flags change while the mail lies in a store.
_VERDICTS = ("spam", "junk", "bogosity", "crm114", "mailscanner", "x-virus", "x-amavis", "-scl", "x-sieve")
_PROVIDERS_VERDICTS = (
    *("x-yahoofilteredbulk", "x-apple-action", "x-apple-movetofolder", "x-icl-", "x-ui-filterresults", "x-cmae-"),
    *("x-ui-out-filterresults", "x-vr-", "x-clx-", "x-tm-as-", "x-message-delivery", "x-ham-report"),
)
_STORES = ("x-uid", "x-mozilla-", "x-imap", "x-gm-", "x-gmail-", "x-evolution", "x-kmail-", "x-folder", "x-tuid")
_FLAGS = {"status", "x-status", "x-keywords", "x-label", "x-account-key", "x-offlineimap", "lines", "content-length"}
# A corpus's age is a false clue.
_DATES = ("date", "time", "expires", "x-from_", "x-from-line")
_ONE_OFF = ("-id", "-signature", "references", "in-reply-to", "thread-index", "-token", "-hash", "-md5")
_DATE = r"(?:\b[a-z]{3},? +)?(?:\d\d?[ -][a-z]{3}[ -]\d{2,4} +|[a-z]{3} +\d\d? +|\d{4}-\d\d-\d\d[t ])\d\d?:\d\d.*"
_TIME_OF_DAY = re.compile(r":(?<=\d:)\d\d\b")
_MOST_FIELDS = 200

_IGNORED, _PRESENCE, _ROUTE, _MEDIA_TYPE, _WORDS = range(5)


@lru_cache(maxsize=4_096)
def _treatment(name: str) -> int:
    if name == "subject" or name in _FLAGS or name.startswith(_STORES) or name.endswith(_DATES):
        return _IGNORED
    if name.startswith(_PROVIDERS_VERDICTS) or any(mark in name for mark in _VERDICTS):
        return _IGNORED
    if name.startswith("arc-") or (name.endswith(_ONE_OFF) and name != "list-id"):
        return _PRESENCE
    return _ROUTE if name.endswith("received") else _MEDIA_TYPE if name == "content-type" else _WORDS


def learned_fields(fields: Fields, charset: str) -> str:
    """One "name: value" line in lower case for each field that is learned."""
    lines = filter(None, map(_line, fields, repeat(charset)))
    return "\n".join(islice(lines, _MOST_FIELDS))


# Most fields are the same from one mail of a list or a sender to the next.
@lru_cache(maxsize=2_048)
def _line(field: tuple[str, str], charset: str) -> str:
    name, value = field
    treatment = _treatment(name)
    if treatment == _IGNORED:
        return ""
    if treatment == _PRESENCE:
        return name + ":"
    if treatment == _ROUTE:
        value = value.rpartition(";")[0] or value
    elif treatment == _MEDIA_TYPE:
        value = value.partition(";")[0] + " " + headers.parameters(value).get("charset", "")
    line = " ".join([name + ":", *value.split()])
    # Nearly every line is plain ASCII, and is done by now.
    if not value.isascii() or "=?" in line or not line.isprintable():
        line = normalize(f"{name}: {headers.decode(value, charset)}")
    line = line.lower()
    return re.sub(_DATE, "", line) if _TIME_OF_DAY.search(line) else line
