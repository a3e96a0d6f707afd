"""Evaluate on a corpus: with a stored model, by cross-validation, online, or with every method."""

import os
from typing import Any, NamedTuple

import numpy as np

from nbspam.api.loading import open_model
from nbspam.api.source import Source
from nbspam.errors import DataError, UsageError, listed
from nbspam.evaluate.compare import every_method
from nbspam.evaluate.folds import naive_bayes
from nbspam.evaluate.leaks import header_warnings
from nbspam.evaluate.metrics import measure
from nbspam.evaluate.online import has_arrival_order, online_order, run_online
from nbspam.evaluate.sample import Evaluation, Sample
from nbspam.gaussian.model import GaussianModel, load_rows
from nbspam.model.classifier import Model
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.training.corpus import Corpus, Progress, check_classes, tokenize_corpus

_FEWEST_ENTRIES_FOR_WORKERS = 200_000


class Plan(NamedTuple):
    """What was asked for."""

    folds: int | None = None
    online: bool = False
    compare: bool = False
    jobs: int | None = None
    progress: Progress | None = None


def evaluate(source: Source, path: str, options: dict[str, Any], plan: Plan) -> Evaluation:
    """`options` are settings to train with in place of those of the model at `path`."""
    if plan.online and (plan.folds or plan.compare):
        raise UsageError("--online cannot be combined with --folds or --compare.")
    # A method that is named starts from its own defaults, whatever the model is.
    model = open_model(path) if os.path.exists(path) and "method" not in options else None
    settings = (model.settings if model else Settings())._replace(**options).checked()
    reason = "as asked" if plan.folds or plan.compare or options else "" if model else f"as there is no model at {path}"
    if settings.method == "gaussian":
        return _evaluate_rows(source, model if isinstance(model, GaussianModel) else None, settings, plan, reason)
    return _evaluate_text(source, model if isinstance(model, Model) else None, settings, plan, reason)


def _evaluate_text(source: Source, model: Model | None, settings: Settings, plan: Plan, reason: str) -> Evaluation:
    """`reason` says why it cross-validates. Without one, the model is tested if it can be."""
    segmenter = model.segmenter if model else Segmenter()
    segmenter.warm()
    items = source.items(settings.spam_label)
    # A comparison reads the messages twice, and they may come from a pipe.
    items = list(items) if plan.compare else items

    def tokenized(own: Settings) -> Corpus:
        # A stored model must be shown every token, however rare.
        most_tokens = own.max_tokens if reason else None
        return tokenize_corpus(items, own, segmenter, plan.jobs, plan.progress).assemble(most_tokens)

    corpus = tokenized(settings)
    sample = Sample.of(corpus, corpus.used)
    jobs = plan.jobs if len(corpus.batch.matrix.rows) >= _FEWEST_ENTRIES_FOR_WORKERS else 1
    if plan.online:
        result = _online(corpus, settings, plan.progress)
    elif model and not (reason := reason or sample.why_not_test(model)):
        unseen = sample.unseen_by(model)
        result = sample.tested(model, unseen, _stored_scores(model, corpus, unseen))
    else:
        result = sample.cross_validated(naive_bayes(corpus, settings), settings, plan.folds, reason, jobs)
    if plan.compare:
        learners = every_method(lambda own: corpus if own.method == settings.method else tokenized(own))
        results = {
            name: sample.cross_validated(own, settings, plan.folds, reason, jobs) for name, own in learners.items()
        }
        result = result._replace(comparison={name: measure(own.outcome) for name, own in results.items()})
    return result._replace(warnings=header_warnings(corpus))


def _stored_scores(model: Model, corpus: Corpus, messages: Array) -> Array:
    matrix = corpus.batch.matrix.take(corpus.used[messages])
    matrix = matrix.distinct() if model.settings.scores_words_once else matrix
    return np.array([model.scoring.scores(sums) for sums in model.look_up_matrix(matrix, corpus.vocabulary.keys)])


def _online(corpus: Corpus, settings: Settings, progress: Progress | None) -> Evaluation:
    check_classes(corpus.classes, settings, corpus.skipped)
    order = online_order(corpus)
    scores, _ = run_online(corpus, settings, order, progress)
    how = "in order of arrival" if has_arrival_order(corpus) else "in a seeded order"
    description = f"Classified and then learned each message with the {settings.method} method, {how}."
    outcome = Sample.of(corpus, order).outcome(scores, settings)
    return Evaluation("online", description, settings.method, outcome, corpus.skipped, len(corpus.used) - len(order))


def _evaluate_rows(
    source: Source, model: GaussianModel | None, settings: Settings, plan: Plan, reason: str
) -> Evaluation:
    if plan.online or plan.compare:
        raise UsageError("--online and --compare are for text, not for the Gaussian method.")
    layout = model.layout if model and not (reason or source.label_column) else None
    rows = load_rows(source.tables(), source.label_column, layout)
    if not rows.classes:
        raise DataError("the table has no row with a label.")
    sample = Sample(rows.classes, rows.labels, rows.table.digests(), list(rows.table.sources), rows.skipped)
    if model and not (reason := reason or sample.why_not_test(model)):
        if (rows.layout.numeric, rows.layout.feature_names()) != (model.layout.numeric, model.layout.feature_names()):
            raise DataError(f"the model's columns are {listed(model.layout.feature_names())}. Try --folds 5.")
        unseen = sample.unseen_by(model)
        return sample.tested(model, unseen, model.scores(rows.table.take(unseen).columns))

    def learner(train: Array, test: Array) -> Array:
        fitted = GaussianModel.fit(settings, rows.classes, rows.layout, rows.table.take(train), rows.labels[train])
        return fitted.scores(rows.table.take(test).columns)

    return sample.cross_validated(learner, settings, plan.folds, reason)
