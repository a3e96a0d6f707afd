"""Labelled messages that a text method has read, and the model that they make."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbspam.methods import bound, layers, teaching
from nbspam.methods.batch import Batch
from nbspam.methods.interface import Fitted, Reading, Suspect
from nbspam.methods.ledger import Ledger
from nbspam.methods.lexicon import build_table
from nbspam.methods.tally import Tally
from nbspam.methods.text import TextMethod
from nbspam.methods.weighted.calibration import TRUST
from nbspam.model import aliases, contacts, journal
from nbspam.model.arrays import Floats, Ints
from nbspam.model.classes import find_class, spam_class
from nbspam.model.classifier import Model
from nbspam.model.journal import CORRECTION, MERGED, OBSERVED, Correction
from nbspam.model.knowledge import Knowledge, Table
from nbspam.model.matrix import Matrix
from nbspam.model.text_model import TextModel
from nbspam.model.vocabulary import Vocabulary
from nbspam.sources.item import Skipped
from nbspam.text.chinese import Segmenter
from nbspam.workers import cores, in_background

# From this many entries, weighing takes long enough to build the lexicon meanwhile on another core.
_FEWEST_ENTRIES_TO_OVERLAP = 500_000


class Entry(NamedTuple):
    """What is remembered of a message beside its tokens."""

    source: str
    label: str
    arrival: float | None
    digest: int
    aliases: Sequence[int]
    sender: str
    subject: str
    is_row: bool
    is_unconfirmed: bool
    is_forged: bool
    sending: Sequence[contacts.Event]

    def suspect(self, likely: str) -> Suspect:
        return Suspect(self.source, self.label, likely, self.sender, self.subject)


@dataclass
class Corpus:
    method: TextMethod
    reading: Reading
    segmenter: Segmenter
    classes: list[str]
    batch: Batch
    vocabulary: Vocabulary
    entries: list[Entry]
    """One for each message of the batch."""
    skipped: list[Skipped]

    def __post_init__(self) -> None:
        self.labels, self.digests = self.batch.labels, self.batch.digests
        self.sources: Sequence[str] = [entry.source for entry in self.entries]
        self.spam = spam_class(self.classes, self.method.settings.spam_label)

    def fit(self, replaced: Knowledge | None = None) -> Fitted:
        corrections = self._carried_over(replaced) if replaced else []
        in_force = journal.in_force(corrections)
        forgotten = [digest for digest, correction in in_force.items() if correction.label is None]
        messages = np.flatnonzero(~np.isin(self.digests, np.array(forgotten, np.uint64)))
        with self._lexicon(replaced) as lexicon:
            tally, ledger, batch = self._counted(messages)
            trained = layers.trained_layer(tally, ledger, batch if self.method.is_calibrated else None)
            table, total = lexicon()
        knowledge = Knowledge(
            self.method.settings, trained, user_dict=self.reading.user_dict, lexicon=table, lexicon_total=total
        )
        knowledge = self._with_contacts(knowledge, replaced)
        knowledge = knowledge._replace(has_text_digests=bool(replaced and replaced.has_text_digests and corrections))
        knowledge = teaching.with_journal(self.method.model(knowledge), self.method, [], corrections, self.reading.jobs)
        taught = [(entry, in_force[entry.digest].label) for entry in self.entries if entry.digest in in_force]
        return Fitted(
            knowledge,
            bound.count_tokens(knowledge),
            len(in_force),
            [suspect for digest, suspect in self._misfiled(tally, ledger) if digest not in in_force],
            [entry.suspect(label) for entry, label in taught if label not in (None, entry.label)],
            tally.parameters.get("giveaways", []),
        )

    def held_out_scores(self, train: Ints, test: Ints) -> Floats:
        return self.scores_with(self._counted(train)[0], self.batch.matrix.take(test))

    def scores_with(self, tally: Tally, matrix: Matrix) -> Floats:
        """What a model with these counts would say, by message and class."""
        scorer = self.method.scorer(tally, self.spam)
        blocks = (scorer.scores(block, tally.counts.take(block.tokens, axis=1)) for _, block in matrix.blocks())
        return np.array([score.totals for scores in blocks for score in scores]).reshape(-1, len(self.classes))

    def scores_by(self, model: TextModel, test: Ints) -> Floats:
        model.warm()
        tokens, sizes = self.batch.matrix.take(test)
        return np.array([score.totals for score in model.scores_of_keys(Matrix(self.vocabulary.keys[tokens], sizes))])

    def known_to(self, model: Model) -> Ints:
        known = set(model.digests().tolist())
        return np.flatnonzero([entry.digest in known or entry.aliases[0] in known for entry in self.entries])

    def suspects(self, positions: Ints, likely: Sequence[str]) -> list[Suspect]:
        return [self.entries[position].suspect(name) for position, name in zip(positions, likely, strict=True)]

    def giveaways(self) -> list[str]:
        return self.method.giveaways(self.empty_tally(), self.to_count(np.arange(len(self.labels))))

    def empty_tally(self, least_count: int = 1) -> Tally:
        return Tally.empty(self.classes, self.spam, self.vocabulary, least_count)

    def to_count(self, messages: Ints) -> Batch:
        batch = self.batch.take(messages)
        return batch._replace(matrix=batch.matrix.first_groups(self.method.groups))

    def _counted(self, messages: Ints) -> tuple[Tally, Ledger, Batch]:
        tally, batch = self.empty_tally(self.method.least_count), self.to_count(messages).merged()
        ledger = self.method.add_together(tally, batch)
        kept = tally.counts.sum(axis=0) >= tally.least_count
        if np.count_nonzero(kept) > (most := self.method.settings.max_tokens):
            kept = bound.most_useful(tally.counts * kept, tally.weights, tally.messages, bound.cut_to(most))
        tally.counts *= kept
        return tally, ledger, batch

    def _misfiled(self, tally: Tally, ledger: Ledger) -> list[tuple[int, Suspect]]:
        """The messages whose label is more likely wrong than right, the likeliest first."""
        if not self.method.is_calibrated:
            return []
        order = np.argsort(ledger.traits[:, TRUST], kind="stable")
        doubted = ledger.take(order[ledger.traits[order, TRUST] < 0.5])
        scores = np.einsum("f,mfc->mc", list(tally.parameters["scales"].values()), doubted.scores)
        scores[np.arange(len(scores)), doubted.labels] = -np.inf
        entries = {(entry.digest, entry.label): entry for entry in self.entries}
        rows = zip(doubted.digests.tolist(), doubted.labels.tolist(), scores.argmax(axis=1).tolist(), strict=True)
        return [
            (digest, entries[digest, self.classes[label]].suspect(self.classes[best])) for digest, label, best in rows
        ]

    def _carried_over(self, replaced: Knowledge) -> list[Correction]:
        """The corrections, under this corpus's names for their classes and messages."""
        corrections = [entry for entry in journal.from_columns(replaced.journal) if entry.kind != OBSERVED]
        known_as = aliases.digests_by_alias(corrections) if replaced.has_text_digests else {}
        digests = {known_as[key]: entry.digest for entry in self.entries for key in entry.aliases if key in known_as}
        # An exact match wins over a fallback.
        digests |= {entry.aliases[0]: entry.digest for entry in self.entries if entry.aliases[0] in digests}

        def renamed(label: str | None) -> str | None:
            return (
                label if label is None or (number := find_class(self.classes, label)) is None else self.classes[number]
            )

        return [
            entry._replace(
                digest=digests.get(entry.digest, entry.digest),
                label=renamed(entry.label),
                kind=CORRECTION if entry.kind == MERGED else entry.kind,
            )
            for entry in corrections
        ]

    def _with_contacts(self, knowledge: Knowledge, replaced: Knowledge | None) -> Knowledge:
        earlier = replaced.contacts.as_dict().items() if replaced else ()
        written = contacts.latest_events([*earlier, *(event for entry in self.entries for event in entry.sending)])
        spam = (entry for entry, label in zip(self.entries, self.labels, strict=True) if label == self.spam)
        junked = [
            (entry.digest, *contacts.junking(entry.sender, entry.arrival))
            for entry in (spam if written else ())
            if not entry.is_forged
        ]
        junked = sorted(event for event in junked if event[1] in written)
        return knowledge._replace(contacts=Table.of(written, "d"), junked_in_training=junked)

    def _lexicon(self, replaced: Knowledge | None) -> AbstractContextManager[Callable[[], tuple[Table, int]]]:
        """Yields a function that returns the model's lexicon, which only a model that knows Chinese needs."""
        user_dict = self.reading.user_dict
        if not user_dict and not self.vocabulary.knows_chinese():
            return nullcontext(lambda: (Table.of({}, "I"), 0))
        if replaced and replaced.lexicon_total and replaced.user_dict == user_dict:
            return nullcontext(lambda: (replaced.lexicon, replaced.lexicon_total))
        if len(self.batch.matrix.tokens) >= _FEWEST_ENTRIES_TO_OVERLAP and (self.reading.jobs or cores()) > 1:
            return in_background(lambda: build_table(user_dict))
        return nullcontext(lambda: build_table(user_dict))


def first_fault(skipped: Iterable[Skipped]) -> str:
    return next((f" Skipped: {skip.error}" for skip in skipped if skip.error), "")
