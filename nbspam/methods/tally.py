"""Counts that are being worked on."""

from dataclasses import dataclass, field

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.ledger import Ledger
from nbspam.model.arrays import Ints
from nbspam.model.knowledge import Parameters
from nbspam.model.vocabulary import Vocabulary


@dataclass
class Tally:
    """The counts of one vocabulary's tokens, and the totals of all that is counted."""

    classes: list[str]
    spam: int | None
    vocabulary: Vocabulary
    counts: Ints  # (classes, tokens)
    messages: Ints  # (classes,)
    weights: Ints  # (classes,)
    parameters: Parameters = field(default_factory=dict)
    ledger: Ledger | None = None
    """The rows of what was counted before, for a method to calibrate on together with the new."""
    sample: Batch | None = None
    """Some of those messages. Their tokens that the vocabulary lacks have columns of counts past its own."""
    least_count: int = 1
    """The total below which a token will be dropped."""

    @staticmethod
    def empty(classes: list[str], spam: int | None, vocabulary: Vocabulary, least_count: int = 1) -> "Tally":
        counts, messages, weights = (
            np.zeros((len(classes), *more), np.int64) for more in ([len(vocabulary.keys)], [], [])
        )
        return Tally(classes, spam, vocabulary, counts, messages, weights, least_count=least_count)

    def add(self, batch: Batch, weights: Ints, sign: int = 1) -> None:
        batch.add_to(self.counts, sign * weights)
        np.add.at(self.messages, batch.labels, sign * batch.copies)
        np.add.at(self.weights, batch.labels, sign * weights)

    def of_all(self) -> Ints:
        return self.counts
