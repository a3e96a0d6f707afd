"""Everything that a text model knows, as arrays that can be changed and written again."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.text.message import Message
from nbspam.training import methods
from nbspam.training.batch import Batch
from nbspam.training.lexicon import LexiconTable
from nbspam.training.tally import Tally
from nbspam.training.vocabulary import Vocabulary


class Correction(NamedTuple):
    """What `learn` or `forget` said of one message."""

    digest: int
    label: str | None
    """None if the message is forgotten."""
    time: float
    packed: bytes = b""
    """The taught message, kept so that it can be weighed again and carried over to other settings."""

    def message(self) -> Message:
        return Message(*json.loads(zlib.decompress(self.packed)))


def pack(message: Message) -> bytes:
    return zlib.compress(json.dumps(message[:5], ensure_ascii=False).encode(), 1)


class State(NamedTuple):
    settings: Settings
    classes: list[str]
    vocabulary: Vocabulary
    tally: Tally
    corrections: Sequence[Correction] = ()
    """Oldest first, and at most one for a message."""
    user_dict: str = ""
    lexicon: LexiconTable = LexiconTable()

    def taught(self) -> list[Correction]:
        return [correction for correction in self.corrections if correction.label is not None]

    def bounded(self, newest: Array | None = None) -> "State":
        """Without the tokens that have no count or do not fit under the bound."""
        rows = methods.rows_to_keep(self.settings, self.tally, newest)
        if len(rows) == len(self.vocabulary.keys):
            return self
        tally = self.tally._replace(counts=self.tally.counts.take(rows, axis=1))
        return self._replace(vocabulary=self.vocabulary.take(rows), tally=tally)


def count(settings: Settings, classes: int, tokens: int, batch: Batch, messages: Array) -> Tally:
    """Train on some of a batch's messages."""
    return methods.add_together(settings, Tally.empty(settings, classes, tokens), batch.canonical(np.asarray(messages)))
