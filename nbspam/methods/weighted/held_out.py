"""Score each message as if it had not been counted."""

from typing import NamedTuple

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.ledger import Ledger
from nbspam.methods.weighted import formulas
from nbspam.methods.weighted.calibration import COVERAGE, HAM_LIKENESS, PASSAGES, TRAITS
from nbspam.methods.weighted.measures import measure, weights_of
from nbspam.model.arrays import Floats, Ints
from nbspam.model.key_index import find_keys
from nbspam.text.tokens import WORD


class Counted(NamedTuple):
    counts: Ints | Floats  # (classes, tokens)
    class_weights: Ints | Floats  # (classes,)
    smoothing: float
    emphasis_power: float
    spam: int | None


def held_out(counted: Counted, batch: Batch, weights: Ints, words: Ints, least_count: int | None) -> Ledger:
    """The batch's rows, where the counts hold each of its messages with its weight. `words` are by message.

    With a `least_count`, a token is known only if the other messages give it that much, as in the finished model,
    and the rows get their traits. Without one, every token is taken as known, which is quicker and near enough.
    """
    counts, class_weights, smoothing, emphasis_power, spam = counted
    classes, spam = len(counts), spam if len(counts) > 1 else None
    counts, class_weights = counts.astype(np.float32, copy=False), class_weights.astype(np.float32)
    totals = counts.sum(axis=0)
    by_token = formulas.likelihood(counts, np.maximum(class_weights, 1)[:, None], smoothing)
    known = batch.matrix.sizes.copy()
    sums, traits = np.zeros((len(known), classes, known.shape[1])), np.zeros((len(known), TRAITS), np.float32)
    for part, block in batch.matrix.blocks():
        labels, taken_out = batch.labels[part], weights[part].astype(np.float32)
        if least_count:
            block = block.where(totals.take(block.tokens) - block.per_entry(taken_out) >= least_count)
        tokens, entry_labels = block.tokens.astype(np.intp), block.per_entry(labels)
        others = np.maximum(counts.take(entry_labels * counts.shape[1] + tokens) - block.per_entry(taken_out), 0)
        in_class = formulas.likelihood(
            others, block.per_entry(np.maximum(class_weights[labels] - taken_out, 1)), smoothing
        )
        likelihoods = by_token.take(tokens, axis=1)
        likelihoods.reshape(-1)[entry_labels * len(tokens) + np.arange(len(tokens))] = in_class
        if not least_count:
            sums[part] = block.sums(weights_of(likelihoods, emphasis_power)).swapaxes(0, 1)
            continue
        measures = measure(block.sizes, likelihoods.astype(float), emphasis_power, spam)
        known[part], sums[part], traits[part, PASSAGES], word_likelihoods = measures
        if spam is not None:
            traits[part, HAM_LIKENESS] = formulas.ham_likeness(word_likelihoods.T, known[part, WORD], spam, smoothing)
    traits[:, COVERAGE] = formulas.coverage(known[:, WORD], words)
    evidence, factors = formulas.factors(list(known.T), sums.transpose(1, 2, 0), spam)
    sums -= sums.mean(axis=1, keepdims=True)
    for family, factor in enumerate(factors):
        sums[:, :, family] *= factor[:, None]
    return Ledger(
        batch.digests,
        batch.labels,
        batch.copies,
        weights,
        sums.transpose(0, 2, 1).astype(np.float32),
        evidence.astype(np.float32),
        traits,
    )


def rescored(ledger: Ledger, counted: Counted, sample: Batch) -> Ledger:
    """Bring old rows up to date with new counts. Their messages are gone, so each class moves as its sample does.

    Without this, ham that was scored against little spam would seem safer than it is once much spam has been taught.
    """
    order = ledger.digests.argsort()
    rows = order[find_keys(ledger.digests[order], sample.digests)]
    fresh = held_out(counted, sample, ledger.weights[rows], sample.matrix.sizes[:, WORD], least_count=1)
    scores, traits = ledger.scores.copy(), ledger.traits.copy()
    for old, new in ((scores, fresh.scores), (traits[:, PASSAGES], fresh.traits[:, PASSAGES])):
        drift = new - old[rows]
        for label in np.unique(sample.labels):
            old[ledger.labels == label] += drift[sample.labels == label].mean(axis=0)
        old[rows] = new
    return ledger._replace(scores=scores, traits=traits)
