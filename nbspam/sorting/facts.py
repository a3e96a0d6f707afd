"""What sorting needs to know of a message's header."""

from xxhash import xxh3_64_hexdigest

from nbspam.model.verdict import BEYOND_DOUBT
from nbspam.sorting.decisions import Sighting
from nbspam.sorting.events import Action
from nbspam.text import envelope, headers
from nbspam.text.message import Message


def sighting_of(message: Message, arrival: float, is_seen: bool) -> Sighting:
    received = ("".join(value.split()) for name, value in message.raw_fields if name == "received")
    routes = tuple(xxh3_64_hexdigest(value.encode(errors="replace")) for value in received)
    stamp = envelope.filed_log_odds(message)
    is_beyond_doubt = None if stamp is None else stamp >= BEYOND_DOUBT
    return Sighting(f"{message.identity:016x}", arrival, routes, is_seen, is_beyond_doubt)


def contacts_made(sent: Message) -> list[str]:
    fields = envelope.envelope(sent)
    return list(filter(None, [*fields.recipients, fields.message_id]))


def contacts_claimed(received: Message) -> list[str]:
    return [envelope.sender_address(received), *envelope.replies_to(received)]


def action(name: str, label: str, folder: str, message: Message, log_odds: float | None = None) -> Action:
    fields = envelope.envelope(message)
    written = next((value for field, value in message.raw_fields if field == "subject"), "")
    subject = " ".join(headers.decode(written, "").split())
    return Action(name, label, log_odds, folder, fields.sender, subject, fields.message_id)
