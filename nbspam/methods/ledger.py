"""A row for each message in a model's counts, so that it is known again and can be taken out exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.model.arrays import Flags, Floats, Ints, Keys
from nbspam.model.column import Column
from nbspam.model.knowledge import Layer


class Ledger(NamedTuple):
    digests: Keys  # (messages,)
    labels: Ints  # (messages,)
    copies: Ints  # (messages,)
    weights: Ints  # (messages,)
    """What all of the message's copies added to a count. Whole numbers, so that sums are exact."""
    scores: Floats  # (messages, families, classes)
    """This and the rest are what the weighted method calibrates on: how each message scored while it was held out."""
    evidence: Floats  # (messages,)
    traits: Floats  # (messages, traits)

    @staticmethod
    def unscored(batch: Batch, weights: Ints, classes: int) -> "Ledger":
        size = len(batch.labels)
        empty = (np.zeros(shape, np.float32) for shape in ((size, 0, classes), size, (size, 0)))
        return Ledger(batch.digests, batch.labels, batch.copies, weights, *empty)

    @staticmethod
    def of(layer: Layer, classes: Sequence[str], with_scores: bool = True) -> "Ledger":
        """A layer's ledger, numbered by other classes. The messages of a class that is not among them go."""
        if not layer.ledger:
            return joined([], len(classes))
        stored = {name: column.array() for name, column in layer.ledger.items() if with_scores or len(column.shape) < 2}
        size = len(stored["digests"])
        scores = stored.get("scores", np.zeros((size, 0, len(layer.classes)), np.float32))
        sources = [layer.classes.index(name) if name in layer.classes else -1 for name in classes]
        numbers = np.array([classes.index(name) if name in classes else -1 for name in layer.classes], np.int64)
        stored["labels"] = numbers[stored["labels"]]
        stored["scores"] = np.pad(scores, ((0, 0), (0, 0), (0, 1))).take(sources, axis=2)
        stored.setdefault("traits", np.zeros((size, 0), np.float32))
        ledger = Ledger(**stored)
        return ledger.take(ledger.labels >= 0)

    def columns(self) -> dict[str, Column]:
        return {name: Column.of(values) for name, values in self._asdict().items()}

    def take(self, messages: Ints | Flags) -> "Ledger":
        return Ledger._make(column[messages] for column in self)

    def totals(self, classes: int) -> tuple[Ints, Ints]:
        """The number of messages in each class, and their weight."""
        messages, weights = (np.bincount(self.labels, values, classes) for values in (self.copies, self.weights))
        return messages.astype(np.int64), weights.astype(np.int64)


def joined(ledgers: Sequence[Ledger], classes: int) -> Ledger:
    """A row that lacks some families or traits, as one from an older model does, gets zeros for them."""
    none = np.zeros(0, np.int64)
    empty = (np.zeros(shape, np.float32) for shape in ((0, 0, classes), 0, (0, 0)))
    columns = []
    for parts in zip(Ledger(none.astype(np.uint64), none, none, none, *empty), *ledgers, strict=True):
        whole = np.zeros((sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]), parts[0].dtype)
        start = 0
        for part in parts:
            whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
            start += len(part)
        columns.append(whole)
    return Ledger(*columns)
