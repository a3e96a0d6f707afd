"""People whom the user writes to. Their mail, and any reply to the user's, is never called spam.

A model keeps, by the key of an address or a Message-ID, the time of the last event: above 0 if the user wrote to the
address or sent the message, and below 0 if they junked mail from it. The latest event decides.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from nbspam.bayes.data import find_value
from nbspam.mail.message import Message, envelope, fails_dmarc, replies_to, sender_address
from nbspam.mail.tokens import key_of

if TYPE_CHECKING:
    from nbspam.bayes.data import Table

Event = tuple[int, float]

# Spam often claims to come from its recipient, so no later event makes the user's own address a contact.
_OWN_ADDRESS = -1e18


def why_trusted(message: Message, tables: Sequence["Table"]) -> str:
    """The reason that a message cannot be spam, or "" if there is none."""

    def latest(keys: list[int]) -> float:
        times: list[float] = [find_value(*table, key) or 0.0 for table in tables for key in keys]
        return max(times, key=abs, default=0.0)

    sender = sender_address(message)
    last_event = latest([key_of(sender)]) if sender else 0.0
    if last_event < 0 or fails_dmarc(message):
        return ""
    if last_event > 0:
        return "from someone you write to"
    return "a reply to your mail" if latest([key_of(f"<{id}>") for id in replies_to(message)]) > 0 else ""


def sending(message: Message, arrival: float | None) -> list[Event]:
    """The events of a message that the user sent."""
    sender, recipients, message_id, date = envelope(message)
    names = [*recipients, f"<{message_id}>"] if message_id else recipients
    events = [(key_of(name), max(date or arrival or 1.0, 1.0)) for name in names]
    return [*events, (key_of(sender), _OWN_ADDRESS)] if sender else events


def junking(sender: str, time: float | None) -> Event:
    return key_of(sender), -max(time or 1.0, 1.0)


def latest_events(events: Iterable[Event]) -> dict[int, float]:
    """At the same moment, writing to someone wins over junking their mail."""
    return dict(sorted(events, key=lambda event: (abs(event[1]), event[1])))
