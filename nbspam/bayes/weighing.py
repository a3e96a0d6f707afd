"""Give each message its weight: more the more it surprises the model, and less the more its label is in doubt.

A giveaway is what tells the label of filed mail but will not be on new mail: another filter's mark, or another route.
It is named by a header field, as "header:x-acme-result", or by a token of the text, as "subject:suspect".
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbspam.bayes import arrays, calibration, weighted
from nbspam.bayes.arrays import Flags, Floats, Ints, Keys, Matrix, find_keys, log_softmax, starts_of_runs
from nbspam.bayes.calibration import Fit, true_classes
from nbspam.bayes.counting import COVERAGE, HAM_LIKENESS, TRAITS, TRUST, Batch, Ledger, Tally, joined
from nbspam.bayes.vocabulary import Vocabulary
from nbspam.bayes.weighted import measure, weights_of
from nbspam.mail.tokens import FAMILIES, PAIR, SUBJECT, WORD, keys_of, parse_name, token_name

# Each orders the keys differently. Messages that share most of their word pairs mostly share the least in any order.
_SHUFFLES = np.array([[0x9E3779B97F4A7C15], [0xC2B2AE3D27D4EB4F]], np.uint64)
_FIELDS = [FAMILIES.index(name) for name in ("header", "route")]
_NAMING_FIELDS = [*_FIELDS, FAMILIES.index("order")]
_CHAR2, _CHAR4 = FAMILIES.index("char2"), FAMILIES.index("char4")
_FIRST_AFTER_TEXT = FAMILIES.index("markup")
# The author writes this one, and it is often all that a correction has to hold on to.
_NEVER_A_MARK = "header:from"


def add_together(tally: Tally, batch: Batch) -> Ledger:
    """Weigh the messages against each other and against what is already counted, and calibrate afresh."""
    classes = len(tally.classes)
    if not tally.settings.is_calibrated:
        tally.add(batch, batch.copies)
        return Ledger.unscored(batch, batch.copies, classes)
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
    """Weigh one message by its score before it is learned, and leave the calibration as it is."""
    if not tally.settings.is_calibrated:
        return add_together(tally, message)
    parameters, positions = tally.parameters, message.matrix.tokens
    counts = np.maximum(tally.counts[:, positions], 0)
    alone = message._replace(matrix=Matrix(np.arange(len(positions)), message.matrix.sizes))
    row = _held_out(
        replace(tally, counts=counts), alone, np.zeros(1, np.int64), message.matrix.sizes[:, WORD], least_count=1
    )
    scales = np.array([parameters["scales"].get(name, 0) for name in FAMILIES])
    bias = np.array([parameters["bias"].get(name, 0) for name in tally.classes])
    fit = Fit(scales, bias, np.full(len(bias), weighted.NOISE_OF_ONE))
    errors, row.traits[:, TRUST] = _judged(fit, row, row.scores, tally.spam)
    most = int(weighted.MOST_FOR_ONE * weighted.MESSAGE_WEIGHT)
    weights = np.minimum(_weights(errors, row.traits[:, TRUST], message), most)
    tally.add(message, weights)
    return row._replace(weights=weights)


def _weighed(tally: Tally, words: Ints, counts: Ints, batch: Batch, sample: Batch | None) -> Ledger:
    """The batch's rows. The tally gets the parameters that go with them, but not yet their counts."""
    classes = len(tally.classes)
    old = tally.ledger or joined([], classes)
    shaping = {"smoothing": _smoothing(old.take(old.weights > 0), batch, classes)}
    # The rows of the messages that are already counted hold scores under their own model's emphasis.
    shaping["emphasis_power"] = tally.parameters.get("emphasis_power", weighted.EMPHASIS_POWER)
    # A family that an older model never counted stays out, since only taught mail has its tokens.
    families = np.isin(FAMILIES, list(tally.parameters.get("scales", FAMILIES)))
    usual_weight = old.weights.sum() // old.copies.sum() if len(old.copies) else weighted.MESSAGE_WEIGHT
    weights = batch.copies * max(usual_weight, 1)
    errors, trusts, fit = np.zeros(len(weights)), np.zeros(len(weights)), None
    for done in range(1, weighted.ROUNDS + 2):
        class_weights = tally.weights + np.bincount(batch.labels, weights, classes)
        trial = replace(tally, counts=_with_batch(counts, batch, weights), weights=class_weights, parameters=shaping)
        is_last = done > weighted.ROUNDS
        new = _held_out(trial, batch, weights, words, tally.least_count if is_last else None)
        new.traits[:, TRUST] = trusts / weighted.ROUNDS
        everything = joined([_rescored(old, trial, sample) if sample else old, new], classes)
        fit = calibration.fit_families(everything, tally.spam, families, fit)
        if not is_last:
            # Means over the rounds, since a message that one round weighs little looks harder in the next.
            surprise, trust = _judged(fit, new, new.scores[:, families], tally.spam)
            errors, trusts = errors + surprise, trusts + trust
            weights = _weights(errors / done, trusts / done, batch)
    assert fit is not None
    tally.parameters = shaping | {
        "scales": dict(zip(np.array(FAMILIES)[families].tolist(), fit.scales.tolist(), strict=True)),
        "bias": dict(zip(tally.classes, fit.bias.tolist(), strict=True)),
        "giveaways": tally.parameters["giveaways"],
        "familiar": calibration.fit_familiar(everything, tally.spam),
    }
    return new


def _with_batch(counts: Ints, batch: Batch, weights: Ints) -> NDArray[Any]:
    """Whole numbers add up the same in any order, and floats then take half the memory."""
    total = counts.astype(np.int64)
    batch.add_to(total, weights)
    return total.astype(np.float32)


def _judged(fit: Fit, ledger: Ledger, inputs: Floats, spam: int | None) -> tuple[Floats, Floats]:
    """Each message's error, and the chance that its label is right. `inputs` are by message, family and class."""
    scores = (np.einsum("i,mic->mc", fit.scales, inputs) + ledger.evidence[:, None] * fit.bias).T
    labelled = ledger.labels, np.arange(len(ledger.labels))
    temperatures = np.where(ledger.labels == spam, weighted.SPAM_TEMPERATURE, weighted.TEMPERATURE)
    errors = 1 - np.exp(log_softmax(scores / temperatures, axis=0)[labelled])
    return errors, true_classes(np.exp(log_softmax(scores, axis=0)), ledger.labels, fit.noise)[0][labelled]


def _weights(errors: Floats, trust: Floats, batch: Batch) -> Ints:
    share = np.maximum(trust**2, weighted.LEAST_VOUCHED * batch.is_vouched) * (weighted.FLOOR + errors)
    weights: Ints = batch.copies * np.rint(weighted.MESSAGE_WEIGHT * share).astype(np.int64)
    return weights


def _smoothing(old: Ledger, batch: Batch, classes: int) -> float:
    sizes = old.totals(classes)[0] + np.bincount(batch.labels, batch.copies, classes)
    smallest = sizes[sizes > 0].min(initial=sizes.sum())
    messages = max(float(min(sizes.sum(), weighted.MOST_LOPSIDED * smallest * (classes - 1))), 1)
    return 1 / messages + 1 / (messages + weighted.LARGE_CORPUS)


def _holders(tally: Tally, batch: Batch) -> Ints:
    """How many of the batch's messages have each token, and one more if it is already counted."""
    holders = arrays.has_count(tally.counts).astype(np.int32)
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


def _held_out(tally: Tally, batch: Batch, weights: Ints, words: Ints, least_count: int | None) -> Ledger:
    """Score each message as if it had not been counted. The counts hold it with its weight, and it has so many `words`.

    With a `least_count`, the rows are fit to calibrate on. All the sender's mail is held out, so that the model learns
    how sure to be of a stranger. A token is known only if the rest give it that count, as in the finished model.
    Without one, every token is taken as known, which is quicker and near enough for weighing.
    """
    smoothing, emphasis_power = tally.parameters["smoothing"], tally.parameters["emphasis_power"]
    counts, class_weights = tally.counts.astype(np.float32, copy=False), tally.weights.astype(np.float32)
    classes, spam = len(counts), tally.spam if len(counts) > 1 else None
    totals = counts.sum(axis=0)
    by_token = weighted.likelihood(counts, np.maximum(class_weights, 1)[:, None], smoothing)
    known = batch.matrix.sizes.copy()
    sums, traits = np.zeros((len(known), classes, known.shape[1])), np.zeros((len(known), TRAITS), np.float32)
    of_senders, end = _weights_of_senders(batch, weights, len(totals)) if least_count else None, 0
    for part, block in batch.matrix.blocks():
        labels = batch.labels[part]
        if of_senders:
            taken_out, from_tokens = of_senders[0][part], of_senders[1][end : (end := end + len(block.tokens))]
            is_known = totals.take(block.tokens) - from_tokens >= least_count
            block, from_tokens = block.where(is_known), from_tokens[is_known]
        else:
            from_tokens = block.per_entry(taken_out := weights[part].astype(np.float32))
        tokens, entry_labels = block.tokens.astype(np.intp), block.per_entry(labels)
        others = np.maximum(counts.take(entry_labels * counts.shape[1] + tokens) - from_tokens, 0)
        weight_left = np.maximum(class_weights[labels] - taken_out, 1)
        in_class = weighted.likelihood(others, block.per_entry(weight_left), smoothing)
        likelihoods = by_token.take(tokens, axis=1)
        likelihoods.reshape(-1)[entry_labels * len(tokens) + np.arange(len(tokens))] = in_class
        if not least_count:
            sums[part] = block.sums(weights_of(likelihoods, emphasis_power)).swapaxes(0, 1)
            continue
        known[part] = block.sizes
        sums[part], word_likelihoods = measure(block.sizes, likelihoods.astype(float), emphasis_power)
        if spam is not None:
            traits[part, HAM_LIKENESS] = weighted.ham_likeness(word_likelihoods.T, known[part, WORD], spam, smoothing)
    traits[:, COVERAGE] = weighted.coverage(known[:, WORD], words)
    evidence, factors = weighted.family_factors(list(known.T), sums.transpose(1, 2, 0), spam)
    sums -= sums.mean(axis=1, keepdims=True)
    for family, factor in enumerate(factors):
        sums[:, :, family] *= factor[:, None]
    scores = sums.transpose(0, 2, 1).astype(np.float32)
    return Ledger(batch.digests, batch.labels, batch.copies, weights, scores, evidence.astype(np.float32), traits)


def _weights_of_senders(batch: Batch, weights: Ints, tokens: int) -> tuple[Floats, Floats]:
    """What each message's sender added to the weight of its class, and to that class's count of each of its entries."""
    lengths, in_class = batch.matrix.sizes.sum(axis=1), weights.astype(np.float32)
    starts, in_counts, counts = lengths.cumsum() - lengths, in_class.repeat(lengths), np.zeros(tokens, np.int64)
    for label in np.unique(batch.labels):
        members = np.flatnonzero(batch.labels == label)
        for own in _by_sender(batch.senders, members, weighted.MOST_HELD_OUT * len(members)):
            entries = arrays.spans(starts[own], starts[own] + lengths[own])
            positions = batch.matrix.tokens[entries]
            np.add.at(counts, positions, weights[own].repeat(lengths[own]))
            in_class[own], in_counts[entries] = weights[own].sum(), counts[positions]
            counts[positions] = 0
    return in_class, in_counts


def _by_sender(senders: Keys, messages: Ints, most: float) -> Iterator[Ints]:
    """Groups of several messages from one firm or, if that has more than the `most`, from each of its addresses."""
    messages = messages[senders[messages, 0] != 0]
    messages = messages[senders[messages, 0].argsort()]
    for own in np.split(messages, np.flatnonzero(starts_of_runs(senders[messages, 0]))):
        if 1 < len(own) <= most:
            yield own
        elif len(own) > max(most, 1) and senders.shape[1] > 1:
            yield from _by_sender(senders[:, 1:], own, most)


def score_sample(tally: Tally, sample: Batch, ledger: Ledger) -> Floats:
    """How messages that have rows in the ledger score while they are held out."""
    order = ledger.digests.argsort()
    weights = ledger.weights[order[find_keys(ledger.digests[order], sample.digests)]]
    return _held_out(tally, sample, weights, sample.matrix.sizes[:, WORD], least_count=1).scores


def _rescored(ledger: Ledger, tally: Tally, sample: Batch) -> Ledger:
    """Bring old rows up to date with new counts. Their messages are gone, so each class moves as its sample does.

    Without this, ham that was scored against little spam would seem safer than it is once much spam has been taught.
    """
    scores, drift = ledger.scores.copy(), score_sample(tally, sample, ledger) - tally.sample_scores
    for label in np.unique(sample.labels):
        scores[ledger.labels == label] += drift[sample.labels == label].mean(axis=0)
    return ledger._replace(scores=scores)


def without_spare_copies(batch: Batch, keys: Keys, is_shared: Flags) -> Flags:
    """The messages to count: of each group of near-copies in a class, only a few, and all that a person vouched for."""
    signatures = batch.digests.copy()
    for part, block in batch.matrix.blocks():
        # A serial number or a name makes each copy differ, so pairs that no other message has are passed over.
        entries = np.flatnonzero(block.groups() == PAIR)
        is_kept = is_shared.take(tokens := block.tokens.take(entries))
        messages = np.arange(len(block.sizes)).repeat(block.sizes[:, PAIR]).compress(is_kept)
        starts = np.flatnonzero(starts_of_runs(messages))
        least = np.minimum.reduceat(keys.take(tokens.compress(is_kept)) * _SHUFFLES, starts, axis=1)
        signatures[part][messages[starts]] = least.sum(axis=0)
    order = np.lexsort((batch.digests, signatures, batch.labels))
    starts_group = starts_of_runs(signatures[order]) | starts_of_runs(batch.labels[order])
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.maximum.accumulate(np.arange(len(order)) * starts_group)
    return (rank < weighted.COPIES_COUNTED) | batch.is_vouched


def find_giveaways(tally: Tally, batch: Batch, chosen: Flags) -> list[str]:
    """Those that the tally already has, and any that show once the batch's chosen messages are added to it."""
    earlier: list[str] = tally.parameters.get("giveaways", [])
    sizes = tally.messages + np.bincount(batch.labels[chosen], minlength=len(tally.classes))
    if not tally.settings.is_calibrated or tally.spam is None:
        return earlier
    if min(sizes[tally.spam], sizes.sum() - sizes[tally.spam]) < weighted.FEWEST_TO_SEPARATE:
        return earlier
    in_spam, in_rest = _shares(tally, batch, chosen, tally.spam)
    families = tally.vocabulary.families
    telling = np.flatnonzero(abs(in_spam - in_rest) >= weighted.SEPARATION)
    in_fields = tally.vocabulary.take(telling[np.isin(families[telling], _FIELDS)]).names()
    found = {name.partition(": ")[0] for name in in_fields} - {_NEVER_A_MARK}
    # A tag in the subject leaves its tokens in every family of the text.
    is_text = families < _FIRST_AFTER_TEXT
    marks = telling[is_text[telling] & (in_spam[telling] > in_rest[telling])]
    if SUBJECT in families[marks] and in_spam[marks].sum() < weighted.MOST_OF_TEXT * in_spam[is_text].sum():
        found.update(tally.vocabulary.take(marks).names())
    return sorted({*earlier, *found})


def countable(vocabulary: Vocabulary, giveaways: list[str]) -> Flags | None:
    """The tokens that are no giveaway and no part of a field that is one, or None if that is all of them."""
    if not giveaways:
        return None
    named = list(map(parse_name, giveaways))
    kept = np.ones(len(vocabulary.keys) + 1, bool)
    keys = [key for family, token in named for key in keys_of([token.encode()], family)]
    kept[find_keys(vocabulary.keys, np.array(keys, np.uint64))] = False
    if starts := _starts_within_a_tag(named):
        positions = np.flatnonzero(np.isin(vocabulary.families, [PAIR, _CHAR2, _CHAR4]))
        kept[positions[[name.startswith(starts) for name in vocabulary.take(positions).names()]]] = False
    if fields := "|".join(re.escape(token) for family, token in named if family in _FIELDS):
        positions = np.flatnonzero(np.isin(vocabulary.families, _NAMING_FIELDS))
        mentions = re.compile(rf"\w+:(?:{fields})(?:[: ]|$)|order:\S+ (?:{fields})$").match
        kept[positions] = [not mentions(name) for name in vocabulary.take(positions).names()]
    return kept[:-1]


def _starts_within_a_tag(giveaways: list[tuple[int, str]]) -> tuple[str, ...]:
    """How the names of the tokens start that run from a subject tag into the subject, which new spam will lack."""
    starts = [token_name(PAIR, token + " ") for family, token in giveaways if family == WORD]
    character_pairs = [token for family, token in giveaways if family == _CHAR2]
    starts += [token_name(_CHAR4, token) for token in character_pairs]
    if any(token.startswith("^") for token in character_pairs):
        # Behind a tag, no filed spam starts as new spam will, so every other start would pass for a sign of ham.
        starts += [token_name(family, "^") for family in (_CHAR2, _CHAR4)]
    return tuple(starts)


def _shares(tally: Tally, batch: Batch, chosen: Flags, spam: int) -> tuple[Floats, Floats]:
    """The share of the spam that has each token, and that of the rest."""
    tokens = len(tally.vocabulary.keys)
    holders = np.zeros((2, tokens), np.float32)
    sides = batch._replace(labels=(batch.labels != spam).astype(np.intp))
    sides.add_to(holders, chosen)  # type: ignore[arg-type]
    sizes = np.bincount(sides.labels[chosen], minlength=2)
    for number in np.flatnonzero(tally.messages):
        side = int(number != spam)
        holders[side] += tally.counts[number, :tokens] * (tally.messages[number] / max(tally.weights[number], 1))
        sizes[side] += tally.messages[number]
    holders /= sizes[:, None]
    return holders[0], holders[1]
