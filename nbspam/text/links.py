"""The hosts that links lead to."""

import re
from collections.abc import Iterable

from nbspam.text import headers

# urlsplit raises on the malformed links that spam is full of.
_HOST = re.compile(r"\s*\w+://(?:[^/@]*@)?([\w.-]+)")
_IN_TEXT = re.compile(r"://[^\s<>\"]+")
_MAY_WRAP = re.compile(r"http|url=|domain=|ahr0c")
# Proofpoint writes "-3A__" for "://", and "_" for any other "/".
_INNER_HOST = r"(?i)(?:https?(?:://|-3A__)(?:[^/@?&]{0,64}@)?|[?&](?:url|domain)=)((?:[a-z0-9-]++\.)+[a-z0-9-]++)"
_LONGEST_LINK = 2_000
_MOST_WRAPPERS = 3


def hosts(links: Iterable[str]) -> list[str]:
    """That of each link which has one."""
    return [found[1].lower() for link in links if (found := _HOST.match(link, 0, 300))]


def in_text(text: str) -> list[str]:
    return ["http" + link for link in _IN_TEXT.findall(text)]


def wrapped_hosts(link: str) -> list[str]:
    """Where a link goes on to, if it is a redirect or a link scanner's, and carries its target along."""
    rest = link[len("https://") : _LONGEST_LINK]
    if not _MAY_WRAP.search(rest.lower()):
        return []
    # Each wrapper escapes the link once more.
    for _ in range(_MOST_WRAPPERS):
        rest = re.sub(r"%([0-7][0-9A-Fa-f])", lambda escape: chr(int(escape[1], 16)), rest)
    # "aHR0c" is how "http" starts in base64.
    rest = re.sub(r"aHR0c[A-Za-z0-9]++", lambda code: headers.from_base64(code[0].encode()).decode("latin-1"), rest)
    return [inner.lower().replace("-2d", "-") for inner in re.findall(_INNER_HOST, rest)]
