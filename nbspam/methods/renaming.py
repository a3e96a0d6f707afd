"""Give messages that a format 1 model knows by their text the identity that they have now."""

from nbspam.model import journal
from nbspam.model.column import Column
from nbspam.model.journal import Correction
from nbspam.model.knowledge import Knowledge, Layer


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
