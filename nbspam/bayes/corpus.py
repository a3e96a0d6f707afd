"""Read and tokenise a labelled corpus once, on every core, and fit a model to it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbspam.bayes import counting, senders, weighted
from nbspam.bayes.arrays import Floats, Ints, Matrix
from nbspam.bayes.counting import TRUST, Batch, Ledger, Tally
from nbspam.bayes.data import Aliases, Layer, ModelData, Table
from nbspam.bayes.lexicon import build_table, make_segmenter
from nbspam.bayes.model import Model, TextModel, digests_of, groups_of, make_scorer, tokenize
from nbspam.bayes.senders import Filed
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import BEYOND_DOUBT
from nbspam.bayes.vocabulary import Chunks, Indexed, Vocabulary, index
from nbspam.bayes.weighing import add_together, find_giveaways
from nbspam.errors import DataError
from nbspam.items import Item, Skipped, chunks
from nbspam.labels import name_classes, spam_class, spam_name
from nbspam.mail.message import Message, filed_log_odds, read_messages, sender_address, title
from nbspam.mail.spelling import Segmenter
from nbspam.workers import cores, in_background, ordered_map

# From this many entries, weighing takes long enough to build the lexicon meanwhile on another core.
_FEWEST_ENTRIES_TO_OVERLAP = 500_000
# The rarest tokens of a huge corpus go before it is weighed, but enough stay for the bound to choose by usefulness.
_TOKENS_PER_KEPT = 1.5
UNCONFIRMED = "filed by nbspam and not confirmed"

Progress = Callable[[int], None]
"""Told how many more messages have been read."""


class Reading(NamedTuple):
    """How to read a corpus."""

    jobs: int | None = None
    progress: Progress | None = None
    user_dict: str = ""
    like: Model | None = None
    """A model whose dictionary or columns to use."""
    unconfirmed: Collection[int] = ()
    """The identities of mail that nbspam filed as spam while in doubt, and that nobody has confirmed."""
    is_junk_checked: bool = True
    """If not, a filter may have put the spam where it is, and it costs a contact nothing."""
    aliases: Aliases | None = None
    """Those of the model that will be asked whether it knows the messages."""


class Suspect(NamedTuple):
    """A message that is probably not what its folder says."""

    source: str
    label: str
    likely: str
    sender: str
    subject: str


class Entry(NamedTuple):
    """What is remembered of a message beside its tokens."""

    source: str
    label: str
    arrival: float | None
    digests: Sequence[int]
    """Its identity, and then any aliases."""
    sender: str
    subject: str
    is_row: bool
    is_unconfirmed: bool
    origin: senders.Origin
    sending: Sequence[senders.Contact]

    def suspect(self, likely: str) -> Suspect:
        return Suspect(self.source, self.label, likely, self.sender, self.subject)


@dataclass
class Corpus:
    settings: Settings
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
        self.spam = spam_class(self.classes, self.settings.spam_label)

    def fit(self, without: Collection[int] = (), replaced: ModelData | None = None) -> ModelData:
        """Train on all but the messages with these digests. A `replaced` model hands on its contacts and rules."""
        with self._lexicon(replaced) as lexicon:
            is_left_out = np.isin(self.digests, np.array([*without], np.uint64))
            tally, ledger, batch = self._counted(np.flatnonzero(~is_left_out))
            trained = counting.trained_layer(tally, ledger, batch if self.settings.is_calibrated else None)
            table, total = lexicon()
        data = ModelData(self.settings, trained, user_dict=self.reading.user_dict, lexicon=table, lexicon_total=total)
        return self._with_senders(data, without, replaced)

    def held_out_scores(self, train: Ints, test: Ints) -> Floats:
        return self.scores_with(self._counted(train)[0], self.batch.matrix.take(test))

    def scores_with(self, tally: Tally, matrix: Matrix) -> Floats:
        """What a model with these counts would say, by message and class."""
        scorer = make_scorer(self.settings, tally, self.spam)
        blocks = (scorer.scores(block, tally.counts.take(block.tokens, axis=1)) for _, block in matrix.blocks())
        return np.array([score.totals for scores in blocks for score in scores]).reshape(-1, len(self.classes))

    def scores_by(self, model: TextModel, test: Ints) -> Floats:
        model.warm()
        tokens, sizes = self.batch.matrix.take(test)
        return np.array([score.totals for score in model.scores_of_keys(Matrix(self.vocabulary.keys[tokens], sizes))])

    def known_to(self, model: Model) -> Ints:
        known = set(model.digests().tolist())
        return np.flatnonzero([not known.isdisjoint(entry.digests) for entry in self.entries])

    def giveaways(self) -> list[str]:
        """The marks that training sets aside."""
        return find_giveaways(self.empty_tally(), self.batch, self.batch.copies > 0)

    def empty_tally(self) -> Tally:
        counts = np.zeros((len(self.classes), len(self.vocabulary.keys)), np.int64)
        return Tally(self.settings, self.classes, self.vocabulary, counts, *np.zeros((2, len(self.classes)), np.int64))

    def _counted(self, messages: Ints) -> tuple[Tally, Ledger, Batch]:
        tally, batch = self.empty_tally(), self.batch.take(messages).merged()
        tally.least_count = weighted.LEAST_COUNT if self.settings.is_calibrated else 1
        ledger = add_together(tally, batch)
        kept = tally.counts.sum(axis=0) >= tally.least_count
        if np.count_nonzero(kept) > (most := self.settings.max_tokens):
            kept = counting.most_useful(tally.counts * kept, tally, counting.cut_to(most))
        tally.counts *= kept
        return tally, ledger, batch

    def misfiled(self, trained: Layer, but: Collection[int]) -> list[Suspect]:
        """The messages whose label is more likely wrong than right, the likeliest first."""
        if not self.settings.is_calibrated:
            return []
        ledger = Ledger.of(trained, self.classes)
        order = np.argsort(ledger.traits[:, TRUST], kind="stable")
        doubted = ledger.take(order[ledger.traits[order, TRUST] < 0.5])
        scores = np.einsum("f,mfc->mc", list(trained.parameters["scales"].values()), doubted.scores)
        scores[np.arange(len(scores)), doubted.labels] = -np.inf
        entries = {(entry.digests[0], entry.label): entry for entry in self.entries}
        rows = zip(doubted.digests.tolist(), doubted.labels, scores.argmax(axis=1), strict=True)
        names = self.classes
        return [entries[digest, names[label]].suspect(names[best]) for digest, label, best in rows if digest not in but]

    def _with_senders(self, data: ModelData, without: Collection[int], replaced: ModelData | None) -> ModelData:
        entries = [entry for entry in self.entries if entry.digests[0] not in without]
        spam = spam_name(self.classes, self.settings.spam_label)
        sent = (contact for entry in entries for contact in entry.sending)
        filed = [Filed(entry.origin, entry.label == spam) for entry in entries]
        # Of mail with one date, or none, the spam counts as the later.
        filed.sort(key=lambda one: (one.origin.date, one.is_spam))
        return data._replace(
            contacts=senders.with_contacts((replaced or data).contacts, sent),
            trained_senders=senders.records_of(filed, self.reading.is_junk_checked),
            rules=replaced.rules if replaced else (),
        )

    def _lexicon(self, replaced: ModelData | None) -> AbstractContextManager[Callable[[], tuple[Table, int]]]:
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


def read_corpus(settings: Settings, items: Iterable[Item | Skipped], reading: Reading) -> Corpus:
    segmenter = reading.like.segmenter if isinstance(reading.like, TextModel) else make_segmenter(reading.user_dict)
    segmenter.warm()
    # The rest may be sent to other processes, and a progress bar cannot be.
    progress, reading = reading.progress, reading._replace(progress=None)

    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Entry], list[Skipped], Indexed]:
        messages, unread = read_messages(chunk)
        tokens = (tokenize(settings, message, segmenter) for _, message in messages)
        indexed = index(tokens, groups_of(settings))
        return [_entry(item, message, reading) for item, message in messages], unread, indexed

    entries, skipped, indexed = [], [], Chunks()
    for more_entries, more_skipped, chunk in ordered_map(read_chunk, chunks(items), reading.jobs):
        entries += more_entries
        skipped += more_skipped
        indexed.add(chunk)
        if progress:
            progress(len(more_entries) + len(more_skipped))

    names = name_classes(entry.label for entry in entries)
    entries = [entry._replace(label=names[entry.label]) for entry in entries]
    reasons = _reasons_to_skip(entries, settings.spam_label, reading.unconfirmed)
    skipped += [Skipped(entry.source, reason) for entry, reason in zip(entries, reasons, strict=True) if reason]
    if all(reasons):
        why = f" Each is {reasons[0]}." if reasons else first_fault(skipped)
        raise DataError(f"the corpus has no message that can be used.{why}")
    # A stored model must be shown every token, however rare.
    most_tokens = None if reading.like else int(_TOKENS_PER_KEPT * settings.max_tokens)
    matrix, vocabulary = indexed.join(np.array([not reason for reason in reasons]), most_tokens)
    entries = [entry for entry, reason in zip(entries, reasons, strict=True) if not reason]
    numbers = {name: number for number, name in enumerate(sorted({entry.label for entry in entries}))}
    digests = np.array([entry.digests[0] for entry in entries], np.uint64)
    labels = np.array([numbers[entry.label] for entry in entries])
    batch = Batch.of(matrix, digests, labels, [entry.origin for entry in entries])
    return Corpus(settings, reading, segmenter, list(numbers), batch, vocabulary, entries, skipped)


def _entry(item: Item, message: Message, reading: Reading) -> Entry:
    stamped = filed_log_odds(message)
    return Entry(
        item.source,
        item.label,
        item.arrival,
        digests_of(message, reading.aliases),
        sender=sender_address(message),
        subject=title(message),
        is_row=isinstance(item.content, str),
        is_unconfirmed=stamped is not None and stamped < BEYOND_DOUBT,
        origin=senders.origin_of(message, item.arrival),
        sending=senders.sending(message, item.arrival) if item.is_sent else (),
    )


def _reasons_to_skip(entries: list[Entry], spam_label: str | None, unconfirmed: Collection[int]) -> list[str]:
    """Mail counts once, and not at all if its labels disagree. Every row of a table counts.

    Mail that nbspam filed in doubt lies there only because the model said so. Learning it would harden a mistake.
    """
    spam = spam_name(sorted({entry.label for entry in entries}), spam_label)
    reasons = [
        UNCONFIRMED if entry.digests[0] in unconfirmed or (entry.is_unconfirmed and entry.label == spam) else ""
        for entry in entries
    ]
    copies: dict[int, list[int]] = {}
    for position, entry in enumerate(entries):
        if not entry.is_row and not reasons[position]:
            copies.setdefault(entry.digests[0], []).append(position)
    for positions in (positions for positions in copies.values() if len(positions) > 1):
        agree = len({entries[position].label for position in positions}) == 1
        for position in positions[agree:]:
            reasons[position] = "a duplicate" if agree else "under two labels"
    return reasons
