"""Classify each message and then learn it, as the TREC spam tracks did."""

import numpy as np

from nbspam.evaluate.folds import score
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.training.corpus import Corpus, Progress
from nbspam.training.tally import Tally
from nbspam.training.teaching import add_taught, restart_point


def has_arrival_order(corpus: Corpus) -> bool:
    return all(corpus.entries[position].arrival is not None for position in corpus.used)


def online_order(corpus: Corpus) -> Array:
    """Each different message once: by arrival if the corpus records it, else shuffled by digest."""
    _, first = np.unique(corpus.batch.digests[corpus.used], return_index=True)
    order: Array = corpus.used[first]
    if has_arrival_order(corpus):
        return order[np.argsort([corpus.entries[position].arrival or 0 for position in order], kind="stable")]
    return order


def run_online(
    corpus: Corpus, settings: Settings, order: Array, progress: Progress | None = None
) -> tuple[Array, Tally]:
    """Each message's scores before it was learned, and the counts that `learn` would have reached."""
    stream = corpus.batch.take(order)
    tally = Tally.empty(settings, len(corpus.classes), len(corpus.vocabulary.keys))
    scores = np.zeros((len(order), len(corpus.classes)))
    for position, message in enumerate(stream.one_by_one()):
        # Like a real model, it is unsure until it has two classes.
        if np.count_nonzero(tally.messages()) > 1:
            scores[position] = score(settings, corpus.classes, tally, message.matrix)[0]
        first = min(position, restart_point(settings, position, position + 1, position))
        if first < position:
            message = stream.take(np.arange(first, position + 1))
            tally = tally.without(message)
        tally = add_taught(settings, tally, message, first)
        if progress:
            progress(1)
    return scores, tally
