"""Score every message with a model that was trained on the others."""

from collections.abc import Callable

import numpy as np

from nbspam.errors import DataError
from nbspam.model.arrays import Floats, Ints, Keys
from nbspam.workers import ordered_map

Learner = Callable[[Ints, Ints], Floats]
"""Given the positions of messages to train on and to test, the scores of the latter by class."""


def assign_folds(digests: Keys, labels: Ints, folds: int) -> Ints:
    """Stratified folds. The digests are the seeded shuffle: they follow no file order, and keep copies in one fold."""
    _, first, copies = np.unique(digests, return_index=True, return_inverse=True)
    if len(first) < folds:
        raise DataError(f"{len(first)} different messages are too few for {folds} folds. Give more, or fewer --folds.")
    dealt = np.empty(len(first), int)
    dealt[np.argsort(labels[first], kind="stable")] = np.arange(len(first)) % folds
    assigned: Ints = dealt[copies]
    return assigned


def cross_validate(learner: Learner, fold_of: Ints, jobs: int | None = 1) -> Floats:
    def run(fold: int) -> Floats:
        return learner(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))

    by_fold = np.concatenate(list(ordered_map(run, range(fold_of.max() + 1), jobs)))
    scores = np.empty_like(by_fold)
    scores[np.argsort(fold_of, kind="stable")] = by_fold
    return scores
