"""Read and tokenise a labelled corpus once, on every core, and fit a model to it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbspam.bayes import counting, senders
from nbspam.bayes.arrays import Floats, Ints, Matrix
from nbspam.bayes.calibration import TRUST
from nbspam.bayes.counting import Batch, Ledger, Tally
from nbspam.bayes.data import Knowledge, Table
from nbspam.bayes.lexicon import build_table, make_segmenter
from nbspam.bayes.methods import Fitted, Reading, Suspect, TextMethod
from nbspam.bayes.model import Model, TextModel
from nbspam.bayes.verdict import BEYOND_DOUBT
from nbspam.bayes.vocabulary import Chunks, Indexed, Vocabulary, index
from nbspam.corrections import taught
from nbspam.errors import DataError
from nbspam.items import EMPTY, Item, Skipped, chunks
from nbspam.labels import find_class, name_classes, spam_class, spam_name
from nbspam.mail.message import Message, fails_dmarc, filed_log_odds, is_empty, read_item, sender_address
from nbspam.mail.spelling import Segmenter
from nbspam.store import aliases, journal
from nbspam.store.journal import CORRECTION, MERGED, OBSERVED, Correction
from nbspam.workers import cores, in_background, ordered_map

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
    sending: Sequence[senders.Event]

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
            trained = counting.trained_layer(tally, ledger, batch if self.method.is_calibrated else None)
            table, total = lexicon()
        knowledge = Knowledge(
            self.method.settings, trained, user_dict=self.reading.user_dict, lexicon=table, lexicon_total=total
        )
        knowledge = self._with_contacts(knowledge, replaced)
        knowledge = knowledge._replace(has_text_digests=bool(replaced and replaced.has_text_digests and corrections))
        knowledge = taught.with_journal(self.method.model(knowledge), self.method, [], corrections, self.reading.jobs)
        relabelled = [(entry, in_force[entry.digest].label) for entry in self.entries if entry.digest in in_force]
        return Fitted(
            knowledge,
            counting.count_tokens(knowledge),
            len(in_force),
            [suspect for digest, suspect in self._misfiled(tally, ledger) if digest not in in_force],
            [entry.suspect(label) for entry, label in relabelled if label not in (None, entry.label)],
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
            kept = counting.most_useful(tally.counts * kept, tally.weights, tally.messages, counting.cut_to(most))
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
        written = senders.latest_events([*earlier, *(event for entry in self.entries for event in entry.sending)])
        spam = (entry for entry, label in zip(self.entries, self.labels, strict=True) if label == self.spam)
        junked = [
            (entry.digest, *senders.junking(entry.sender, entry.arrival))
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


UNCONFIRMED = "filed by nbspam and not confirmed"

# The rarest tokens of a huge corpus go before it is weighed, but enough stay for the bound to choose by usefulness.
_TOKENS_PER_KEPT = 1.5


def read_corpus(method: TextMethod, items: Iterable[Item | Skipped], reading: Reading) -> Corpus:
    segmenter = reading.like.segmenter if isinstance(reading.like, TextModel) else make_segmenter(reading.user_dict)
    segmenter.warm()
    tokenize, groups = (
        (method.tokens_to_score, method.scored_groups) if reading.to_score else (method.tokens, method.groups)
    )

    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Entry], list[Skipped], Indexed]:
        messages, unread = read_messages(chunk)
        indexed = index((tokenize(message, segmenter) for _, message in messages), groups)
        return [_entry(item, message, reading) for item, message in messages], unread, indexed

    entries, skipped, indexed = [], [], Chunks()
    for more_entries, more_skipped, chunk in ordered_map(read_chunk, chunks(items), reading.jobs):
        entries += more_entries
        skipped += more_skipped
        indexed.add(chunk)
        if reading.progress:
            reading.progress(len(more_entries) + len(more_skipped))

    names = name_classes(entry.label for entry in entries)
    entries = [entry._replace(label=names[entry.label]) for entry in entries]
    reasons = _reasons_to_skip(entries, method.settings.spam_label)
    skipped += [Skipped(entry.source, reason) for entry, reason in zip(entries, reasons, strict=True) if reason]
    if all(reasons):
        why = f" Each is {reasons[0]}." if reasons else first_fault(skipped)
        raise DataError(f"the corpus has no message that can be used.{why}")
    # A stored model must be shown every token, however rare.
    most_tokens = None if reading.like else int(_TOKENS_PER_KEPT * method.settings.max_tokens)
    matrix, vocabulary = indexed.join(np.array([not reason for reason in reasons]), most_tokens)
    entries = [entry for entry, reason in zip(entries, reasons, strict=True) if not reason]
    numbers = {name: number for number, name in enumerate(sorted({entry.label for entry in entries}))}
    digests = np.array([entry.digest for entry in entries], np.uint64)
    batch = Batch.of(matrix, digests, np.array([numbers[entry.label] for entry in entries]))
    return Corpus(method, reading, segmenter, list(numbers), batch, vocabulary, entries, skipped)


def read_messages(items: Iterable[Item | Skipped]) -> tuple[list[tuple[Item, Message]], list[Skipped]]:
    """Parse what can be learned, and say why the rest cannot."""
    messages, skipped = [], []
    for item in items:
        message = read_item(item)
        if isinstance(message, Skipped):
            skipped.append(message)
        elif is_empty(message):
            skipped.append(Skipped(item.source, EMPTY))
        elif isinstance(item, Item):
            messages.append((item, message))
    return messages, skipped


def _entry(item: Item, message: Message, reading: Reading) -> Entry:
    stamped = filed_log_odds(message)
    return Entry(
        item.source,
        item.label,
        item.arrival,
        message.identity,
        aliases=aliases.aliases_of(message),
        sender=sender_address(message),
        subject=journal.title(message),
        is_row=isinstance(item.content, str),
        is_unconfirmed=message.identity in reading.unconfirmed or (stamped is not None and stamped < BEYOND_DOUBT),
        is_forged=fails_dmarc(message),
        sending=senders.sending(message, item.arrival) if item.is_sent else (),
    )


def _reasons_to_skip(entries: list[Entry], spam_label: str | None) -> list[str]:
    """Mail counts once, and not at all if its labels disagree. Every row of a table counts.

    Mail that nbspam filed in doubt lies in Junk only because the model said so. Learning it would harden a mistake.
    """
    spam = spam_name(sorted({entry.label for entry in entries}), spam_label)
    reasons = [UNCONFIRMED if entry.is_unconfirmed and entry.label == spam else "" for entry in entries]
    copies: dict[int, list[int]] = {}
    for position, entry in enumerate(entries):
        if not entry.is_row and not reasons[position]:
            copies.setdefault(entry.digest, []).append(position)
    for positions in (positions for positions in copies.values() if len(positions) > 1):
        agree = len({entries[position].label for position in positions}) == 1
        for position in positions[agree:]:
            reasons[position] = "a duplicate" if agree else "under two labels"
    return reasons
