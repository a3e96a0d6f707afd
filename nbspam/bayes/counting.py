"""Count labelled messages, and turn the counts into a model's layers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbspam.bayes import arrays
from nbspam.bayes.arrays import Flags, Floats, Ints, Keys, Matrix, find_keys, has_count, starts_of_runs
from nbspam.bayes.data import Column, Layer, ModelData, Parameters
from nbspam.bayes.senders import Origin
from nbspam.bayes.settings import Settings
from nbspam.bayes.vocabulary import Vocabulary, lines_where
from nbspam.labels import spam_class

_SAMPLED_MESSAGES = 100
# A full model is cut to this share of its bound, which gives new tokens time to prove their use.
_KEPT_AT_BOUND = 0.9

HAM_LIKENESS, COVERAGE, TRUST = range(TRAITS := 3)
"""The columns of a ledger's traits. An older model has more before them. A row that lacks them has a coverage of 0."""


class Batch(NamedTuple):
    matrix: Matrix
    digests: Keys  # (messages,)
    labels: Ints  # (messages,)
    """Numbers of classes."""
    senders: Keys  # (messages, 2)
    """The keys of the firm and of the address that each message came from, or 0."""
    copies: Ints  # (messages,)
    """How many equal rows of a table each message stands for."""
    is_vouched: Flags  # (messages,)
    """Whether a person picked this very message out to correct it, so that its label is never wholly doubted."""

    @staticmethod
    def of(matrix: Matrix, digests: Keys, labels: Ints, origins: Sequence[Origin] = ()) -> "Batch":
        keys = np.array([(origin.owner, origin.sender) for origin in origins] or np.zeros((len(labels), 2)), np.uint64)
        return Batch(matrix, digests, labels, keys, np.ones(len(labels), np.int64), np.zeros(len(labels), bool))

    def take(self, messages: Ints) -> "Batch":
        if np.array_equal(messages, np.arange(len(self.labels))):
            return self
        return self._part(self.matrix.take(messages), messages)

    def renumbered(self, new_positions: Ints, messages: Flags) -> "Batch":
        return self._part(self.matrix.renumbered(new_positions, messages), messages)

    def one_by_one(self) -> "Iterator[Batch]":
        entries = np.split(self.matrix.tokens, np.cumsum(self.matrix.sizes.sum(axis=1)))
        for position in range(len(self.labels)):
            one = slice(position, position + 1)
            yield self._part(Matrix(entries[position], self.matrix.sizes[one]), one)

    def _part(self, matrix: Matrix, messages: Ints | Flags | slice) -> "Batch":
        return Batch._make([matrix, *(column[messages] for column in self[1:])])

    def merged(self) -> "Batch":
        """With equal rows as one message, since a row that is held out must not be scored by its own copy."""
        order = np.lexsort((self.labels, self.digests))
        first = np.flatnonzero(starts_of_runs(self.digests[order]) | starts_of_runs(self.labels[order]))
        if len(first) == len(order):
            return self
        return self.take(order[first])._replace(copies=np.diff(first, append=len(order)))

    def with_tokens(self, kept: Flags | None) -> "Batch":
        """Without the other tokens of the vocabulary."""
        return self if kept is None else self._replace(matrix=self.matrix.where(kept[self.matrix.tokens]))

    def add_to(self, counts: Ints, weights: Ints) -> None:
        """Add each message's weight to its class's count of each of its tokens."""
        flat = counts.reshape(-1)
        for messages, block in self.matrix.blocks():
            positions = block.per_entry(self.labels[messages] * counts.shape[1]) + block.tokens
            np.add.at(flat, positions, block.per_entry(weights[messages].astype(counts.dtype)))


class Ledger(NamedTuple):
    digests: Keys  # (messages,)
    labels: Ints  # (messages,)
    copies: Ints  # (messages,)
    weights: Ints  # (messages,)
    """What all of the message's copies added to a count. Whole numbers, so that sums are exact."""
    scores: Floats  # (messages, families, classes)
    """This and the rest are what the weighted method calibrates on: how each message scored while it was held out."""
    evidence: Floats  # (messages,)
    traits: Floats  # (messages, traits)

    @staticmethod
    def unscored(batch: Batch, weights: Ints, classes: int) -> "Ledger":
        size = len(batch.labels)
        empty = (np.zeros(shape, np.float32) for shape in ((size, 0, classes), size, (size, 0)))
        return Ledger(batch.digests, batch.labels, batch.copies, weights, *empty)

    @staticmethod
    def of(layer: Layer, classes: Sequence[str], with_scores: bool = True) -> "Ledger":
        """A layer's ledger, numbered by other classes. The messages of a class that is not among them go."""
        if not layer.ledger:
            return joined([], len(classes))
        stored = {name: column.array() for name, column in layer.ledger.items() if with_scores or len(column.shape) < 2}
        size = len(stored["digests"])
        scores = stored.get("scores", np.zeros((size, 0, len(layer.classes)), np.float32))
        sources = [layer.classes.index(name) if name in layer.classes else -1 for name in classes]
        numbers = np.array([classes.index(name) if name in classes else -1 for name in layer.classes], np.int64)
        stored["labels"] = numbers[stored["labels"]]
        stored["scores"] = np.pad(scores, ((0, 0), (0, 0), (0, 1))).take(sources, axis=2)
        stored["traits"] = stored.get("traits", np.zeros((size, 0), np.float32))[:, -TRAITS:]
        ledger = Ledger(**stored)
        return ledger.take(ledger.labels >= 0)

    def columns(self) -> dict[str, Column]:
        return {name: Column.of(values) for name, values in self._asdict().items()}

    def take(self, messages: Ints | Flags) -> "Ledger":
        return Ledger._make(column[messages] for column in self)

    def totals(self, classes: int) -> tuple[Ints, Ints]:
        """The number of messages in each class, and their weight."""
        messages, weights = (np.bincount(self.labels, values, classes) for values in (self.copies, self.weights))
        return messages.astype(np.int64), weights.astype(np.int64)


def joined(ledgers: Sequence[Ledger], classes: int) -> Ledger:
    """A row that lacks some families or traits, as one from an older model does, gets zeros for them."""
    none = np.zeros(0, np.int64)
    empty = (np.zeros(shape, np.float32) for shape in ((0, 0, classes), 0, (0, 0)))
    columns = []
    for parts in zip(Ledger(none.astype(np.uint64), none, none, none, *empty), *ledgers, strict=True):
        whole = np.zeros((sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]), parts[0].dtype)
        start = 0
        for part in parts:
            whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
            start += len(part)
        columns.append(whole)
    return Ledger(*columns)


@dataclass
class Tally:
    """The counts of one vocabulary's tokens, and the totals of all that is counted."""

    settings: Settings
    classes: list[str]
    vocabulary: Vocabulary
    counts: Ints  # (classes, tokens)
    messages: Ints  # (classes,)
    weights: Ints  # (classes,)
    parameters: Parameters = field(default_factory=dict)
    ledger: Ledger | None = None
    """The rows of what was counted before, for a method to calibrate on together with the new."""
    sample: Batch | None = None
    """Some of those messages. Their tokens that the vocabulary lacks have columns of counts past its own."""
    sample_scores: Floats = field(default_factory=lambda: np.zeros(0))
    """How the sample scored before any count changed."""
    least_count: int = 1
    """The total below which a token will be dropped."""

    @property
    def spam(self) -> int | None:
        return spam_class(self.classes, self.settings.spam_label)

    def add(self, batch: Batch, weights: Ints, sign: int = 1) -> None:
        batch.add_to(self.counts, sign * weights)
        np.add.at(self.messages, batch.labels, sign * batch.copies)
        np.add.at(self.weights, batch.labels, sign * weights)

    def of_all(self) -> Ints:
        return self.counts


def trained_layer(tally: Tally, ledger: Ledger, to_sample: Batch | None) -> Layer:
    """Everything in it is in an order that is not the files', so that equal corpora make equal models."""
    kept = has_count(tally.counts)
    counts = tally.counts.compress(kept, axis=1)
    order = np.lexsort((ledger.labels, ledger.digests))
    layer = Layer(tally.classes, tally.messages.tolist(), tally.weights.tolist(), tally.parameters)
    counts = counts.astype(np.uint32 if counts.max(initial=0) < 2**32 else np.uint64)
    layer = filled(layer, tally.vocabulary.where(kept), counts, ledger.take(order))
    if not to_sample:
        return layer
    layer = _with_seen(layer, tally.vocabulary.keys, _messages_by_word(to_sample, tally.counts.shape))
    order = order[ledger.weights[order] > 0]
    by_class = [order[ledger.labels[order] == number] for number in range(len(tally.classes))]
    sample = to_sample.take(np.concatenate([rows[: _SAMPLED_MESSAGES // len(by_class)] for rows in by_class]))
    return _with_sample(layer, sample.digests, Matrix(tally.vocabulary.keys[sample.matrix.tokens], sample.matrix.sizes))


def _messages_by_word(batch: Batch, shape: tuple[int, ...]) -> Ints:
    lengths, words = batch.matrix.sizes.sum(axis=1), batch.matrix.sizes[:, :1]
    starts, messages = lengths.cumsum() - lengths, np.zeros(shape, np.int32)
    only_words = Matrix(batch.matrix.tokens[arrays.spans(starts, starts + words[:, 0])], words)
    batch._replace(matrix=only_words).add_to(messages, batch.copies)
    return messages


def _with_seen(layer: Layer, keys: Keys, messages: Ints) -> Layer:
    kept = has_count(messages)
    return layer._replace(seen={"keys": Column.of(keys[kept]), "messages": Column.of(messages.compress(kept, axis=1))})


def filled(layer: Layer, vocabulary: Vocabulary, counts: Ints, ledger: Ledger) -> Layer:
    keys, families, text = Column.of(vocabulary.keys), Column.of(vocabulary.families), Column.of(vocabulary.text)
    return layer._replace(keys=keys, families=families, text=text, counts=Column.of(counts), ledger=ledger.columns())


def _with_sample(layer: Layer, digests: Keys, keys: Matrix) -> Layer:
    columns = {"digests": digests, "keys": keys.tokens, "sizes": keys.sizes}
    return layer._replace(sample={name: Column.of(values) for name, values in columns.items()})


def sample_of(layer: Layer, among: Keys) -> tuple[Keys, Matrix]:
    """The digests and keys of those sampled messages that are among the given ones."""
    digests, keys, sizes = (layer.sample[name].array() for name in ("digests", "keys", "sizes"))
    kept = np.flatnonzero(np.isin(digests, among))
    return digests[kept], Matrix(keys, sizes).take(kept)


def vocabulary_of(layer: Layer) -> Vocabulary:
    return Vocabulary(layer.keys.array(), layer.families.array(), layer.text.array())


def with_tokens(layer: Layer, kept: Flags) -> Layer:
    """One column is read and cut at a time, since a model at its bound leaves little room in a small process."""
    if kept.all():
        return layer
    layer = layer._replace(text=Column.of(lines_where(layer.text.array(), kept)))
    layer = layer._replace(counts=Column.of(layer.counts.array().compress(kept, axis=1)))
    return layer._replace(keys=Column.of(layer.keys.array()[kept]), families=Column.of(layer.families.array()[kept]))


def shares_of(rows: Ledger, counts: Ints, tokens: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """What a trained message added: for each of its rows the class, its different tokens, and their amounts.

    It cannot have added more than `counts` has, which may be less if it now reads otherwise or tokens were dropped.
    """
    distinct, repeats = np.unique(tokens, return_counts=True)
    for label, weight in zip(rows.labels, rows.weights, strict=True):
        yield label, distinct, np.minimum(counts[label, distinct], repeats * weight).astype(counts.dtype)


def without_messages(layer: Layer, keys_by_digest: dict[int, Keys]) -> Layer:
    """Take messages out of a trained layer for good, and with them the tokens that no other message has."""
    ledger = Ledger.of(layer, layer.classes)

    def subtracted(keys: Column, column: Column, rows: Ledger) -> Ints:
        table, counts = keys.array(), column.array().copy()
        for digest, message in keys_by_digest.items():
            found = find_keys(table, message)
            for label, tokens, amounts in shares_of(rows.take(rows.digests == digest), counts, found[found >= 0]):
                counts[label, tokens] -= amounts
        return counts

    if layer.seen:
        seen = subtracted(layer.seen["keys"], layer.seen["messages"], ledger._replace(weights=ledger.copies))
        layer = _with_seen(layer, layer.seen["keys"].array(), seen)
    layer = layer._replace(counts=Column.of(subtracted(layer.keys, layer.counts, ledger)))
    kept = has_count(layer.counts.array())
    ledger = ledger.take(~np.isin(ledger.digests, np.array(list(keys_by_digest), np.uint64)))
    messages, weights = ledger.totals(len(layer.classes))
    layer = layer._replace(messages=messages.tolist(), weights=weights.tolist(), ledger=ledger.columns())
    return with_tokens(_with_sample(layer, *sample_of(layer, ledger.digests)) if layer.sample else layer, kept)


def cut_to(bound: int) -> int:
    return max(1, int(_KEPT_AT_BOUND * bound))


def count_tokens(data: ModelData) -> int:
    trained, taught = data.trained.keys, data.taught.keys
    return len(trained) + (int(np.count_nonzero(find_keys(trained.array(), taught.array()) < 0)) if len(taught) else 0)


def bounded(data: ModelData, newest: Keys | None = None) -> ModelData:
    """The taught layer keeps at least half of the bound if it needs it, and its `newest` tokens go last."""
    trained, taught, bound = data.trained, data.taught, data.settings.max_tokens
    if len(trained.keys) + len(taught.keys) <= bound or count_tokens(data) <= bound:
        return data
    most = cut_to(bound)
    taught = _cut(taught, max(most - len(trained.keys), most // 2), newest)
    return data._replace(trained=_cut(trained, most - len(taught.keys), None), taught=taught)


def _cut(layer: Layer, most: int, spared: Keys | None) -> Layer:
    if len(layer.keys) <= most:
        return layer
    positions = find_keys(layer.keys.array(), spared) if spared is not None and len(spared) <= most else None
    return with_tokens(layer, most_useful(layer.counts.array(), layer, most, positions))


def most_useful(counts: Ints, totals: Layer | Tally, most: int, spared: Ints | None = None) -> Flags:
    """Mark tokens by how often they occur, times how far they tell the classes apart."""
    if not most:
        return np.zeros(counts.shape[1], bool)
    class_weights, smoothing = np.maximum(np.abs(totals.weights), 1)[:, None], 1 / max(np.abs(totals.messages).sum(), 1)
    usefulness = np.empty(counts.shape[1], np.float32)
    for start in range(0, len(usefulness), arrays.BLOCK_ENTRIES):
        block = np.abs(counts[:, start : start + arrays.BLOCK_ENTRIES])
        shares = block / class_weights + smoothing
        lowest = shares.min(axis=0) if len(shares) > 1 else smoothing
        usefulness[start : start + arrays.BLOCK_ENTRIES] = block.sum(axis=0) * np.log(shares.max(axis=0) / lowest)
    if spared is not None:
        usefulness[spared[spared >= 0]] = np.inf
    return arrays.greatest(usefulness, most)
