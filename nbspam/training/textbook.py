"""Multinomial, mixed and Bernoulli naive Bayes."""

from collections.abc import Sequence

import numpy as np

from nbspam.model.matrix import Array
from nbspam.model.scoring import Scoring
from nbspam.model.settings import Settings
from nbspam.training.batch import Batch
from nbspam.training.katz import katz
from nbspam.training.prior import log_prior
from nbspam.training.tally import Ledger, Tally


def add(tally: Tally, batch: Batch) -> Tally:
    batch.add_to(tally.counts, batch.copies)
    no_scores = np.zeros((len(batch.labels), *tally.ledger.scores.shape[1:]))
    new = Ledger(batch.digests, batch.labels, batch.copies, batch.copies, no_scores, np.zeros(len(batch.labels)))
    return tally._replace(ledger=tally.ledger.plus(new))


def laplace(counts: Array, totals: Array, alpha: float, outcomes: int) -> Array:
    likelihoods: Array = (counts + alpha) / (totals[:, None] + alpha * outcomes)
    return likelihoods


def likelihoods(settings: Settings, tally: Tally, rows: Array | slice) -> Array:
    """P(word | class) for some rows of the vocabulary."""
    if settings.smoothing == "katz":
        return katz(tally.counts)[:, rows]
    totals, outcomes = _totals(settings, tally)
    return laplace(tally.counts[:, rows], totals, settings.alpha, outcomes)


def log_weights(settings: Settings, tally: Tally, rows: Array | slice) -> Array:
    """What a word's presence adds to each class's score."""
    weights: Array = np.log(likelihoods(settings, tally, rows))
    return weights - _log_absent(settings, tally, rows) if settings.method == "bernoulli" else weights


def scoring(settings: Settings, classes: Sequence[str], tally: Tally) -> Scoring:
    bias = log_prior(settings, classes, tally.messages())
    if settings.method == "bernoulli":
        # Every word is scored as absent here, and a present word's weight takes that back.
        bias += _log_absent(settings, tally, np.flatnonzero(tally.counts.any(axis=0))).sum(axis=1)
    if settings.unseen == "ignore":
        return Scoring(bias.tolist())
    totals, outcomes = _totals(settings, tally)
    room = np.maximum(totals / settings.alpha + outcomes, 1)
    # A Bernoulli word is present or absent whatever other words there are, so new ones dilute nothing.
    return Scoring(
        bias.tolist(), None, (-np.log(room)).tolist(), None if settings.method == "bernoulli" else room.tolist()
    )


def _totals(settings: Settings, tally: Tally) -> tuple[Array, int]:
    """The number of trials in each class, and of the outcomes that one trial can have."""
    if settings.method == "bernoulli":
        return tally.messages(), 2
    return tally.counts.sum(axis=1), int(np.count_nonzero(tally.counts.any(axis=0)))


def _log_absent(settings: Settings, tally: Tally, rows: Array | slice) -> Array:
    messages = tally.messages()
    logs: Array = np.log(laplace(np.maximum(messages[:, None] - tally.counts[:, rows], 0), messages, settings.alpha, 2))
    return logs
