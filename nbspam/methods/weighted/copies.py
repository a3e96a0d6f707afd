"""Find near-copies, so that one spam run of thousands does not pass for most of a class."""

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.model.arrays import Flags, Keys, starts_of_runs
from nbspam.text.tokens import PAIR

_COPIES_COUNTED = 20
# Each orders the keys differently. Messages that share most of their word pairs mostly share the least in any order.
_SHUFFLES = np.array([[0x9E3779B97F4A7C15], [0xC2B2AE3D27D4EB4F]], np.uint64)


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
    return (rank < _COPIES_COUNTED) | batch.is_vouched
