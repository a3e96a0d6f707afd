"""A labelled sample, and the evaluations that its scores make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbspam.errors import DataError, listed
from nbspam.evaluate.folds import Learner, assign_folds, cross_validate
from nbspam.evaluate.metrics import Figures, Outcome, measure
from nbspam.gaussian.model import GaussianModel
from nbspam.model.classes import resolve, spam_class
from nbspam.model.classifier import Model
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.sources.item import Skipped, count_by_reason
from nbspam.training.corpus import Corpus, check_classes

_DEFAULT_FOLDS = 5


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
        return measure(self.outcome)._asdict() | fields | {"skipped": count_by_reason(self.skipped)}


class Sample(NamedTuple):
    """Labelled messages or rows, without their content."""

    classes: list[str]
    labels: Array
    digests: Array
    sources: list[str]
    skipped: list[Skipped]

    @staticmethod
    def of(corpus: Corpus, messages: Array) -> "Sample":
        sources = [corpus.entries[position].source for position in messages.tolist()]
        labels, digests = corpus.batch.labels[messages], corpus.batch.digests[messages]
        return Sample(corpus.classes, labels, digests, sources, corpus.skipped)

    def outcome(self, scores: Array, settings: Settings) -> Outcome:
        return Outcome(self.classes, spam_class(self.classes, settings.spam_label), scores, self.labels, self.sources)

    def unseen_by(self, model: Model | GaussianModel) -> Array:
        return np.flatnonzero(~np.isin(self.digests, model.digests))

    def why_not_test(self, model: Model | GaussianModel) -> str:
        """The reason to cross-validate rather than test the model, if there is one."""
        seen = len(self.digests) - len(self.unseen_by(model))
        if 2 * seen > len(self.digests):
            return f"as the model was trained on {seen:,} of these messages"
        strange = [name for name, number in zip(self.classes, self._numbers(model), strict=True) if number is None]
        if len(model.classes) < 2 or strange == self.classes:
            return "as the model does not have these classes"
        if strange:
            raise DataError(f"the model has the classes {listed(model.classes)}, not {listed(strange)}. Try --folds 5.")
        return ""

    def tested(self, model: Model | GaussianModel, unseen: Array, scores: Array) -> Evaluation:
        labels = np.array(self._numbers(model))[self.labels[unseen]]
        outcome = Outcome(model.classes, model.spam, scores, labels, [self.sources[n] for n in unseen.tolist()])
        left_out = len(self.labels) - len(unseen)
        note = f", leaving out {left_out:,} messages that it was trained on" if left_out else ""
        method = model.settings.method
        return Evaluation("model", f"Tested the stored {method} model{note}.", method, outcome, self.skipped, left_out)

    def cross_validated(
        self, learner: Learner, settings: Settings, folds: int | None, reason: str, jobs: int | None = 1
    ) -> Evaluation:
        check_classes(self.classes, settings, self.skipped)
        folds = folds or max(2, min(_DEFAULT_FOLDS, len(np.unique(self.digests))))
        outcome = self.outcome(cross_validate(learner, assign_folds(self.digests, self.labels, folds), jobs), settings)
        description = f"Ran {folds}-fold cross-validation of the {settings.method} method, {reason}."
        return Evaluation("cross-validation", description, settings.method, outcome, self.skipped, folds=folds)

    def _numbers(self, model: Model | GaussianModel) -> list[int | None]:
        """The model's number for each of the sample's classes."""
        return [resolve(model.classes, model.settings.spam_label, name) for name in self.classes]
