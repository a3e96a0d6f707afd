"""Score every message with a model that was trained on the others."""

from collections.abc import Callable, Sequence

import numpy as np

from nbspam.errors import DataError
from nbspam.model.matrix import Array, Matrix
from nbspam.model.settings import Settings
from nbspam.training import methods
from nbspam.training.corpus import Corpus
from nbspam.training.state import count
from nbspam.training.tally import Tally
from nbspam.workers import ordered_map

Learner = Callable[[Array, Array], Array]
"""Given the positions of messages to train on and to test, the scores of the latter by class."""


def assign_folds(digests: Array, labels: Array, folds: int) -> Array:
    """Stratified folds. The digests are the seeded shuffle: they follow no file order, and keep copies in one fold."""
    _, first, copies = np.unique(digests, return_index=True, return_inverse=True)
    if len(first) < folds:
        raise DataError(f"{len(first)} different messages are too few for {folds} folds. Give more, or fewer --folds.")
    dealt = np.empty(len(first), int)
    dealt[np.argsort(labels[first], kind="stable")] = np.arange(len(first)) % folds
    assigned: Array = dealt[copies]
    return assigned


def cross_validate(learner: Learner, fold_of: Array, jobs: int | None = 1) -> Array:
    def run(fold: int) -> Array:
        return learner(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))

    by_fold = np.concatenate(list(ordered_map(run, range(fold_of.max() + 1), jobs)))
    scores = np.empty_like(by_fold)
    scores[np.argsort(fold_of, kind="stable")] = by_fold
    return scores


def naive_bayes(corpus: Corpus, settings: Settings) -> Learner:
    def learner(train: Array, test: Array) -> Array:
        tally = count(settings, len(corpus.classes), len(corpus.vocabulary.keys), corpus.batch, corpus.used[train])
        if len(corpus.vocabulary.keys) > settings.max_tokens:
            tally.counts[:, ~np.isin(np.arange(tally.counts.shape[1]), methods.rows_to_keep(settings, tally))] = 0
        return score(settings, corpus.classes, tally, corpus.batch.matrix.take(corpus.used[test]))

    return learner


def score(settings: Settings, classes: Sequence[str], tally: Tally, matrix: Matrix) -> Array:
    """What a model with these counts would say, by the same weights and the same sums."""
    if settings.scores_words_once:
        matrix = matrix.distinct()
    rows, entries = np.unique(matrix.rows, return_inverse=True)
    known = tally.counts[:, rows].sum(axis=0) > 0
    weights = np.zeros((len(classes) - 1, len(rows)))
    weights[:, known] = methods.weights(settings, tally, rows[known])
    scoring = methods.scoring(settings, classes, tally)
    sums = Matrix(entries, matrix.sizes).look_up(weights, known, count_new=bool(scoring.unseen))
    return np.array([scoring.scores(own) for own in sums]).reshape(len(sums), len(classes))
