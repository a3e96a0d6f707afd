"""All that a text model knows.

Its counts lie in layers, which are added up at look-up. `train` makes the trained layer, and `learn` changes only the
taught one above it. So a correction is quick to make and to take back, and a personal model is a taught layer alone
that rests on the layers of another file.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nbspam.model.column import Column
from nbspam.model.keys import key_of
from nbspam.model.settings import Settings
from nbspam.text import tokens

Parameters = dict[str, Any]
"""What a method has fitted beside the counts, as JSON values."""


class Layer(NamedTuple):
    classes: list[str]
    messages: list[int]
    """By class. Like its weights and counts, those of a taught layer are below 0 where it took trained mail out."""
    weights: list[int]
    """By class: what its messages weigh together."""
    parameters: Parameters
    """For the layers up to this one. Empty if those of the layer below still hold."""
    keys: Column = Column.listing("Q")  # (tokens,), sorted
    families: Column = Column.listing("B")  # (tokens,)
    text: Column = Column.listing("B")
    counts: Column = Column(b"", "I", (0, 0))  # (classes, tokens)
    ledger: Mapping[str, Column] = {}
    """The columns of a `Ledger`, which has a row for each message."""
    sample: Mapping[str, Column] = {}
    """The keys of a few messages of each class, by which the ledger's scores are kept up to date."""

    def can_subtract(self) -> bool:
        """Whether its counts have a sign, as a taught layer's do."""
        return self.counts.typecode.islower()

    def digests(self) -> Column:
        return self.ledger.get("digests") or Column.listing("Q")


NO_LAYER = Layer([], [], [], {})


class Table(NamedTuple):
    """Values by key."""

    keys: Column  # (entries,), sorted
    values: Column  # (entries,)

    @staticmethod
    def of(entries: Mapping[int, Any], typecode: str) -> "Table":
        keys = sorted(entries)
        return Table(Column.listing("Q", keys), Column.listing(typecode, map(entries.__getitem__, keys)))

    def as_dict(self) -> dict[int, Any]:
        return dict(zip(self.keys.tolist(), self.values.tolist(), strict=True))


class Base(NamedTuple):
    """The model that a personal model rests on."""

    path: str
    fingerprint: int
    """The base's, as it was when the personal model was last weighed against it."""
    classes: list[str]
    """The base's, when the personal model was made."""


class Knowledge(NamedTuple):
    settings: Settings
    trained: Layer = NO_LAYER
    taught: Layer = NO_LAYER
    journal: Sequence[Column] = ()
    """The corrections, as `journal.py` packs them."""
    weighed_together: int = 0
    """How many of the taught messages, from the first on, were weighed against each other."""
    pinned: Table = Table.of({}, "i")
    """By digest, the messages that must get the label that they were taught: its number in `pinned_labels`."""
    pinned_labels: Sequence[str] = ()
    contacts: Table = Table.of({}, "d")
    """Whom the user writes to, as `contacts.py` describes."""
    junked: Table = Table.of({}, "d")
    """Whose mail the user has junked, in the same way."""
    junked_in_training: Sequence[tuple[int, int, float]] = ()
    """Trained spam from a contact: its digest, and the event that holds unless the message is corrected."""
    user_dict: str = ""
    lexicon: Table = Table.of({}, "I")
    """jieba's dictionary with the user's words, if the model knows Chinese."""
    lexicon_total: int = 0
    base: Base | None = None
    tokenizer_version: int = tokens.VERSION
    """The one that the trained layer was counted with."""
    format_version: int | None = None
    """That of the file that it was read from."""
    has_text_digests: bool = False
    """Whether it knows some messages only by the digests that `aliases.py` describes."""

    def fingerprint(self) -> int:
        """Changes whenever the model is calibrated or trained again."""
        return key_of(repr((*self.trained[:4], self.taught.parameters, self.user_dict)))
