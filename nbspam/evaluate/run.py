"""Evaluate on a corpus: with a stored model, by cross-validation, online, or with every method."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbspam.api.loading import open_model
from nbspam.api.training import Source
from nbspam.errors import DataError, UsageError
from nbspam.evaluate.compare import every_method
from nbspam.evaluate.folds import Learner, assign_folds, cross_validate, naive_bayes
from nbspam.evaluate.leaks import header_warnings
from nbspam.evaluate.metrics import Figures, Outcome, measure
from nbspam.evaluate.online import has_arrival_order, online_order, run_online
from nbspam.gaussian.corpus import load_rows
from nbspam.gaussian.model import GaussianModel
from nbspam.model.classes import listed, resolve, spam_class
from nbspam.model.classifier import Model
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.sources.item import Skipped
from nbspam.text.chinese import Segmenter
from nbspam.training.corpus import Corpus, Progress, check_classes, tokenize_corpus

DEFAULT_FOLDS = 5
_FEWEST_ENTRIES_FOR_WORKERS = 200_000


class Evaluation(NamedTuple):
    mode: str
    """One of "model", "cross-validation" and "online"."""
    description: str
    method: str
    outcome: Outcome
    skipped: list[Skipped]
    left_out: int = 0
    folds: int | None = None
    warnings: Sequence[str] = ()
    comparison: dict[str, Figures] | None = None

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "outcome"}
        return measure(self.outcome)._asdict() | fields | {"skipped": Counter(skip.reason for skip in self.skipped)}


class _Sample(NamedTuple):
    """Labelled messages or rows, without their content."""

    classes: list[str]
    labels: Array
    digests: Array
    sources: list[str]
    skipped: list[Skipped]

    def outcome(self, scores: Array, settings: Settings) -> Outcome:
        return Outcome(self.classes, spam_class(self.classes, settings.spam_label), scores, self.labels, self.sources)


def evaluate(
    source: Source,
    path: str,
    options: dict[str, Any],
    *,
    folds: int | None = None,
    online: bool = False,
    compare: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`options` are settings to train with in place of the model's."""
    if online and (folds or compare):
        raise UsageError("--online cannot be combined with --folds or --compare.")
    model = open_model(path) if os.path.exists(path) and "method" not in options else None
    settings = (model.settings if model else Settings())._replace(**options).checked()
    reason = "as asked" if folds or compare or options else "" if model else f"as there is no model at {path}"
    if settings.method == "gaussian":
        if online or compare:
            raise UsageError("--online and --compare are for text, not for the Gaussian method.")
        return _evaluate_rows(source, model if isinstance(model, GaussianModel) else None, settings, folds, reason)

    segmenter = model.segmenter if isinstance(model, Model) else Segmenter()
    segmenter.warm()
    items = list(source.items(settings.spam_label)) if compare else source.items(settings.spam_label)
    # A stored model must see every token, however rare.
    corpus = tokenize_corpus(items, settings, segmenter, jobs, progress).assemble(
        settings.max_tokens if reason else None
    )
    if online:
        return _evaluate_online(corpus, settings, progress)._replace(warnings=header_warnings(corpus))
    sample = _sample(corpus, corpus.used)
    if isinstance(model, Model) and not reason:
        unseen, reason = _unseen_by(model, model.archive.array("message_digests"), sample)
        if not reason:
            matrix = corpus.batch.matrix.take(corpus.used[unseen])
            sums = model.look_up_matrix(
                matrix.distinct() if settings.method == "mixed" else matrix, corpus.vocabulary.keys
            )
            scores = np.array([model.scoring.scores(own) for own in sums])
            return _held_out(model, sample, unseen, scores)._replace(warnings=header_warnings(corpus))

    fold_jobs = jobs if len(corpus.batch.matrix.rows) >= _FEWEST_ENTRIES_FOR_WORKERS else 1
    result = _cross_validated(naive_bayes(corpus, settings), sample, settings, folds, reason, fold_jobs)
    if compare:
        fold_of = assign_folds(sample.digests, sample.labels, result.folds or DEFAULT_FOLDS)
        rivals = every_method(
            lambda own: (
                corpus
                if own.method == settings.method
                else tokenize_corpus(items, own, segmenter, jobs).assemble(own.max_tokens)
            )
        )
        scores_of = {name: cross_validate(learner, fold_of, fold_jobs) for name, learner in rivals.items()}
        result = result._replace(
            comparison={name: measure(sample.outcome(s, settings)) for name, s in scores_of.items()}
        )
    return result._replace(warnings=header_warnings(corpus))


def _sample(corpus: Corpus, messages: Array) -> _Sample:
    sources = [corpus.entries[position].source for position in messages.tolist()]
    return _Sample(
        corpus.classes, corpus.batch.labels[messages], corpus.batch.digests[messages], sources, corpus.skipped
    )


def _unseen_by(model: Model | GaussianModel, trained_on: Array, sample: _Sample) -> tuple[Array, str]:
    """The messages that the model may be tested on and, if it cannot be, the reason to cross-validate."""
    unseen = np.flatnonzero(~np.isin(sample.digests, trained_on))
    strange = [name for name in sample.classes if resolve(model.classes, model.settings.spam_label, name) is None]
    if 2 * len(unseen) < len(sample.digests):
        return unseen, f"as the model was trained on {len(sample.digests) - len(unseen):,} of these messages"
    if len(model.classes) < 2 or strange == sample.classes:
        return unseen, "as the model does not have these classes"
    if strange:
        raise DataError(f"the model has the classes {listed(model.classes)}, not {listed(strange)}. Try --folds 5.")
    return unseen, ""


def _held_out(model: Model | GaussianModel, sample: _Sample, unseen: Array, scores: Array) -> Evaluation:
    numbers = np.array([resolve(model.classes, model.settings.spam_label, name) for name in sample.classes])
    outcome = Outcome(
        model.classes, model.spam, scores, numbers[sample.labels[unseen]], [sample.sources[n] for n in unseen]
    )
    left_out = len(sample.labels) - len(unseen)
    description = "Tested the stored model" + (
        f", leaving out {left_out:,} that it was trained on." if left_out else "."
    )
    return Evaluation("model", description, model.settings.method, outcome, sample.skipped, left_out)


def _cross_validated(
    learner: Learner, sample: _Sample, settings: Settings, folds: int | None, reason: str, jobs: int | None
) -> Evaluation:
    check_classes(sample.classes, settings, sample.skipped)
    folds = folds or max(2, min(DEFAULT_FOLDS, len(np.unique(sample.digests))))
    scores = cross_validate(learner, assign_folds(sample.digests, sample.labels, folds), jobs)
    description = f"Ran {folds}-fold cross-validation of the {settings.method} method, {reason}."
    return Evaluation(
        "cross-validation", description, settings.method, sample.outcome(scores, settings), sample.skipped, 0, folds
    )


def _evaluate_online(corpus: Corpus, settings: Settings, progress: Progress | None) -> Evaluation:
    check_classes(corpus.classes, settings, corpus.skipped)
    order = online_order(corpus)
    scores, _ = run_online(corpus, settings, order, progress)
    how = "in order of arrival" if has_arrival_order(corpus) else "in a seeded order"
    description = f"Classified and then learned each message with the {settings.method} method, {how}."
    outcome = _sample(corpus, order).outcome(scores, settings)
    return Evaluation("online", description, settings.method, outcome, corpus.skipped, len(corpus.used) - len(order))


def _evaluate_rows(
    source: Source, model: GaussianModel | None, settings: Settings, folds: int | None, reason: str
) -> Evaluation:
    layout = model.layout if model and not (reason or source.label_column) else None
    rows = load_rows(source.tables(), source.label_column, layout)
    if not rows.classes:
        raise DataError("the table has no row with a label.")
    sample = _Sample(rows.classes, rows.labels, rows.table.digests(), rows.table.sources, rows.skipped)
    if model and not reason:
        if (rows.layout.numeric, rows.layout.feature_names()) != (model.layout.numeric, model.layout.feature_names()):
            raise DataError(f"the model's columns are {listed(model.layout.feature_names())}. Try --folds 5.")
        unseen, reason = _unseen_by(model, model.digests, sample)
        if not reason:
            return _held_out(model, sample, unseen, model.scores(rows.table.take(unseen).columns))

    def learner(train: Array, test: Array) -> Array:
        fitted = GaussianModel.fit(settings, rows.classes, rows.layout, rows.table.take(train), rows.labels[train])
        return fitted.scores(rows.table.take(test).columns)

    return _cross_validated(learner, sample, settings, folds, reason, jobs=1)
