"""Make a model's layers from counts, and take tokens or messages out of one."""

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.ledger import Ledger
from nbspam.methods.tally import Tally
from nbspam.model.arrays import Flags, Ints, Keys, has_count
from nbspam.model.column import Column
from nbspam.model.key_index import find_keys
from nbspam.model.knowledge import Layer
from nbspam.model.matrix import Matrix
from nbspam.model.vocabulary import Vocabulary, lines_where

_SAMPLED_MESSAGES = 100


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
    order = order[ledger.weights[order] > 0]
    most = _SAMPLED_MESSAGES // len(tally.classes)
    sample = to_sample.take(
        np.concatenate([order[ledger.labels[order] == n][:most] for n in range(len(tally.classes))])
    )
    return _with_sample(layer, sample.digests, Matrix(tally.vocabulary.keys[sample.matrix.tokens], sample.matrix.sizes))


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


def share_of(counts: Ints, tokens: Ints, weight: int) -> tuple[Ints, Ints]:
    """A message's different tokens, and what it added to one class's counts of them.

    It cannot have added more than is there, which may be less if it now reads otherwise or tokens were dropped.
    """
    distinct, repeats = np.unique(tokens, return_counts=True)
    return distinct, np.minimum(counts[distinct], repeats * weight)


def without_messages(layer: Layer, keys_by_digest: dict[int, Keys]) -> Layer:
    """Take messages out of a trained layer for good, and with them the tokens that no other message has."""
    ledger = Ledger.of(layer, layer.classes)
    leaving = np.isin(ledger.digests, np.array(list(keys_by_digest), np.uint64))
    layer = layer._replace(counts=_counts_without(layer, ledger.take(leaving), keys_by_digest))
    ledger = ledger.take(~leaving)
    messages, weights = ledger.totals(len(layer.classes))
    layer = layer._replace(messages=messages.tolist(), weights=weights.tolist(), ledger=ledger.columns())
    layer = _with_sample(layer, *sample_of(layer, ledger.digests)) if layer.sample else layer
    return with_tokens(layer, has_count(layer.counts.array()))


def _counts_without(layer: Layer, gone: Ledger, keys_by_digest: dict[int, Keys]) -> Column:
    counts, keys = layer.counts.array().copy(), layer.keys.array()
    for digest, label, weight in zip(gone.digests.tolist(), gone.labels, gone.weights, strict=True):
        positions = find_keys(keys, keys_by_digest[digest])
        tokens, amounts = share_of(counts[label], positions[positions >= 0], weight)
        counts[label, tokens] -= amounts.astype(counts.dtype)
    return Column.of(counts)
