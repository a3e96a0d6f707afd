"""Classify each message and then learn it, as the TREC spam tracks did."""

import numpy as np

from nbspam.methods import schedule
from nbspam.methods.corpus import Corpus
from nbspam.methods.interface import Progress
from nbspam.methods.tally import Tally
from nbspam.model.arrays import Floats, Ints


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
    method, tally, together = corpus.method, corpus.empty_tally(), 0
    stream = corpus.to_count(order)._replace(is_vouched=np.ones(len(order), bool))
    scores, countable = np.zeros((len(order), len(corpus.classes))), None
    for taught, (whole, message) in enumerate(
        zip(corpus.batch.take(order).one_by_one(), stream.one_by_one(), strict=True), 1
    ):
        # Like a real model, it is unsure until it has two classes.
        if np.count_nonzero(tally.messages) > 1:
            scores[taught - 1] = corpus.scores_with(tally, whole.matrix)[0]
        is_due = schedule.is_due(0, together, taught) and schedule.has_time(taught, 1)
        if method.is_calibrated and (is_due or not tally.messages[message.labels[0]]):
            tally, together = corpus.empty_tally(), taught
            method.add_together(tally, stream.take(np.arange(taught)))
            countable = method.countable(corpus.vocabulary, tally.parameters)
        else:
            method.add_one(tally, message.with_tokens(countable))
        if progress:
            progress(1)
    return scores, tally
