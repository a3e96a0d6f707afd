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
from nbspam.store.state import recollect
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
        return dict(as_plain(measure(self.outcome)._asdict() | fields | {"skipped": count_by_reason(self.skipped)}))


def evaluate(*corpora: Path, model: Path | None = None, jobs: int | None = None, **options: Any) -> dict[str, Any]:
    """What `nbspam eval --json` prints. The arguments are that command's options."""
    return run(model_path(model), Reading(jobs), corpora=corpora, **options).as_dict()


def run(
    path: str, reading: Reading, folds: int | None = None, online: bool = False, compare: bool = False, **options: Any
) -> Evaluation:
    """`options` say where the messages lie, or are settings to train with in place of those of the model at `path`."""
    where = {name: options.pop(name) for name in options.keys() & Source._fields}
    filed, junk_folders = recollect(path)
    source, reading = Source(**where)._replace(junk_folders=junk_folders), reading._replace(unconfirmed=filed)
    if unknown := sorted(options.keys() - Settings._fields):
        raise UsageError(f"evaluate has no option {listed(unknown)}.")
    if folds is not None and folds < 2:
        raise UsageError("folds must be 2 or more.")
    if online and (folds or compare):
        raise UsageError("--online cannot be combined with --folds or --compare.")
    # A method that is named starts from its own defaults, whatever the model is.
    model = None if is_vacant(path) or "method" in options else open_model(path)
    settings = (model.settings if model else Settings())._replace(**options).checked()
    if (online or compare) and settings.unit == "rows":
        raise UsageError("--online and --compare are for text, not for the Gaussian method.")
    # A comparison reads the messages again, and they may come from a pipe.
    given = list(source.items(settings.spam_label)) if compare else source
    reading = reading._replace(like=model, aliases=model.data.aliases if isinstance(model, TextModel) else None)
    examples = read_examples(settings, given, reading)
    if online:
        return _online(cast(Corpus, examples), reading.progress)
    if folds or compare or options:
        reason = "as asked"
    elif not model:
        reason = f"as there is no model at {path}"
    elif not (reason := _why_not_test(model, examples)):
        return _tested(model, examples)

    check_classes(examples)
    folds = folds or max(2, min(_DEFAULT_FOLDS, len(np.unique(examples.digests))))
    fold_of, everything = assign_folds(examples.digests, examples.labels, folds), np.arange(len(examples.labels))
    jobs = reading.jobs if len(everything) >= _FEWEST_MESSAGES_FOR_WORKERS else 1

    def outcome_of(learner: Learner) -> Outcome:
        return _outcome(examples, cross_validate(learner, fold_of, jobs), everything)

    def read(other: Settings) -> Corpus:
        other = other._replace(spam_label=settings.spam_label)
        return cast(Corpus, examples if other == settings else read_examples(other, given, reading))

    text = f"Ran {folds}-fold cross-validation of the {settings.method} method, {reason}."
    result = _evaluation(examples, "cross-validation", text, outcome_of(examples.held_out_scores), everything)
    comparison = {name: measure(outcome_of(own)) for name, own in every_method(read).items()} if compare else None
    return result._replace(folds=folds, comparison=comparison)


def _why_not_test(model: Model, examples: Examples) -> str:
    """The reason to cross-validate rather than test the model, if there is one."""
    if 2 * (seen := len(examples.known_to(model))) > len(examples.labels):
        return f"as the model was trained on {seen:,} of these messages"
    strange = [name for name in examples.classes if resolve(model.classes, model.settings.spam_label, name) is None]
    if len(model.classes) < 2 or strange == examples.classes:
        return "as the model does not have these classes"
    if strange:
        raise DataError(f"the model has the classes {listed(model.classes)}, not {listed(strange)}. Try --folds 5.")
    return ""


def _tested(model: Model, examples: Examples) -> Evaluation:
    unseen = np.setdiff1d(np.arange(len(examples.labels)), examples.known_to(model))
    numbers = np.array([resolve(model.classes, model.settings.spam_label, name) for name in examples.classes])
    own = _outcome(examples, examples.scores_by(cast(Any, model), unseen), unseen)
    outcome = replace(own, classes=model.classes, spam=model.spam, labels=numbers[own.labels])
    left_out = len(examples.labels) - len(unseen)
    note = f", leaving out {left_out:,} messages that it was trained on" if left_out else ""
    return _evaluation(examples, "model", f"Tested the stored {model.settings.method} model{note}.", outcome, unseen)


def _online(corpus: Corpus, progress: Progress | None) -> Evaluation:
    check_classes(corpus)
    order = online_order(corpus)
    scores, _ = run_online(corpus, order, progress)
    how = "in order of arrival" if has_arrival_order(corpus) else "in a seeded order"
    text = f"Classified and then learned each message with the {corpus.settings.method} method, {how}."
    return _evaluation(corpus, "online", text, _outcome(corpus, scores, order), order)


def _outcome(examples: Examples, scores: Floats, scored: Ints) -> Outcome:
    spam, sources = spam_class(examples.classes, examples.settings.spam_label), examples.sources
    return Outcome(examples.classes, spam, scores, examples.labels[scored], [sources[n] for n in scored.tolist()])


def _evaluation(examples: Examples, mode: str, text: str, outcome: Outcome, scored: Ints) -> Evaluation:
    giveaways, misfiled = [], []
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
    left_out, method = len(examples.labels) - len(scored), examples.settings.method
    return Evaluation(mode, text, method, outcome, examples.skipped, left_out, None, warnings, misfiled, giveaways)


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
