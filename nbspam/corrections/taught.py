"""Count corrections into the taught layer.

That gives the best weights and a fresh calibration, but takes a pass over all of them. In between, each new message
is weighed by itself. The schedule is worked out from the journal, so taking a correction back restores the model.

The work is done on the tokens of the messages that change, which are few beside the model's.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from nbspam.bayes import counting, senders
from nbspam.bayes.arrays import Flags, Ints, Keys, Matrix, find_keys, has_count
from nbspam.bayes.counting import Batch, Ledger, Tally, joined
from nbspam.bayes.data import NO_LAYER, Counts, Knowledge, Layer, Parameters, Table
from nbspam.bayes.methods import TextMethod
from nbspam.bayes.model import TextModel
from nbspam.bayes.settings import Settings
from nbspam.bayes.vocabulary import Chunks, Indexed, Vocabulary, extend, index
from nbspam.labels import spam_class, spam_name
from nbspam.store import journal
from nbspam.store.journal import CORRECTION, MERGED, Correction
from nbspam.workers import has_little_address_space, in_chunks, ordered_map

# It is due when the model has grown by this share.
GROWTH = 1 / 8
# Past this many taught messages a single correction never causes it, so that one is always quick, and fits the
# memory that a mail server allows.
QUICK_MESSAGES = 512 if has_little_address_space() else 2_048


def is_due(trained: int, together: int, taught: int) -> bool:
    """`together` is the number of messages that had been taught when they were last weighed."""
    return taught - together >= max(1, int(GROWTH * (trained + together)))


def has_time(taught: int, in_command: int) -> bool:
    return taught <= QUICK_MESSAGES or in_command >= GROWTH * taught


def weighed_together(lessons: Sequence[Correction], trained: int, classes: Sequence[str]) -> int:
    """How many of the lessons, from the first on, are weighed together on top of `trained` messages."""
    together, taught, seen = 0, 0, set(classes)
    for _, group in groupby(lessons, lambda lesson: lesson.time):
        command = list(group)
        taught += len(command)
        labels = {str(lesson.label) for lesson in command}
        is_unhurried = has_time(taught, len(command)) or any(lesson.kind != CORRECTION for lesson in command)
        if (is_unhurried and is_due(trained, together, taught)) or not labels <= seen:
            together = taught
        seen |= labels
    return together


def with_journal(
    model: TextModel, method: TextMethod, old: Sequence[Correction], new: Sequence[Correction], jobs: int | None
) -> Knowledge:
    """What the model would know if its journal were `new` in place of `old`."""
    knowledge, base = model.knowledge, model.base
    below = [base.knowledge.trained, base.knowledge.taught] if base else [knowledge.trained]
    counts = Counts(below)
    before, after = _counted(old), _counted(new)
    classes = sorted({*counts.classes, *(str(lesson.label) for lesson in after)})
    knowledge = knowledge._replace(settings=_keeping_spam_class(model, classes), journal=journal.to_columns(new))

    together = weighed_together(after, sum(counts.messages), counts.classes) if method.is_calibrated else 0
    lessons = Lessons(model, method, below, classes, spam_class(classes, knowledge.settings.spam_label), jobs)
    if not after:
        knowledge = knowledge._replace(taught=NO_LAYER, weighed_together=0)
    elif _must_start_over(model, before, after, together, classes):
        knowledge = knowledge._replace(taught=lessons.from_the_start(after, together), weighed_together=together)
    else:
        staying = len({lesson.id for lesson in before[: knowledge.weighed_together]} & {lesson.id for lesson in after})
        knowledge = knowledge._replace(taught=lessons.changed(before, after), weighed_together=staying)
    if base and knowledge.base:
        knowledge = knowledge._replace(base=knowledge.base._replace(fingerprint=base.knowledge.fingerprint()))
    knowledge = counting.bounded(knowledge, lessons.newest_keys)
    return _with_verdicts(knowledge, journal.in_force(new), pins=method.is_calibrated)


def _counted(corrections: Sequence[Correction]) -> list[Correction]:
    """The lessons: those corrections that have a row in the taught layer."""
    return [correction for correction in corrections if correction.label is not None and correction.kind != MERGED]


def _must_start_over(
    model: TextModel, before: list[Correction], after: list[Correction], together: int, classes: list[str]
) -> bool:
    """Whether to rebuild the taught layer. A long journal is rebuilt only when a weighing is due, or much changes."""
    knowledge = model.knowledge
    if not before or knowledge.taught.classes != classes:
        return True
    old, new = [lesson.id for lesson in before], [lesson.id for lesson in after]
    if len(new) <= QUICK_MESSAGES:
        # Whatever came after a lesson that goes was weighed against it.
        shorter = min(len(old), len(new))
        return together != knowledge.weighed_together or old[:shorter] != new[:shorter] or not model.fits_base
    is_large_change = len(set(old) ^ set(new)) >= GROWTH * len(new)
    is_due_now = together == len(new) > knowledge.weighed_together and new[-1] != old[-1]
    return is_due_now or (is_large_change and old[: knowledge.weighed_together] != new[:together])


def _keeping_spam_class(model: TextModel, classes: list[str]) -> Settings:
    """1 is spam only beside 0 alone, so it has to be named once a third class joins them."""
    if model.spam is not None and spam_class(classes, model.settings.spam_label) is None:
        return model.settings._replace(spam_label=model.classes[model.spam])
    return model.settings


def _with_verdicts(knowledge: Knowledge, in_force: dict[int, Correction], pins: bool) -> Knowledge:
    """Note the messages whose verdict is settled, and the senders whose mail the user has junked."""
    taught = [
        correction for correction in in_force.values() if correction.label and correction.kind in (CORRECTION, MERGED)
    ]
    labels = sorted({str(correction.label) for correction in taught})
    pinned = {correction.digest: labels.index(str(correction.label)) for correction in taught if pins}
    names = sorted({*labels, *knowledge.trained.classes, *knowledge.taught.classes})
    spam = spam_name(names, knowledge.settings.spam_label)
    junked = [(key, time) for digest, key, time in knowledge.junked_in_training if digest not in in_force]
    junked += [
        senders.junking(correction.sender, correction.time)
        for correction in taught
        if correction.label == spam and correction.sender and not correction.is_forged
    ]
    return knowledge._replace(
        pinned=Table.of(pinned, "i"), pinned_labels=labels, junked=Table.of(senders.latest_events(junked), "d")
    )


# A command that teaches more than this was given a whole folder, in which nobody has looked at each message.
_MOST_VOUCHED = 20


class Lessons:
    def __init__(
        self,
        model: TextModel,
        method: TextMethod,
        below: list[Layer],
        classes: list[str],
        spam: int | None,
        jobs: int | None,
    ) -> None:
        self._model, self._method, self._classes, self._spam, self._jobs = model, method, classes, spam, jobs
        self._below = Counts(below, classes)
        self._below.indexes = model.counts.indexes
        self.newest_keys: Keys = np.zeros(0, np.uint64)
        self._ledgers: list[Ledger] = []
        self._rows: dict[str, tuple[int, int]] = {}
        """By lesson: its ledger, and its row in that."""
        self._in_force: dict[int, Correction] = {}

    def from_the_start(self, lessons: list[Correction], together: int) -> Layer:
        """The layer of these lessons, of which the first few are weighed against each other."""
        self._begin(lessons, lessons)
        self._tally.parameters = self._below.parameters
        if together:
            self._add_together(lessons[:together])
        for lesson in lessons[together:]:
            self._add_one(lesson)
        change = self._change()
        kept = has_count(change)
        parameters = self._tally.parameters if together else {}
        return self._layer(lessons, self._tally.vocabulary.where(kept), change.compress(kept, axis=1), parameters)

    def changed(self, before: list[Correction], after: list[Correction]) -> Layer:
        """The model's taught layer, less the lessons that have gone and with the new ones weighed one by one."""
        taught, old_ids = self._model.knowledge.taught, {lesson.id for lesson in before}
        added = [lesson for lesson in after if lesson.id not in old_ids]
        was, stays = journal.in_force(before), journal.in_force(after[: len(after) - len(added)])
        leaving = [lesson for digest, lesson in was.items() if digest not in stays or stays[digest].id != lesson.id]
        touched = {lesson.digest for lesson in leaving + added}
        self._begin([*leaving, *(stays[digest] for digest in touched if digest in stays), *added], after)

        tally, old_vocabulary, old_counts = self._tally, counting.vocabulary_of(taught), taught.counts.array()
        positions = find_keys(old_vocabulary.keys, tally.vocabulary.keys)
        tally.counts[:, positions >= 0] += old_counts[:, positions[positions >= 0]]
        tally.messages += taught.messages
        tally.weights += taught.weights
        tally.parameters = self._model.counts.parameters
        self._ledgers = [Ledger.of(taught, self._classes)]
        self._rows = {lesson.id: (0, row) for row, lesson in enumerate(before)}
        self._in_force = was
        for lesson in leaving:
            self._replace(lesson, stays.get(lesson.digest))
        for lesson in added:
            self._add_one(lesson)

        vocabulary, inserted = extend(old_vocabulary, tally.vocabulary)
        counts = np.insert(old_counts, inserted, 0, axis=1)
        counts[:, find_keys(vocabulary.keys, tally.vocabulary.keys)] = self._change()
        parameters = taught.parameters if self._model.fits_base else {}
        return counting.with_tokens(self._layer(after, vocabulary, counts, parameters), has_count(counts))

    def _begin(self, needed: Sequence[Correction], journalled: Sequence[Correction]) -> None:
        """Tokenise the lessons that are needed, and start from the counts below."""
        needed = list({lesson.id: lesson for lesson in needed}.values())
        method, segmenter, chunks = self._method, self._model.segmenter, Chunks()

        def tokenize(positions: list[int]) -> Indexed:
            return index((method.tokens(needed[n].message(), segmenter) for n in positions), method.groups)

        for chunk in ordered_map(tokenize, in_chunks(list(range(len(needed)))) or [[]], self._jobs):
            chunks.add(chunk)
        matrix, vocabulary = chunks.join()
        command_sizes = Counter(lesson.time for lesson in journalled if lesson.kind == CORRECTION)
        self._batch = Batch.of(
            matrix,
            np.array([lesson.digest for lesson in needed], np.uint64),
            np.array([self._classes.index(str(lesson.label)) for lesson in needed], np.int64),
        )._replace(
            is_vouched=np.array([x.kind == CORRECTION and command_sizes[x.time] <= _MOST_VOUCHED for x in needed])
        )
        self._positions = {lesson.id: position for position, lesson in enumerate(needed)}
        self._messages = dict(zip(self._positions, self._batch.one_by_one(), strict=True))
        if needed:
            self.newest_keys = vocabulary.keys[self._messages[needed[-1].id].matrix.tokens]
        self._counts_below = self._below.of_many(vocabulary.keys)
        totals = np.array([self._below.messages, self._below.weights], np.int64)
        self._tally = Tally(self._classes, self._spam, vocabulary, self._counts_below.copy(), *totals)
        # A base is shared, so what it holds is never taken out.
        self._trained = Ledger.of(self._model.knowledge.trained, self._classes, with_scores=False)
        self._trained = self._trained.take(np.isin(self._trained.digests, self._batch.digests))

    def _add_together(self, lessons: list[Correction]) -> None:
        self._in_force = journal.in_force(lessons)
        for lesson in self._in_force.values():
            self._count_trained(lesson, -1)
        batch = self._batch.take(np.array([self._positions[lesson.id] for lesson in self._in_force.values()]))
        self._bring_what_is_below(batch)
        # A lesson that a later one overrules is never counted, and gets a row of no weight.
        overruled = Ledger.unscored(self._batch, np.zeros_like(self._batch.labels), len(self._classes))
        self._ledgers = [overruled, self._method.add_together(self._tally, batch)]
        self._rows = {lesson.id: (0, self._positions[lesson.id]) for lesson in lessons}
        self._rows |= {lesson.id: (1, row) for row, lesson in enumerate(self._in_force.values())}

    def _bring_what_is_below(self, batch: Batch) -> None:
        """Give the tally the rows and the sample of the layers below, less the messages that are taught anew."""
        tally, below = self._tally, self._below.layers
        ledger = joined([Ledger.of(layer, self._classes) for layer in below], len(self._classes))
        tally.ledger = ledger = ledger.take(~np.isin(ledger.digests, batch.digests))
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

    def _add_one(self, lesson: Correction) -> None:
        if overruled := self._in_force.get(lesson.digest):
            self._count(overruled, -1)
        else:
            self._count_trained(lesson, -1)
        self._rows[lesson.id] = (len(self._ledgers), 0)
        self._ledgers.append(self._method.add_one(self._tally, self._countable(lesson)))
        self._in_force[lesson.digest] = lesson

    def _replace(self, lesson: Correction, earlier: Correction | None) -> None:
        """Take a lesson out, and put back what it had overruled."""
        self._count(lesson, -1)
        if earlier:
            self._count(earlier, +1)
            self._in_force[lesson.digest] = earlier
        else:
            self._count_trained(lesson, +1)
            del self._in_force[lesson.digest]

    def _count(self, lesson: Correction, sign: int) -> None:
        ledger, row = self._rows[lesson.id]
        self._tally.add(self._countable(lesson), self._ledgers[ledger].weights[row : row + 1], sign)

    def _count_trained(self, lesson: Correction, sign: int) -> None:
        """Take out, or put back, what the lesson's message added when it was trained on."""
        rows = (
            self._trained.take(self._trained.digests == lesson.digest) if len(self._trained.digests) else self._trained
        )
        for label, copies, weight in zip(rows.labels, rows.copies, rows.weights, strict=True):
            tokens, amounts = counting.share_of(
                self._counts_below[label], self._messages[lesson.id].matrix.tokens, weight
            )
            self._tally.counts[label, tokens] += sign * amounts
            self._tally.messages[label] += sign * copies
            self._tally.weights[label] += sign * weight

    def _countable(self, lesson: Correction) -> Batch:
        return self._messages[lesson.id].with_tokens(self._countable_tokens)

    @cached_property
    def _countable_tokens(self) -> Flags | None:
        """First asked for once the parameters are settled."""
        return self._method.countable(self._tally.vocabulary, self._tally.parameters)

    def _change(self) -> Ints:
        """What the lessons add to the counts below."""
        return (self._tally.counts[:, : self._counts_below.shape[1]] - self._counts_below).astype(np.int32)

    def _layer(self, lessons: list[Correction], vocabulary: Vocabulary, counts: Ints, parameters: Parameters) -> Layer:
        starts = np.cumsum([0, *(len(ledger.labels) for ledger in self._ledgers)])
        rows = np.array([starts[ledger] + row for ledger, row in (self._rows[lesson.id] for lesson in lessons)])
        messages, weights = self._tally.messages - self._below.messages, self._tally.weights - self._below.weights
        layer = Layer(self._classes, messages.tolist(), weights.tolist(), parameters)
        return counting.filled(layer, vocabulary, counts, joined(self._ledgers, len(self._classes)).take(rows))
