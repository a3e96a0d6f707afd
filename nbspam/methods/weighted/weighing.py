"""Give each message its weight: more the more it surprises the model, and less the more its label is in doubt."""

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.ledger import Ledger, joined
from nbspam.methods.tally import Tally
from nbspam.methods.weighted import Weighted, calibration
from nbspam.methods.weighted.calibration import TRUST
from nbspam.methods.weighted.copies import without_spare_copies
from nbspam.methods.weighted.giveaways import countable, find_giveaways
from nbspam.methods.weighted.held_out import Counted, held_out, rescored
from nbspam.methods.weighted.regression import Fit, true_classes
from nbspam.model.arrays import Flags, Floats, Ints, has_count, log_softmax
from nbspam.model.matrix import Matrix
from nbspam.text.tokens import FAMILIES, WORD

_ROUNDS = 3
# What a message weighs that the model gets right beyond doubt, as a share of one that it gets wrong.
_FLOOR = 0.005
# Errors are taken from scores divided by this, so that a message that was only just right still counts.
_TEMPERATURE = 2.2
# Spam's is higher, which spreads its weight evenly, while that of good mail gathers on the mail that looks like spam.
_SPAM_TEMPERATURE = 3.3
# A token's emphasis is the root of its spread over the classes. Models from format 1 have a power of 0.
_EMPHASIS_POWER = 0.5
# Every class is taken to have each token in one message of the whole corpus, and in two of one far larger than this.
_LARGE_CORPUS = 1_000
# A token that a scarce class lacks is weak evidence, so the corpus counts as at most this many times that class.
_MOST_LOPSIDED = 4
# A message that comes alone cannot show how many labels are wrong, so this share is assumed.
_NOISE_OF_ONE = 0.01
# However wrong a person's correction looks, it keeps this share of its weight: enough to move mail like it.
_LEAST_VOUCHED = 0.35
# The most that one message adds between two weighings of them all, so that one wrong correction moves little else.
_MOST_FOR_ONE = 0.35


def add_together(tally: Tally, batch: Batch) -> Ledger:
    """Weigh the messages against each other and against what is already counted, and calibrate afresh."""
    classes = len(tally.classes)
    holders = _holders(tally, batch)
    chosen = without_spare_copies(batch, tally.vocabulary.keys, holders > 1)
    giveaways = find_giveaways(tally, batch, chosen)
    kept = countable(tally.vocabulary, giveaways)
    if kept is not None:
        holders[: len(kept)] *= kept
    tally.parameters = tally.parameters | {"giveaways": giveaways}
    scored = _weighed(tally, batch.matrix.sizes[chosen, WORD], *_on_shared_tokens(tally, batch, chosen, holders))

    spare = np.flatnonzero(~chosen)
    ledger = joined([scored, Ledger.unscored(batch.take(spare), np.zeros_like(spare), classes)], classes)
    ledger.traits[len(scored.labels) :, TRUST] = 1
    ledger = ledger.take(np.argsort(np.append(np.flatnonzero(chosen), spare)))
    tally.add(batch.with_tokens(kept), ledger.weights)
    return ledger


def add_one(tally: Tally, message: Batch) -> Ledger:
    """Weigh one message by its score before it is learned."""
    parameters, positions = tally.parameters, message.matrix.tokens
    shaping = parameters["smoothing"], parameters["emphasis_power"]
    counts = Counted(np.maximum(tally.counts[:, positions], 0), tally.weights, *shaping, tally.spam)
    alone = message._replace(matrix=Matrix(np.arange(len(positions)), message.matrix.sizes))
    row = held_out(counts, alone, np.zeros(1, np.int64), message.matrix.sizes[:, WORD], least_count=1)
    scales = np.array([parameters["scales"].get(name, 0) for name in FAMILIES])
    bias = np.array([parameters["bias"].get(name, 0) for name in tally.classes])
    fit = Fit(scales, bias, np.full(len(bias), _NOISE_OF_ONE))
    errors, row.traits[:, TRUST] = _judged(fit, row, row.scores, tally.spam)
    weights = np.minimum(_weights(errors, row.traits[:, TRUST], message), int(_MOST_FOR_ONE * Weighted.message_weight))
    tally.add(message, weights)
    return row._replace(weights=weights)


def _weighed(tally: Tally, words: Ints, counts: Ints, batch: Batch, sample: Batch | None) -> Ledger:
    """The batch's rows. The tally gets the parameters that go with them, but not yet their counts."""
    classes = len(tally.classes)
    old = tally.ledger or joined([], classes)
    smoothing = _smoothing(old.take(old.weights > 0), batch, classes)
    # The rows of the messages that are already counted hold scores under their own model's emphasis.
    emphasis_power = tally.parameters.get("emphasis_power", _EMPHASIS_POWER)
    # A family that an older model never counted stays out, since only taught mail has its tokens.
    families = np.isin(FAMILIES, list(tally.parameters.get("scales", FAMILIES)))
    weights = batch.copies * max(
        old.weights.sum() // old.copies.sum() if len(old.copies) else Weighted.message_weight, 1
    )
    errors, trusts, fit = np.zeros(len(weights)), np.zeros(len(weights)), None
    for done in range(1, _ROUNDS + 2):
        class_weights = tally.weights + np.bincount(batch.labels, weights, classes)
        trial = Counted(_with_batch(counts, batch, weights), class_weights, smoothing, emphasis_power, tally.spam)
        least_count = tally.least_count if done > _ROUNDS else None
        new = held_out(trial, batch, weights, words, least_count)
        everything = joined([rescored(old, trial, sample) if sample else old, new], classes)
        fit = calibration.fit_families(everything, tally.spam, families, fit)
        surprise, trust = _judged(fit, everything, everything.scores[:, families], tally.spam)
        everything.traits[:, TRUST], new.traits[:, TRUST] = trust, trust[len(old.labels) :]
        if done <= _ROUNDS:
            # Means over the rounds, since a message that one round weighs little looks harder in the next.
            errors += surprise[len(old.labels) :]
            trusts += new.traits[:, TRUST]
            weights = _weights(errors / done, trusts / done, batch)
    assert fit is not None
    tally.parameters = {
        "smoothing": smoothing,
        "emphasis_power": emphasis_power,
        "scales": dict(zip(np.array(FAMILIES)[families].tolist(), fit.scales.tolist(), strict=True)),
        "bias": dict(zip(tally.classes, fit.bias.tolist(), strict=True)),
        "giveaways": tally.parameters["giveaways"],
    } | ({} if tally.spam is None or classes < 2 else calibration.fit_spam_checks(everything, tally.spam))
    return new


def _with_batch(counts: Ints, batch: Batch, weights: Ints) -> Floats:
    """Whole numbers add up the same in any order, and floats then take half the memory."""
    total = counts.astype(np.int64)
    batch.add_to(total, weights)
    return total.astype(np.float32)


def _judged(fit: Fit, ledger: Ledger, inputs: Floats, spam: int | None) -> tuple[Floats, Floats]:
    """Each message's error, and the chance that its label is right."""
    scores, labelled = fit.scores(inputs, ledger.evidence).T, (ledger.labels, np.arange(len(ledger.labels)))
    temperatures = np.where(ledger.labels == spam, _SPAM_TEMPERATURE, _TEMPERATURE)
    errors = 1 - np.exp(log_softmax(scores / temperatures, axis=0)[labelled])
    return errors, true_classes(np.exp(log_softmax(scores, axis=0)), ledger.labels, fit.noise)[0][labelled]


def _weights(errors: Floats, trust: Floats, batch: Batch) -> Ints:
    share = np.maximum(trust**2, _LEAST_VOUCHED * batch.is_vouched) * (_FLOOR + errors)
    weights: Ints = batch.copies * np.rint(Weighted.message_weight * share).astype(np.int64)
    return weights


def _smoothing(old: Ledger, batch: Batch, classes: int) -> float:
    sizes = old.totals(classes)[0] + np.bincount(batch.labels, batch.copies, classes)
    smallest = sizes[sizes > 0].min(initial=sizes.sum())
    messages = max(float(min(sizes.sum(), _MOST_LOPSIDED * smallest * (classes - 1))), 1)
    return 1 / messages + 1 / (messages + _LARGE_CORPUS)


def _holders(tally: Tally, batch: Batch) -> Ints:
    """How many of the batch's messages have each token, and one more if it is already counted."""
    holders = has_count(tally.counts).astype(np.int32)
    batch._replace(labels=np.zeros_like(batch.labels)).add_to(holders[None], np.ones_like(batch.labels))
    return holders


def _on_shared_tokens(tally: Tally, batch: Batch, chosen: Flags, holders: Ints) -> tuple[Ints, Batch, Batch | None]:
    """The counts, the chosen messages and the sample, on a vocabulary of the tokens that several messages have."""
    is_shared = holders > 1
    if tally.sample:
        is_shared[tally.sample.matrix.tokens] = True
    positions = np.flatnonzero(is_shared)
    # With the common tokens side by side, most look-ups hit the processor's cache.
    positions = positions[np.argsort(-np.minimum(holders[positions], 127).astype(np.int8), kind="stable")]
    new_positions = np.full(len(holders), -1, np.int32)
    new_positions[positions] = np.arange(len(positions))
    sample = tally.sample and tally.sample._replace(matrix=tally.sample.matrix.renumbered(new_positions))
    new_positions[holders == 0] = -1
    counts = np.maximum(tally.counts.take(positions, axis=1), 0)
    counts = counts.astype(np.min_scalar_type(counts.max(initial=0)))
    return counts, batch.renumbered(new_positions, chosen), sample
