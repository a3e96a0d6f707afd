"""The default method: hard messages count more, and the scores are calibrated on leave-one-out scores."""

import numpy as np

from nbspam.model.matrix import Array, Matrix
from nbspam.model.scoring import Scoring, damping, evidence
from nbspam.training import calibration
from nbspam.training.batch import Batch
from nbspam.training.tally import Ledger, Tally

UNIT = 1_000
"""A message's weight is its error in thousandths, plus the floor."""
_FLOOR = 5
_ROUNDS = 3
# Errors are taken from scores divided by this, so that a message that was only just right still counts.
_TEMPERATURE = 2
# Every class is taken to have each token in a share of this many messages out of the whole corpus.
_SMOOTHING = 1.0


def likelihoods(counts: Array, class_weight: Array, messages: float) -> Array:
    """P(token | class): the share of the class's weight that lies in messages with the token, smoothed."""
    smoothing = _SMOOTHING / max(messages, 1)
    shares: Array = (counts / np.maximum(class_weight, 1) + smoothing) / (1 + 2 * smoothing)
    return shares


def token_likelihoods(tally: Tally, counts: Array) -> Array:
    return likelihoods(counts, tally.class_weights()[:, None], float(tally.messages().sum()))


def scoring(tally: Tally) -> Scoring:
    scales, bias = np.split(tally.calibration, [tally.ledger.scores.shape[1]])
    return Scoring(bias.tolist(), scales.tolist())


def add_together(tally: Tally, batch: Batch) -> Tally:
    """Weigh the messages against each other and against what is already counted, and calibrate afresh."""
    if not len(batch.labels):
        return tally._replace(calibration=calibration.fit(tally.ledger))
    shared, rows = _shared_tokens(tally.counts, batch)
    old = tally.ledger
    weights = batch.copies * (old.weights.sum() // old.copies.sum() if len(old.copies) else UNIT)
    errors = np.zeros(len(weights))
    for done in range(1, _ROUNDS + 2):
        trial = tally._replace(counts=np.ascontiguousarray(tally.counts[:, rows]))
        shared.add_to(trial.counts, weights)
        new = _leave_one_out(trial, shared, weights)
        fitted = calibration.fit(old.plus(new))
        if done <= _ROUNDS:
            errors += _errors(fitted, new)
            weights = _weights(errors / done, batch)
    batch.add_to(tally.counts, weights)
    return Tally(tally.counts, old.plus(new), fitted)


def add_one(tally: Tally, message: Batch) -> Tally:
    """Weigh one message by its score before it is learned. Nothing else changes."""
    counts = tally.counts[:, message.matrix.rows]
    known = counts.sum(axis=0) > 0
    entries = Matrix(np.arange(len(known)), message.matrix.sizes).where(known)
    new = _leave_one_out(tally._replace(counts=counts), message._replace(matrix=entries), np.zeros(1, int))
    weights = _weights(_errors(tally.calibration, new), message)
    message.add_to(tally.counts, weights)
    return tally._replace(ledger=tally.ledger.plus(new._replace(weights=weights)))


def _errors(fitted: Array, ledger: Ledger) -> Array:
    log_posteriors = calibration.log_softmax(calibration.apply(fitted, ledger) / _TEMPERATURE)
    errors: Array = 1 - np.exp(log_posteriors[np.arange(len(ledger.labels)), ledger.labels])
    return errors


def _weights(errors: Array, batch: Batch) -> Array:
    weights: Array = batch.copies * (_FLOOR + np.rint(UNIT * errors).astype(np.int64))
    return weights


def _shared_tokens(counts: Array, batch: Batch) -> tuple[Batch, Array]:
    """The batch without the tokens that no other message has, on a vocabulary of the rest; and their old rows."""
    holders = np.zeros((1, counts.shape[1]), np.int64)
    batch._replace(labels=np.zeros_like(batch.labels)).add_to(holders, np.ones_like(batch.labels))
    rows = np.flatnonzero((holders[0] > 1) | ((holders[0] == 1) & counts.any(axis=0)))
    # With the common tokens side by side, most look-ups hit the processor's cache.
    rows = rows[np.argsort(-np.minimum(holders[0, rows], 127).astype(np.int8), kind="stable")]
    new_rows = np.full(counts.shape[1], -1, np.int32)
    new_rows[rows] = np.arange(len(rows))
    return batch._replace(matrix=batch.matrix.renumbered(new_rows)), rows


def _leave_one_out(tally: Tally, batch: Batch, weights: Array) -> Ledger:
    """Score each message as if it had not been counted. The tally's counts hold the batch, but its ledger does not."""
    classes = len(tally.counts)
    totals = tally.class_weights() + np.bincount(batch.labels, weights, classes)
    messages = float(tally.messages().sum() + batch.copies.sum())
    # Sums of float32 values are exact in float64, so the order of a message's tokens cannot change the model.
    counts, totals = tally.counts.astype(np.float32), totals.astype(np.float32)
    logs = np.log(likelihoods(counts, totals[:, None], messages))
    sums = np.zeros((*batch.matrix.sizes.shape, classes))
    for part, block in batch.matrix.blocks():
        labels, own_weights, rows = batch.labels[part], weights[part].astype(np.float32), block.rows.astype(np.intp)
        for index in range(classes):
            sums[part, :, index] = block.sums(logs[index].take(rows))
        others = counts.take(block.per_entry(labels * counts.shape[1]) + rows) - block.per_entry(own_weights)
        own = likelihoods(np.maximum(others, 0), block.per_entry(totals[labels] - own_weights), messages)
        sums[part][np.arange(len(labels)), :, labels] = block.sums(np.log(own))
    known = batch.matrix.sizes
    sure = evidence(list(known.T))
    scores = (sums - sums.mean(axis=2, keepdims=True)) * (sure[:, None] * damping(known))[:, :, None]
    return Ledger(
        batch.digests, batch.labels, batch.copies, weights, scores.astype(np.float32), sure.astype(np.float32)
    )
