"""Keep a model within its bound on tokens."""

from collections.abc import Sequence

import numpy as np

from nbspam.methods.layers import with_tokens
from nbspam.model.arrays import BLOCK_ENTRIES, Flags, Ints, Keys, greatest
from nbspam.model.key_index import find_keys
from nbspam.model.knowledge import Knowledge, Layer

# A full model is cut to this share of its bound, which gives new tokens time to prove their use.
_KEPT_AT_BOUND = 0.9


def cut_to(bound: int) -> int:
    return max(1, int(_KEPT_AT_BOUND * bound))


def count_tokens(knowledge: Knowledge) -> int:
    trained, taught = knowledge.trained.keys, knowledge.taught.keys
    return len(trained) + (int(np.count_nonzero(find_keys(trained.array(), taught.array()) < 0)) if len(taught) else 0)


def bounded(knowledge: Knowledge, newest: Keys | None = None) -> Knowledge:
    """The taught layer keeps at least half of the bound if it needs it, and its `newest` tokens go last."""
    trained, taught, bound = knowledge.trained, knowledge.taught, knowledge.settings.max_tokens
    if len(trained.keys) + len(taught.keys) <= bound or count_tokens(knowledge) <= bound:
        return knowledge
    most = cut_to(bound)
    taught = _cut(taught, max(most - len(trained.keys), most // 2), newest)
    return knowledge._replace(trained=_cut(trained, most - len(taught.keys), None), taught=taught)


def _cut(layer: Layer, most: int, spared: Keys | None) -> Layer:
    if len(layer.keys) <= most:
        return layer
    positions = find_keys(layer.keys.array(), spared) if spared is not None and len(spared) <= most else None
    return with_tokens(layer, most_useful(layer.counts.array(), layer.weights, layer.messages, most, positions))


def most_useful(
    counts: Ints, weights: Sequence[int] | Ints, messages: Sequence[int] | Ints, most: int, spared: Ints | None = None
) -> Flags:
    """Mark tokens by how often they occur, times how far they tell the classes apart."""
    if not most:
        return np.zeros(counts.shape[1], bool)
    class_weights, smoothing = np.maximum(np.abs(weights), 1)[:, None], 1 / max(np.abs(messages).sum(), 1)
    usefulness = np.empty(counts.shape[1], np.float32)
    for start in range(0, len(usefulness), BLOCK_ENTRIES):
        block = np.abs(counts[:, start : start + BLOCK_ENTRIES])
        shares = block / class_weights + smoothing
        lowest = shares.min(axis=0) if len(shares) > 1 else smoothing
        usefulness[start : start + BLOCK_ENTRIES] = block.sum(axis=0) * np.log(shares.max(axis=0) / lowest)
    if spared is not None:
        usefulness[spared[spared >= 0]] = np.inf
    return greatest(usefulness, most)
