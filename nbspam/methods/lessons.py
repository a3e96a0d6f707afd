"""Count taught messages into a layer of their own, on top of the layers below.

The work is done on the tokens of the messages that change, which are few beside the model's.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbspam.methods import layers
from nbspam.methods.batch import Batch
from nbspam.methods.indexing import Chunks, Indexed, index
from nbspam.methods.ledger import Ledger, joined
from nbspam.methods.tally import Tally
from nbspam.methods.text import TextMethod
from nbspam.model import journal
from nbspam.model.arrays import Flags, Ints, Keys, has_count
from nbspam.model.counts import Counts
from nbspam.model.journal import CORRECTION, Correction
from nbspam.model.key_index import find_keys
from nbspam.model.knowledge import Layer, Parameters
from nbspam.model.matrix import Matrix
from nbspam.model.text_model import TextModel
from nbspam.model.vocabulary import Vocabulary, extend
from nbspam.workers import in_chunks, ordered_map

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

        tally, old_vocabulary, old_counts = self._tally, layers.vocabulary_of(taught), taught.counts.array()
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
        return layers.with_tokens(self._layer(after, vocabulary, counts, parameters), has_count(counts))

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
        digests, (keys, sizes) = layers.sample_of(below[0], ledger.digests)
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
            tokens, amounts = layers.share_of(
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
        return layers.filled(layer, vocabulary, counts, joined(self._ledgers, len(self._classes)).take(rows))
