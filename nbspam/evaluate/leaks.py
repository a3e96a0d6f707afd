"""Find a header token that gives the label away, as when each class was collected by another route."""

import numpy as np

from nbspam.text.tokens import FAMILIES
from nbspam.training.corpus import Corpus

_HEADER_FAMILIES = [FAMILIES.index("header"), FAMILIES.index("route")]
_SEPARATION = 0.95
_FEWEST_MESSAGES = 10


def header_warnings(corpus: Corpus) -> list[str]:
    rows = np.flatnonzero(np.isin(corpus.vocabulary.families, _HEADER_FAMILIES))
    sizes = np.bincount(corpus.batch.labels[corpus.used], minlength=len(corpus.classes))[:, None]
    if not len(rows) or sizes.min() < _FEWEST_MESSAGES or len(sizes) < 2:
        return []
    counts = np.zeros((len(sizes), len(corpus.vocabulary.keys)), np.int32)
    batch = corpus.batch.take(corpus.used)
    batch.add_to(counts, batch.copies)
    inside = counts[:, rows] / sizes
    outside = (counts[:, rows].sum(axis=0) - counts[:, rows]) / (sizes.sum() - sizes)
    label, best = np.unravel_index((inside - outside).argmax(), inside.shape)
    if inside[label, best] - outside[label, best] < _SEPARATION:
        return []
    (token,) = corpus.vocabulary.take(rows[[best]]).names()
    return [
        f'The header token "{token}" alone separates the classes: it is in {inside[label, best]:.0%} of '
        f"{corpus.classes[label]} and {outside[label, best]:.0%} of the rest. If the classes were collected in "
        "different ways, new mail will do worse than these figures."
    ]
