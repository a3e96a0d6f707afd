"""Score every message with a model that has not seen it: by folds, or online as the TREC spam tracks did."""

from collections.abc import Callable

import numpy as np

from nbspam.bayes import weighing
from nbspam.bayes.arrays import Floats, Ints, Keys
from nbspam.bayes.corpus import Corpus, Progress
from nbspam.bayes.counting import Tally
from nbspam.corrections.taught import Schedule
from nbspam.errors import DataError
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
    return dealt[copies]


def cross_validate(learner: Learner, fold_of: Ints, jobs: int | None = 1) -> Floats:
    def run(fold: int) -> Floats:
        return learner(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))

    by_fold = np.concatenate(list(ordered_map(run, range(fold_of.max() + 1), jobs)))
    scores = np.empty_like(by_fold)
    scores[np.argsort(fold_of, kind="stable")] = by_fold
    return scores


def has_arrival_order(corpus: Corpus) -> bool:
    return all(entry.arrival is not None for entry in corpus.entries)


def online_order(corpus: Corpus) -> Ints:
    """Each different message once: by arrival if the corpus records it, else shuffled by digest."""
    order: Ints = np.unique(corpus.digests, return_index=True)[1]
    if has_arrival_order(corpus):
        return order[np.argsort([corpus.entries[position].arrival or 0 for position in order], kind="stable")]
    return order


def run_online(corpus: Corpus, order: Ints, progress: Progress | None = None) -> tuple[Floats, Tally]:
    """Each message's scores before it was learned, and the counts that one `learn` for each would have reached."""
    tally, schedule = corpus.empty_tally(), Schedule()
    stream = corpus.batch.take(order)._replace(is_vouched=np.ones(len(order), bool))
    scores, countable = np.zeros((len(order), len(corpus.classes))), None
    for taught, message in enumerate(stream.one_by_one(), 1):
        # Like a real model, it is unsure until it has two classes.
        if np.count_nonzero(tally.messages) > 1:
            scores[taught - 1] = corpus.scores_with(tally, message.matrix)[0]
        if corpus.settings.is_calibrated and schedule.is_due_after([corpus.classes[message.labels[0]]]):
            tally = corpus.empty_tally()
            weighing.add_together(tally, stream.take(np.arange(taught)))
            countable = weighing.countable(corpus.vocabulary, tally.parameters["giveaways"])
        else:
            weighing.add_one(tally, message.with_tokens(countable))
        if progress:
            progress(1)
    return scores, tally
