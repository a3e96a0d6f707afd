"""Know a message again in a model from format 1, whose digests were of the text that was read from each message."""

from collections.abc import Iterable

from nbspam.bayes.data import Column, Knowledge, Layer, key_of
from nbspam.mail.marks import without_tags
from nbspam.mail.message import Message
from nbspam.store import journal
from nbspam.store.journal import KEPT_TEXT, Correction


def text_digest(message: Message) -> int:
    return key_of("\0".join(message[:5]))


def fallback_digests(message: Message) -> list[int]:
    """Keys that a message shares with the text once kept of it, although its header or its body now reads otherwise."""
    lines = message.headers.split("\n")
    sender, route = ([line for line in lines if line.startswith(name)] for name in ("from:", "received:"))
    start = [*sender, without_tags(message.subject)]
    digests = [key_of("\0".join([*start, message.attachments, message.body]))] if message.body else []
    # Only a queue id makes a route that of one message. What lies past ASCII may have been read in another charset.
    if any(" id " in line for line in route):
        digests.append(key_of("".join([*start, *route]).encode("ascii", "ignore").decode().replace(" ", "")))
    return digests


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


def with_digests(
    knowledge: Knowledge, corrections: list[Correction], old_digests: dict[int, int]
) -> tuple[Knowledge, list[Correction]]:
    """`old_digests` are by identity."""
    identities = {digest: identity for identity, digest in old_digests.items()}

    def renamed(layer: Layer) -> Layer:
        digests = Column.listing("Q", (identities.get(digest, digest) for digest in layer.digests().tolist()))
        return layer._replace(ledger={**layer.ledger, "digests": digests}) if layer.ledger else layer

    corrections = [entry._replace(digest=identities.get(entry.digest, entry.digest)) for entry in corrections]
    columns = journal.to_columns(corrections)
    return knowledge._replace(
        trained=renamed(knowledge.trained), taught=renamed(knowledge.taught), journal=columns
    ), corrections
