"""What has been counted, and from which messages."""

from typing import NamedTuple

import numpy as np

from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.training.batch import Batch


class Ledger(NamedTuple):
    """A row for each message in the counts, so that it is known again and can be subtracted exactly."""

    digests: Array
    labels: Array
    copies: Array
    weights: Array
    """What all of the message's copies added to a count. Whole numbers, so that sums are exact."""
    scores: Array
    """For the weighted method, leave-one-out scores by message, family and class, to calibrate on."""
    evidence: Array

    def take(self, messages: Array) -> "Ledger":
        return Ledger(*(column[messages] for column in self))

    def plus(self, other: "Ledger") -> "Ledger":
        return Ledger(*(np.concatenate(pair, dtype=pair[0].dtype) for pair in zip(self, other, strict=True)))


class Tally(NamedTuple):
    counts: Array
    """By class and row of a vocabulary. Functions that return a new tally update this array in place."""
    ledger: Ledger
    calibration: Array
    """For the weighted method, a scale for each family and then a bias for each class."""

    @staticmethod
    def empty(settings: Settings, classes: int, tokens: int) -> "Tally":
        families = settings.families if settings.method == "weighted" else 0
        none = np.zeros(0, np.int64)
        scores = np.zeros((0, families, classes), np.float32)
        ledger = Ledger(none.astype(np.uint64), none, none, none, scores, none.astype(np.float32))
        return Tally(np.zeros((classes, tokens), np.int64), ledger, np.zeros(families + classes if families else 0))

    def messages(self) -> Array:
        """The number of messages in each class."""
        return np.bincount(self.ledger.labels, self.ledger.copies, len(self.counts))

    def class_weights(self) -> Array:
        return np.bincount(self.ledger.labels, self.ledger.weights, len(self.counts))

    def without(self, batch: Batch) -> "Tally":
        """Take out every copy of the batch's messages, under whatever label it has."""
        position = {digest: index for index, digest in enumerate(batch.digests.tolist())}
        leaving = np.isin(self.ledger.digests, batch.digests)
        gone = self.ledger.take(leaving)
        held = batch.take(np.array([position[digest] for digest in gone.digests.tolist()], int))
        held._replace(labels=gone.labels).add_to(self.counts, -gone.weights)
        # A token that was dropped at the bound has less to give back than it was given.
        np.maximum(self.counts, 0, out=self.counts)
        return self._replace(ledger=self.ledger.take(~leaving))

    def with_classes(self, old_numbers: list[int | None]) -> "Tally":
        """Add, drop or reorder classes: each is given by its present number, or by None if it is new."""
        source = np.array([-1 if number is None else number for number in old_numbers], int)

        def moved(array: Array, axis: int) -> Array:
            padding = [(0, int(index == axis)) for index in range(array.ndim)]
            return np.pad(array, padding).take(source, axis)

        new_numbers = np.zeros(len(self.counts) + 1, int)
        new_numbers[source] = np.arange(len(source))
        ledger = self.ledger._replace(labels=new_numbers[self.ledger.labels], scores=moved(self.ledger.scores, 2))
        scales, bias = np.split(self.calibration, [families := ledger.scores.shape[1]])
        return Tally(moved(self.counts, 0), ledger, np.append(scales, moved(bias, 0)) if families else scales)
