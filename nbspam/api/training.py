"""Train a model on a corpus."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from nbspam.api.formats import Knowledge, format_of
from nbspam.api.loading import Path, load_knowledge, model_path
from nbspam.api.saving import holds_model, save
from nbspam.errors import DataError, ModelError, UsageError, WriteError
from nbspam.gaussian.corpus import load_rows
from nbspam.gaussian.model import GaussianModel
from nbspam.model.classes import find_class, identity, listed, spam_class
from nbspam.model.replace import replacing
from nbspam.model.settings import Settings
from nbspam.sources.corpus import read_corpus
from nbspam.sources.item import Item, Skipped
from nbspam.text.chinese import Segmenter
from nbspam.training.corpus import Corpus, Pieces, Progress, check_classes, tokenize_corpus
from nbspam.training.lexicon import LexiconTable, build_table, make_segmenter, read_user_dict
from nbspam.training.prior import log_prior
from nbspam.training.state import Correction, State, count
from nbspam.training.teaching import correct
from nbspam.workers import FEWEST_TASKS_FOR_WORKERS, cores, in_background

_DEFAULT = Settings()


class Source(NamedTuple):
    """Where labelled messages lie, and how to read them."""

    corpora: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    lines: bool = False
    label_column: str | None = None
    text_column: str | None = None

    def items(self, spam_label: str | None = None) -> Iterable[Item | Skipped]:
        if not (self.corpora or self.spam or self.ham):
            raise UsageError("name a corpus, or mail with --spam and --ham.")
        labelled = [(spam_label or "spam", path) for path in _paths(self.spam)] + [("ham", p) for p in _paths(self.ham)]
        return read_corpus(
            _paths(self.corpora),
            labelled,
            lines=self.lines,
            label_column=self.label_column,
            text_column=self.text_column,
        )

    def tables(self) -> list[str]:
        if self.spam or self.ham or self.lines or self.text_column:
            raise UsageError("--spam, --ham, --lines and --text-column do not apply to the Gaussian method.")
        return _paths(self.corpora)


def _paths(paths: Sequence[Path]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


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
            corrections = [] if fresh else _carried_over(path, settings, corpus.classes)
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
            _carried_over(path, settings, rows.classes)
        save(draft, model._replace(digests=np.sort(rows.table.digests())), path)
    return Trained(path, settings.method, dict(zip(model.classes, model.sizes, strict=True)), 0, 0, rows.skipped)


def _check(classes: list[str], settings: Settings, skipped: list[Skipped]) -> None:
    check_classes(classes, settings, skipped)
    log_prior(settings, classes, np.ones(len(classes)))


def _carried_over(path: str, settings: Settings, classes: list[str]) -> list[Correction]:
    """The old model's corrections under the new classes' names. Refuses where a live filter would be lost."""
    if not holds_model(path):
        return []
    try:
        old = load_knowledge(path)
    except ModelError as error:
        raise DataError(f"{error} Its corrections cannot be carried over; --fresh drops them.") from None
    corrections = list(old.corrections) if isinstance(old, State) else []
    _refuse_experiment(old, corrections, settings, classes, path)

    def renamed(label: str | None) -> str | None:
        return label if label is None or (number := find_class(classes, label)) is None else classes[number]

    return [correction._replace(label=renamed(correction.label)) for correction in corrections]


def _refuse_experiment(
    old: Knowledge, corrections: list[Correction], settings: Settings, classes: list[str], path: str
) -> None:
    way_out = "Train into another file with -m, or replace it with --fresh" + (
        ", which drops them." if corrections else "."
    )
    held = f" and {len(corrections):,} corrections" if corrections else ""
    if (old.settings.method == "gaussian") != (settings.method == "gaussian"):
        raise WriteError(f"{path} holds a {old.settings.method} model{held}, for another kind of input. {way_out}")
    before, after = set(map(identity, old.classes)), set(map(identity, classes))
    taught = {identity(correction.label) for correction in corrections if correction.label is not None}
    # A model that `learn` has given only one class so far is no filter yet, and may gain more.
    if not (before == after | taught or (len(before) < 2 and before <= after)):
        raise WriteError(f"{path} has the classes {listed(old.classes)}{held}, not {listed(classes)}. {way_out}")
    old_spam, new_spam = spam_class(old.classes, old.settings.spam_label), spam_class(classes, settings.spam_label)
    if old_spam is not None and (new_spam is None or identity(old.classes[old_spam]) != identity(classes[new_spam])):
        raise WriteError(f'{path} takes "{old.classes[old_spam]}" for spam. Repeat --spam-label, or use --fresh.')
