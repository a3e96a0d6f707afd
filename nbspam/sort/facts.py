"""What sorting needs to know of a message's header."""

from xxhash import xxh3_64_hexdigest

from nbspam.bayes.verdict import BEYOND_DOUBT
from nbspam.mail import headers
from nbspam.mail.message import Message, envelope, filed_log_odds, replies_to, sender_address
from nbspam.sort.events import Action
from nbspam.sort.rules import Sighting


def sighting_of(message: Message, arrival: float, is_seen: bool) -> Sighting:
    received = ("".join(value.split()) for name, value in message.raw_fields if name == "received")
    routes = tuple(xxh3_64_hexdigest(value.encode(errors="replace")) for value in received)
    stamp = filed_log_odds(message)
    is_beyond_doubt = None if stamp is None else stamp >= BEYOND_DOUBT
    return Sighting(f"{message.identity:016x}", arrival, routes, is_seen, is_beyond_doubt)


def contacts_made(sent: Message) -> list[str]:
    fields = envelope(sent)
    return list(filter(None, [*fields.recipients, fields.message_id]))


def contacts_claimed(received: Message) -> list[str]:
    return [sender_address(received), *replies_to(received)]


def action(name: str, label: str, folder: str, message: Message, log_odds: float | None = None) -> Action:
    fields = envelope(message)
    written = next((value for field, value in message.raw_fields if field == "subject"), "")
    subject = " ".join(headers.decode(written, "").split())
    return Action(name, label, log_odds, folder, fields.sender, subject, fields.message_id)
