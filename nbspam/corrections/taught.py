"""Count a model's corrections into its taught layer.

The first corrections are weighed together, as many as the `Schedule` says, and each later one by itself. So the layer
follows from the journal, and taking a correction back restores it. A long journal is not read again for that.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from nbspam.bayes import counting, weighing
from nbspam.bayes.arrays import Flags, Keys, Matrix, find_keys, has_count
from nbspam.bayes.counting import Batch, Ledger, Tally, joined
from nbspam.bayes.data import NO_LAYER, Column, Counts, Layer, ModelData, Table
from nbspam.bayes.model import TextModel, groups_of
from nbspam.bayes.senders import Filed, records_of
from nbspam.bayes.vocabulary import Chunks, Indexed, extend, index
from nbspam.labels import spam_class, spam_name
from nbspam.store import journal
from nbspam.store.journal import CORRECTION, MERGED, OBSERVED, Correction, in_force
from nbspam.workers import in_chunks, ordered_map

# All corrections are weighed together again when the model has grown by this share.
_GROWTH = 1 / 8
# Past this many, a single one never causes that, so that it stays quick and fits the memory that a mail server allows.
_QUICK_MESSAGES = 1_024
# A command that teaches more than this was given a whole folder, in which nobody has looked at each message.
_MOST_VOUCHED = 20

Entries = list[Correction]


class Schedule:
    """When all taught messages are weighed against each other. That gives the best weights, but reads them all."""

    def __init__(self, trained: int = 0, classes: Sequence[str] = ()) -> None:
        self._trained, self._classes = trained, set(classes)
        self.taught = self.together = 0

    def is_due_after(self, labels: Sequence[str], is_by_hand: bool = True) -> bool:
        """Note one command, by the labels that it teaches."""
        self.taught += len(labels)
        has_grown = self.taught - self.together >= max(1, int(_GROWTH * (self._trained + self.together)))
        can_afford = self.taught <= _QUICK_MESSAGES or len(labels) >= _GROWTH * self.taught or not is_by_hand
        if (has_grown and can_afford) or not self._classes.issuperset(labels):
            self.together = self.taught
        self._classes.update(labels)
        return self.together == self.taught


def with_journal(model: TextModel, old: Sequence[Correction], new: Sequence[Correction], jobs: int | None) -> ModelData:
    """What the model would know if its journal were `new` in place of `old`."""
    data, before, after = model.data, _to_count(old), _to_count(new)
    classes = sorted({*Counts(model.layers_below).classes, *(str(correction.label) for correction in after)})
    if model.spam is not None and spam_class(classes, data.settings.spam_label) is None:
        # 1 is spam only beside 0 alone, so it has to be named once a third class joins them.
        data = data._replace(settings=data.settings._replace(spam_label=model.classes[model.spam]))
    if model.base and data.base:
        data = data._replace(base=data.base._replace(fingerprint=model.base.data.fingerprint()))
    latest = in_force(new)
    standing = [entry for entry in new if entry.label is not None and latest[entry.digest] is entry]
    data = _with_overrides(data._replace(journal=journal.to_columns(new)), standing, classes)
    if not after:
        return data._replace(taught=NO_LAYER, weighed_together=0)
    return _recounted(model, data, classes, before, after, jobs)


def _recounted(
    model: TextModel, data: ModelData, classes: list[str], before: Entries, after: Entries, jobs: int | None
) -> ModelData:
    """Count from an empty layer, or else subtract removed corrections. Then add the new ones, each by itself."""
    together = _weighed_together(after, Counts(model.layers_below)) if data.settings.is_calibrated else 0
    if _must_start_over(model, before, after, together, classes):
        batch, coming = list(in_force(after[:together]).values()), after[together:]
        layer = _TaughtLayer(model, data, classes, {}, batch + coming, after, jobs)
        if batch:
            layer.put_together(batch)
    else:
        counted, wanted = in_force(before), in_force(after)
        leaving, coming = _only_in(counted, wanted), _only_in(wanted, counted)
        layer = _TaughtLayer(model, data, classes, counted, leaving + coming, after, jobs)
        for correction in leaving:
            if correction.digest not in wanted:
                layer.put(correction.digest, None)
        together = len({entry.id for entry in before[: data.weighed_together]} & {entry.id for entry in after})
    for correction in coming:
        layer.put(correction.digest, correction)
    return counting.bounded(data._replace(taught=layer.finished(), weighed_together=together), layer.newest_keys())


def _only_in(these: dict[int, Correction], others: dict[int, Correction]) -> Entries:
    return [entry for digest, entry in these.items() if digest not in others or others[digest].time != entry.time]


def _to_count(corrections: Sequence[Correction]) -> Entries:
    return [correction for correction in corrections if correction.label is not None and correction.kind != MERGED]


def _weighed_together(corrections: Sequence[Correction], below: Counts) -> int:
    schedule = Schedule(sum(below.messages), below.classes)
    for _, group in groupby(corrections, lambda correction: correction.time):
        command = list(group)
        schedule.is_due_after([str(entry.label) for entry in command], all(e.kind == CORRECTION for e in command))
    return schedule.together


def _must_start_over(model: TextModel, before: Entries, after: Entries, together: int, classes: list[str]) -> bool:
    """Whether to count from an empty layer. A long journal is spared that, unless a weighing is due or much changes."""
    if not before or model.data.taught.classes != classes:
        return True
    old_ids, new_ids = [entry.id for entry in before], [entry.id for entry in after]
    was_together = model.data.weighed_together
    if len(after) > _QUICK_MESSAGES:
        is_due = together == len(after) > was_together and new_ids[-1] != old_ids[-1]
        much_changes = len(set(old_ids) ^ set(new_ids)) >= _GROWTH * len(after)
        return is_due or (much_changes and old_ids[:was_together] != new_ids[:together])
    # Whatever came after a correction that goes was weighed against it, and one that it overruled has lost its weight.
    only_end_changes = old_ids[: len(after)] == new_ids[: len(before)]
    revives_one = not in_force(after).keys().isdisjoint(entry.digest for entry in before[len(after) :])
    return not only_end_changes or revives_one or together != was_together or not model.fits_base


def _with_overrides(data: ModelData, corrections: Entries, classes: list[str]) -> ModelData:
    """Note the messages whose verdict is settled, and what the corrections in force say of their senders."""
    by_hand = {entry.digest: entry for entry in corrections if entry.kind in (CORRECTION, MERGED)}
    labels = sorted({str(correction.label) for correction in by_hand.values()})
    pinned = {key: labels.index(str(entry.label)) for key, entry in by_hand.items() if data.settings.is_calibrated}
    spam = spam_name(sorted({*labels, *classes}), data.settings.spam_label)
    # Spam that was only observed may have been filed by a filter, and counts against no sender.
    filed = (
        Filed(entry.origin, entry.label == spam, entry.time if entry.digest in by_hand else None)
        for entry in corrections
        if entry.kind != OBSERVED or entry.label != spam
    )
    return data._replace(pinned=Table.of(pinned, "i"), pinned_labels=labels, taught_senders=records_of(filed))


class _TaughtLayer:
    """A taught layer while it is changed. The work is done on the tokens of the messages that change, which are few."""

    def __init__(
        self,
        model: TextModel,
        data: ModelData,
        classes: list[str],
        counted: dict[int, Correction],
        changing: Entries,
        journalled: Entries,
        jobs: int | None,
    ) -> None:
        """It starts as the model's layer, which holds the `counted` corrections, or empty if there are none."""
        empty = Layer(classes, [0] * len(classes), [0] * len(classes), {}, counts=Column(b"", "i", (len(classes), 0)))
        self._start = model.taught_layer if counted else empty
        self._parameters = self._start.parameters
        self._below = Counts(model.layers_below, classes)
        self._below.indexes = model.counts.indexes

        matrix, vocabulary = _tokenized(model, changing, jobs)
        commands = Counter(entry.time for entry in journalled if entry.kind == CORRECTION)
        self._batch = Batch.of(
            matrix,
            np.array([entry.digest for entry in changing], np.uint64),
            np.array([classes.index(str(entry.label)) for entry in changing], np.int64),
            [entry.origin for entry in changing],
        )._replace(is_vouched=np.array([c.kind == CORRECTION and commands[c.time] <= _MOST_VOUCHED for c in changing]))
        self._messages = dict(zip((entry.id for entry in changing), self._batch.one_by_one(), strict=True))

        self._counts_below = self._below.of_many(vocabulary.keys)
        counts, positions = self._counts_below.copy(), find_keys(self._start.keys.array(), vocabulary.keys)
        counts[:, positions >= 0] += self._start.counts.array()[:, positions[positions >= 0]]
        totals = np.add([self._below.messages, self._below.weights], [self._start.messages, self._start.weights])
        self._tally = Tally(data.settings, classes, vocabulary, counts, totals[0], totals[1])
        self._tally.parameters = self._parameters or self._below.parameters

        # A base is shared, so what it holds is never taken out.
        trained = Ledger.of(data.trained, classes, with_scores=False)
        self._trained = trained.take(np.isin(trained.digests, self._batch.digests))
        self._ledgers = [Ledger.of(self._start, classes)]
        rows = {digest: row for row, digest in enumerate(self._ledgers[0].digests.tolist())}
        self._counted = {digest: (correction, 0, rows[digest]) for digest, correction in counted.items()}
        """By digest: the correction that is counted, its ledger, and its row in that."""

    def put(self, digest: int, correction: Correction | None) -> None:
        """Subtract what is counted of a message. Then add it as corrected or, with None, as it was trained."""
        if digest in self._counted:
            earlier, ledger, row = self._counted.pop(digest)
            self._tally.add(self._countable(earlier), self._ledgers[ledger].weights[row : row + 1], -1)
            self._count_as_trained(earlier, +1)
        if correction:
            self._count_as_trained(correction, -1)
            self._note([correction], weighing.add_one(self._tally, self._countable(correction)))

    def put_together(self, corrections: Entries) -> None:
        """Add the first of the changing corrections to an empty layer, weighed against each other, and calibrate."""
        batch = self._batch.take(np.arange(len(corrections)))
        self._load_calibration_rows(batch.digests)
        for correction in corrections:
            self._count_as_trained(correction, -1)
        self._note(corrections, weighing.add_together(self._tally, batch))
        self._parameters = self._tally.parameters

    def finished(self) -> Layer:
        tally, below = self._tally, self._below
        vocabulary, inserted = extend(counting.vocabulary_of(self._start), tally.vocabulary)
        counts = np.insert(self._start.counts.array(), inserted, 0, axis=1)
        change = tally.counts[:, : len(tally.vocabulary.keys)] - self._counts_below
        counts[:, find_keys(vocabulary.keys, tally.vocabulary.keys)] = change
        starts = np.cumsum([0, *(len(ledger.labels) for ledger in self._ledgers)])
        rows = np.sort([starts[ledger] + row for _, ledger, row in self._counted.values()])
        messages, weights = (tally.messages - below.messages).tolist(), (tally.weights - below.weights).tolist()
        layer = Layer(tally.classes, messages, weights, self._parameters)
        layer = counting.filled(layer, vocabulary, counts, joined(self._ledgers, len(tally.classes)).take(rows))
        return counting.with_tokens(layer, has_count(counts))

    def newest_keys(self) -> Keys | None:
        newest = next(reversed(self._messages.values()), None)
        return self._tally.vocabulary.keys[newest.matrix.tokens] if newest else None

    def _note(self, corrections: Entries, rows: Ledger) -> None:
        self._counted |= {entry.digest: (entry, len(self._ledgers), row) for row, entry in enumerate(corrections)}
        self._ledgers.append(rows)

    def _count_as_trained(self, correction: Correction, sign: int) -> None:
        """Take out, or put back, what the message added when it was trained on."""
        if len(self._trained.digests):
            rows, tally = self._trained.take(self._trained.digests == correction.digest), self._tally
            message = self._messages[correction.id].matrix.tokens
            for label, tokens, amounts in counting.shares_of(rows, self._counts_below, message):
                tally.counts[label, tokens] += sign * amounts
            messages, weights = rows.totals(len(tally.classes))
            tally.messages += sign * messages
            tally.weights += sign * weights

    def _load_calibration_rows(self, but: Keys) -> None:
        """Give the tally the ledger and the sample of the layers below, without the messages that are taught anew."""
        tally, below = self._tally, self._below.layers
        ledger = joined([Ledger.of(layer, tally.classes) for layer in below], len(tally.classes))
        tally.ledger = ledger = ledger.take(~np.isin(ledger.digests, but))
        if not below or not below[0].sample:
            return
        digests, (keys, sizes) = counting.sample_of(below[0], ledger.digests)
        if not len(digests):
            return
        positions = find_keys(tally.vocabulary.keys, keys)
        other_keys, other_positions = np.unique(keys[positions < 0], return_inverse=True)
        positions[positions < 0] = len(tally.vocabulary.keys) + other_positions
        tally.counts = np.hstack([tally.counts, self._below.of_many(other_keys)])
        labels = dict(zip(ledger.digests.tolist(), ledger.labels.tolist(), strict=True))
        tally.sample = Batch.of(Matrix(positions, sizes), digests, np.array([labels[n] for n in digests.tolist()], int))
        tally.sample_scores = weighing.score_sample(tally, tally.sample, ledger)

    def _countable(self, correction: Correction) -> Batch:
        return self._messages[correction.id].with_tokens(self._countable_tokens)

    @cached_property
    def _countable_tokens(self) -> Flags | None:
        """First asked for once the giveaways are settled."""
        return weighing.countable(self._tally.vocabulary, self._tally.parameters.get("giveaways", []))


def _tokenized(model: TextModel, corrections: Entries, jobs: int | None) -> Indexed:
    def index_chunk(positions: list[int]) -> Indexed:
        tokens = (model.tokens(corrections[n].message()) for n in positions)
        return index(tokens, groups_of(model.settings))

    chunks = Chunks()
    for chunk in ordered_map(index_chunk, in_chunks(list(range(len(corrections)))) or [[]], jobs):
        chunks.add(chunk)
    return chunks.join()
