"""Know a message again in a model from format 1, whose digests were of the text that was read from each message."""

from collections.abc import Iterable

from nbspam.model.journal import KEPT_TEXT, Correction
from nbspam.model.keys import key_of
from nbspam.text.marks import without_tags
from nbspam.text.message import Message


def text_digest(message: Message) -> int:
    return key_of("\0".join(message[:5]))


def fallback_digests(message: Message) -> list[int]:
    """Keys that a message shares with the text once kept of it, although its header or its body now reads otherwise."""
    lines = message.headers.split("\n")
    sender, route = ([line for line in lines if line.startswith(name)] for name in ("from:", "received:"))
    start = "\0".join([*sender, without_tags(message.subject), message.attachments])
    # Only a queue id makes a route that of one message.
    unique_route = "\0".join(route) if any(" id " in line for line in route) else ""
    return [key_of(f"{start}\0{rest}") for rest in (message.body, unique_route) if rest]


def aliases_of(message: Message) -> tuple[int, ...]:
    return text_digest(message), *fallback_digests(message)


def digests_by_alias(corrections: Iterable[Correction]) -> dict[int, int]:
    """For every key by which one of these corrections can be known, the digest that it has."""
    known: dict[int, int] = {}
    for correction in corrections:
        if correction.packed[:1] == KEPT_TEXT:
            known |= dict.fromkeys(fallback_digests(correction.message()), correction.digest)
        known[correction.digest] = correction.digest
    return known
