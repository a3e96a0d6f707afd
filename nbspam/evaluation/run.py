"""Evaluate on a corpus: with a stored model, by cross-validation, online, or with every method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from nbspam.bayes.arrays import Floats, Ints
from nbspam.bayes.calibration import likely_classes
from nbspam.bayes.corpus import Corpus, Progress, Reading, Suspect
from nbspam.bayes.model import Model, TextModel
from nbspam.bayes.settings import Settings
from nbspam.errors import DataError, UsageError, as_plain, listed
from nbspam.evaluation.folds import Learner, assign_folds, cross_validate, has_arrival_order, online_order, run_online
from nbspam.evaluation.logistic import logistic
from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.items import Skipped, count_by_reason
from nbspam.labels import resolve, spam_class
from nbspam.store.files import Path, is_vacant, model_path
from nbspam.store.loading import open_model
from nbspam.training import Examples, Source, check_classes, read_examples

_DEFAULT_FOLDS = 5
_FEWEST_MESSAGES_FOR_WORKERS = 500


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
    misfiled: Sequence[Suspect] = ()
    giveaways: Sequence[str] = ()
    comparison: dict[str, Figures] | None = None

    def as_dict(self) -> dict[str, Any]:
        """What `eval --json` prints, in plain dictionaries and lists."""
        fields = {name: value for name, value in self._asdict().items() if name != "outcome"}
        values: dict[str, Any] = as_plain(
            measure(self.outcome)._asdict() | fields | {"skipped": count_by_reason(self.skipped)}
        )
        return values


class Plan(NamedTuple):
    """What was asked for."""

    folds: int | None = None
    online: bool = False
    compare: bool = False
    jobs: int | None = None
    progress: Progress | None = None


def evaluate(
    *corpora: Path,
    model: Path | None = None,
    spam: Sequence[Path] = (),
    ham: Sequence[Path] = (),
    lines: bool = False,
    label_column: str | None = None,
    text_column: str | None = None,
    folds: int | None = None,
    online: bool = False,
    compare: bool = False,
    jobs: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """What `nbspam eval --json` prints. The arguments are that command's options."""
    if unknown := sorted(settings.keys() - set(Settings._fields)):
        raise UsageError(f"evaluate has no option {listed(unknown)}.")
    if folds is not None and folds < 2:
        raise UsageError("folds must be 2 or more.")
    source = Source(corpora, spam, ham, lines, label_column, text_column)
    return run(source, model_path(model), settings, Plan(folds, online, compare, jobs)).as_dict()


def run(source: Source, path: str, options: dict[str, Any], plan: Plan) -> Evaluation:
    """`options` are settings to train with in place of those of the model at `path`."""
    if plan.online and (plan.folds or plan.compare):
        raise UsageError("--online cannot be combined with --folds or --compare.")
    # A method that is named starts from its own defaults, whatever the model is.
    model = None if is_vacant(path) or "method" in options else open_model(path)
    settings = (model.settings if model else Settings())._replace(**options).checked()
    if (plan.online or plan.compare) and settings.unit == "rows":
        raise UsageError("--online and --compare are for text, not for the Gaussian method.")
    # A comparison reads the messages again, and they may come from a pipe.
    given = list(source.items(settings.spam_label)) if plan.compare else source
    aliases = model.data.aliases if isinstance(model, TextModel) else None
    reading = Reading(plan.jobs, plan.progress, like=model, aliases=aliases)
    trial = _Trial(read_examples(settings, given, reading), plan)

    why_folds = (
        "as asked" if plan.folds or plan.compare or options else "" if model else f"as there is no model at {path}"
    )
    if plan.online:
        return trial.online()
    if model and not (why_folds := why_folds or trial.why_not_test(model)):
        return trial.tested(model)
    result = trial.cross_validated(trial.examples.held_out_scores, why_folds)
    if not plan.compare:
        return result

    def read(other: Settings) -> Corpus:
        other = other._replace(spam_label=settings.spam_label)
        return cast(Corpus, trial.examples if other == settings else read_examples(other, given, reading))

    others = {name: trial.cross_validated(learner, why_folds) for name, learner in every_method(read).items()}
    return result._replace(comparison={name: measure(other.outcome) for name, other in others.items()})


class _Trial(NamedTuple):
    examples: Examples
    plan: Plan

    def why_not_test(self, model: Model) -> str:
        """The reason to cross-validate rather than test the model, if there is one."""
        classes, seen = self.examples.classes, len(self.examples.known_to(model))
        if 2 * seen > len(self.examples.labels):
            return f"as the model was trained on {seen:,} of these messages"
        strange = [name for name, number in zip(classes, self._numbers(model), strict=True) if number is None]
        if len(model.classes) < 2 or strange == classes:
            return "as the model does not have these classes"
        if strange:
            raise DataError(f"the model has the classes {listed(model.classes)}, not {listed(strange)}. Try --folds 5.")
        return ""

    def tested(self, model: Model) -> Evaluation:
        examples = self.examples
        unseen = np.setdiff1d(np.arange(len(examples.labels)), examples.known_to(model))
        labels = np.array(self._numbers(model))[examples.labels[unseen]]
        outcome = Outcome(
            model.classes, model.spam, examples.scores_by(cast(Any, model), unseen), labels, self._sources(unseen)
        )
        left_out = len(examples.labels) - len(unseen)
        note = f", leaving out {left_out:,} messages that it was trained on" if left_out else ""
        return self._evaluation("model", f"Tested the stored {model.settings.method} model{note}.", outcome, unseen)

    def cross_validated(self, learner: Learner, reason: str) -> Evaluation:
        examples = self.examples
        check_classes(examples)
        folds = self.plan.folds or max(2, min(_DEFAULT_FOLDS, len(np.unique(examples.digests))))
        jobs = self.plan.jobs if len(examples.labels) >= _FEWEST_MESSAGES_FOR_WORKERS else 1
        scores = cross_validate(learner, assign_folds(examples.digests, examples.labels, folds), jobs)
        description = f"Ran {folds}-fold cross-validation of the {self.examples.settings.method} method, {reason}."
        everything = np.arange(len(scores))
        return self._evaluation("cross-validation", description, self._outcome(scores, everything), everything, folds)

    def online(self) -> Evaluation:
        check_classes(corpus := cast(Corpus, self.examples))
        order = online_order(corpus)
        scores, _ = run_online(corpus, order, self.plan.progress)
        how = "in order of arrival" if has_arrival_order(corpus) else "in a seeded order"
        description = (
            f"Classified and then learned each message with the {self.examples.settings.method} method, {how}."
        )
        return self._evaluation("online", description, self._outcome(scores, order), order)

    def _evaluation(self, mode: str, text: str, outcome: Outcome, scored: Ints, folds: int | None = None) -> Evaluation:
        examples, giveaways, misfiled = self.examples, [], []
        if isinstance(examples, Corpus) and examples.settings.is_calibrated:
            giveaways = examples.giveaways()
            likely, chance = likely_classes(outcome.posteriors().T, outcome.labels)
            doubted = np.flatnonzero(likely != outcome.labels)
            doubted = doubted[np.argsort(-chance[doubted], kind="stable")]
            misfiled = [examples.entries[scored[n]].suspect(outcome.classes[likely[n]]) for n in doubted]
        warnings = [
            f"{listed(giveaways)} alone would tell the classes apart, as another filter's mark or another route does. "
            "Training sets that aside, since new mail will not have it."
        ] * bool(giveaways)
        left_out, name = len(examples.labels) - len(scored), self.examples.settings.method
        return Evaluation(mode, text, name, outcome, examples.skipped, left_out, folds, warnings, misfiled, giveaways)

    def _outcome(self, scores: Floats, positions: Ints) -> Outcome:
        classes = self.examples.classes
        spam = spam_class(classes, self.examples.settings.spam_label)
        return Outcome(classes, spam, scores, self.examples.labels[positions], self._sources(positions))

    def _sources(self, positions: Ints) -> list[str]:
        sources = list(self.examples.sources)
        return [sources[position] for position in positions.tolist()]

    def _numbers(self, model: Model) -> list[int | None]:
        """The model's number for each of the examples' classes."""
        return [resolve(model.classes, model.settings.spam_label, name) for name in self.examples.classes]


def every_method(read: Callable[[Settings], Corpus]) -> dict[str, Learner]:
    """Each with its default settings. The methods that count the same words share one reading of the corpus."""
    rich, words, presence = (read(Settings(name)) for name in ("weighted", "multinomial", "bernoulli"))

    def on_words(name: str, smoothing: str = "laplace") -> Learner:
        return replace(words, settings=words.settings._replace(method=name, smoothing=smoothing)).held_out_scores

    return {
        "weighted": rich.held_out_scores,
        "multinomial": on_words("multinomial"),
        "mixed": on_words("mixed"),
        "bernoulli": presence.held_out_scores,
        "multinomial-katz": on_words("multinomial", "katz"),
        "mixed-katz": on_words("mixed", "katz"),
        "logistic": logistic(rich),
    }
