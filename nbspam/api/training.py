"""Train a model on a corpus."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from nbspam.api.formats import format_of
from nbspam.api.loading import Path, model_path
from nbspam.api.retraining import carried_over
from nbspam.api.saving import holds_model, save
from nbspam.api.source import Source
from nbspam.errors import UsageError
from nbspam.gaussian.model import GaussianModel, load_rows
from nbspam.model.replace import replacing
from nbspam.model.settings import Settings
from nbspam.sources.item import Skipped
from nbspam.text.chinese import Segmenter
from nbspam.training.corpus import Corpus, Pieces, Progress, check_classes, tokenize_corpus
from nbspam.training.lexicon import LexiconTable, build_table, make_segmenter, read_user_dict
from nbspam.training.prior import check_prior
from nbspam.training.state import Correction, State, count
from nbspam.training.teaching import correct
from nbspam.workers import FEWEST_TASKS_FOR_WORKERS, cores, in_background

_DEFAULT = Settings()


class Trained(NamedTuple):
    """What `train` did."""

    path: str
    method: str
    messages: dict[str, int]
    """By class."""
    tokens: int
    corrections: int
    """How many were carried over from the model that was replaced."""
    skipped: list[Skipped]


def train(
    *corpora: Path,
    model: Path | None = None,
    spam: Sequence[Path] = (),
    ham: Sequence[Path] = (),
    method: str = _DEFAULT.method,
    alpha: float = _DEFAULT.alpha,
    prior: str = _DEFAULT.prior,
    unseen: str = _DEFAULT.unseen,
    smoothing: str = _DEFAULT.smoothing,
    max_tokens: int = _DEFAULT.max_tokens,
    spam_label: str | None = None,
    user_dict: Path | None = None,
    lines: bool = False,
    label_column: str | None = None,
    text_column: str | None = None,
    fresh: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Train a model and write it. The arguments are the options of `nbspam train`."""
    settings = Settings(method, float(alpha), prior, unseen, smoothing, max_tokens, spam_label).checked()
    source = Source(corpora, spam, ham, lines, label_column, text_column)
    path = model_path(model)
    holds_model(path)
    format_of(path)
    if method == "gaussian":
        if user_dict:
            raise UsageError("--user-dict does not apply to the Gaussian method.")
        return _train_gaussian(source, settings, path, fresh)

    words = read_user_dict(os.fspath(user_dict)) if user_dict else ""
    segmenter = make_segmenter(words)
    pieces = tokenize_corpus(source.items(spam_label), settings, segmenter, jobs, progress)
    with _lexicon_meanwhile(pieces, words, jobs) as lexicon:
        corpus = pieces.assemble(max_tokens)
        _check(corpus.classes, settings, corpus.skipped)
        # The old model is read under the lock, so that a correction made while the corpus was read is not lost.
        with replacing(path) as draft:
            corrections = [] if fresh else carried_over(path, settings, corpus.classes, corpus.entries)
            state = _fit(corpus, settings, corrections, segmenter, jobs)
            save(draft, state._replace(user_dict=words, lexicon=lexicon()), path)
    messages = dict(zip(state.classes, state.tally.messages().astype(int).tolist(), strict=True))
    return Trained(path, method, messages, len(state.vocabulary.keys), len(corrections), corpus.skipped)


def _lexicon_meanwhile(
    pieces: Pieces, user_dict: str, jobs: int | None
) -> AbstractContextManager[Callable[[], LexiconTable]]:
    """Counting leaves a core idle, on which a large Chinese corpus has its lexicon built. Others leave it to `save`."""
    large = len(pieces.chunks) >= FEWEST_TASKS_FOR_WORKERS and (jobs or cores()) > 1
    if large and any(chunk.vocabulary.knows_chinese() for chunk in pieces.chunks):
        return in_background(lambda: build_table(user_dict))
    return nullcontext(LexiconTable)


def _fit(
    corpus: Corpus, settings: Settings, corrections: list[Correction], segmenter: Segmenter, jobs: int | None
) -> State:
    corrected = np.array([correction.digest for correction in corrections], np.uint64)
    used = corpus.used[~np.isin(corpus.batch.digests[corpus.used], corrected)]
    tally = count(settings, len(corpus.classes), len(corpus.vocabulary.keys), corpus.batch, used)
    state = State(settings, corpus.classes, corpus.vocabulary, tally).bounded()
    if not corrections:
        return state
    taught = [correction.message() for correction in corrections if correction.label is not None]
    return correct(state, corrections, taught, segmenter, jobs)


def _train_gaussian(source: Source, settings: Settings, path: str, fresh: bool) -> Trained:
    rows = load_rows(source.tables(), source.label_column)
    _check(rows.classes, settings, rows.skipped)
    model = GaussianModel.fit(settings, rows.classes, rows.layout, rows.table, rows.labels)
    with replacing(path) as draft:
        if not fresh:
            carried_over(path, settings, rows.classes)
        save(draft, model._replace(digests=np.sort(rows.table.digests())), path)
    return Trained(path, settings.method, dict(zip(model.classes, model.sizes, strict=True)), 0, 0, rows.skipped)


def _check(classes: list[str], settings: Settings, skipped: list[Skipped]) -> None:
    check_classes(classes, settings, skipped)
    check_prior(settings, classes)
