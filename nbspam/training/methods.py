"""The steps that every text method has, each handed to the method that the settings name."""

from collections.abc import Sequence

import numpy as np

from nbspam.model.matrix import BLOCK_ENTRIES, Array
from nbspam.model.scoring import Scoring
from nbspam.model.settings import Settings
from nbspam.training import textbook, weighted
from nbspam.training.batch import Batch
from nbspam.training.indexing import greatest
from nbspam.training.tally import Tally

# Weights lie on a grid, so that their sums are exact and every way of adding them gives the same verdict.
_TEXTBOOK_GRID = 2.0**-36
_WEIGHTED_GRID = 2.0**-18
# A full model is cut to this share of its bound, which gives new tokens time to prove their use.
_KEPT_AT_BOUND = 0.9


def add_together(settings: Settings, tally: Tally, batch: Batch) -> Tally:
    return weighted.add_together(tally, batch) if settings.method == "weighted" else textbook.add(tally, batch)


def add_one(settings: Settings, tally: Tally, message: Batch) -> Tally:
    return weighted.add_one(tally, message) if settings.method == "weighted" else textbook.add(tally, message)


def likelihoods(settings: Settings, tally: Tally, rows: Array | slice = slice(None)) -> Array:
    """P(token | class), by class and row."""
    if settings.method == "weighted":
        return weighted.token_likelihoods(tally, tally.counts[:, rows])
    return textbook.likelihoods(settings, tally, rows)


def weights(settings: Settings, tally: Tally, rows: Array | slice = slice(None)) -> Array:
    """What each token adds to the score of each class but the first, which is the baseline."""
    if settings.method != "weighted":
        return _relative(textbook.log_weights(settings, tally, rows), _TEXTBOOK_GRID)
    counts = tally.counts[:, rows]
    blocks = np.array_split(counts, 1 + counts.size // BLOCK_ENTRIES, axis=1)
    logs = (np.log(weighted.token_likelihoods(tally, block)) for block in blocks)
    return np.hstack([_relative(block, _WEIGHTED_GRID).astype(np.float32) for block in logs])


def _relative(logs: Array, grid: float) -> Array:
    on_grid: Array = np.rint((logs[1:] - logs[:1]) / grid) * grid
    return on_grid


def scoring(settings: Settings, classes: Sequence[str], tally: Tally) -> Scoring:
    return weighted.scoring(tally) if settings.method == "weighted" else textbook.scoring(settings, classes, tally)


def usefulness(settings: Settings, tally: Tally, rows: Array | slice = slice(None)) -> Array:
    """How often a token occurs, times how far it tells the classes apart."""
    shares = likelihoods(settings, tally, rows)
    useful: Array = tally.counts[:, rows].sum(axis=0) * np.log(shares.max(axis=0) / shares.min(axis=0))
    return useful


def rows_to_keep(settings: Settings, tally: Tally, newest: Array | None = None) -> Array:
    """The rows with a count, less the least useful if they pass the bound. The `newest` rows go last."""
    rows = np.flatnonzero(tally.counts.any(axis=0))
    if len(rows) <= settings.max_tokens:
        return rows
    useful = usefulness(settings, tally, rows)
    if newest is not None and len(newest) < settings.max_tokens / 2:
        useful[np.isin(rows, newest)] = np.inf
    kept: Array = rows[greatest(useful, max(1, int(_KEPT_AT_BOUND * settings.max_tokens)))]
    return kept
