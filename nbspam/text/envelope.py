"""Who wrote a message to whom, when, and in answer to what. None of this is worked out until it is asked for."""

import re
from typing import NamedTuple

from nbspam.text import addresses, stamps
from nbspam.text.message import Message

_MESSAGE_ID = r"<([^<>\s]++)>"


class Envelope(NamedTuple):
    sender: str
    recipients: list[str]
    """The addresses of To and Cc, in lower case."""
    message_id: str
    """Without its angle brackets, as `replies_to` gives them. Empty if there is none."""
    date: float | None
    """In seconds since 1970."""


def envelope(message: Message) -> Envelope:
    listed = (mailbox.address for value in _values(message, "to", "cc") for mailbox in addresses.mailboxes(value))
    written = next(iter(_values(message, "message-id")), "")
    message_id = found[1] if (found := re.search(_MESSAGE_ID, written)) else written.strip("<> \t\r\n")
    return Envelope(sender_address(message), list(dict.fromkeys(filter(None, listed))), message_id, _date(message))


def sender_address(message: Message) -> str:
    """The address in From, in lower case. Empty unless there is exactly one."""
    return addresses.sole_address(",".join(_values(message, "from")))


def replies_to(message: Message) -> list[str]:
    """The ids in In-Reply-To and References."""
    values = _values(message, "in-reply-to", "references")
    return list(dict.fromkeys(re.findall(_MESSAGE_ID, " ".join(values)))) if values else []


def fails_dmarc(message: Message) -> bool:
    """Whether a server on the way found that the message is not from the domain in its From."""
    results = _values(message, "authentication-results")
    return any(re.search(r"(?i)(?:^|[;\s])dmarc\s*+=\s*+fail\b", result) for result in results)


def filed_log_odds(message: Message) -> float | None:
    """The log-odds with which nbspam stamped the message as spam, if it did."""
    for stamp in _values(message, stamps.OWN_FIELD.lower()):
        if found := re.match(r"(?s)\s*+spam\s*+;.*?log-odds=(-?\d{1,9}(?:\.\d+)?)", stamp):
            return float(found[1])
    return None


def _values(message: Message, *names: str) -> list[str]:
    return [value for name, value in message.raw_fields if name in names]


def _date(message: Message) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        parsed = parsedate_tz(next(iter(_values(message, "date")), ""))
        return float(mktime_tz(parsed)) if parsed else None
    except (ValueError, OverflowError):
        return None
