"""Figures from scores and true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbspam.bayes.arrays import Flags, Floats, Ints, log_softmax
from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.bayes.verdict import log_odds_of, winner

CONFIDENCES = (0.5, UNSURE_BAR, JUNK_BAR, 0.999)
_BINS = 10
_WORST_MISTAKES = 10


@dataclass
class Outcome:
    """What a model said of some messages, and what they are."""

    classes: list[str]
    spam: int | None
    scores: Floats  # (messages, classes)
    labels: Ints  # (messages,)
    sources: Sequence[str]

    @property
    def positive(self) -> int | None:
        """The class that curves are drawn for: spam, or else the second of two."""
        return 1 if self.spam is None and len(self.classes) == 2 else self.spam

    @cached_property
    def predicted(self) -> Ints:
        return np.array([winner(row, self.spam) for row in self.scores.tolist()], int)

    def posteriors(self) -> Floats:
        return np.exp(log_softmax(self.scores))

    def log_odds(self, subject: int | Ints) -> Floats:
        subjects = np.broadcast_to(subject, len(self.scores)).tolist()
        return np.array(list(map(log_odds_of, subjects, self.scores.tolist())))

    def reliability(self) -> tuple[Ints, Floats, Floats]:
        """For ten equal bins: the messages, their mean probability, and how often they bore it out.

        With two classes the probability is the positive class's, and with more it is the winner's.
        """
        subject = np.full(len(self.labels), self.positive) if len(self.classes) == 2 else self.predicted
        stated = self.posteriors()[np.arange(len(subject)), subject]
        bins = np.minimum((stated * _BINS).astype(int), _BINS - 1)
        sizes, said, true = (np.bincount(bins, values, _BINS) for values in (None, stated, self.labels == subject))
        return sizes, said / np.maximum(sizes, 1), true / np.maximum(sizes, 1)


class ClassFigures(NamedTuple):
    messages: int
    precision: float
    recall: float
    f1: float


class Cutoff(NamedTuple):
    """What --min-confidence would do."""

    confidence: float
    ham_lost: int
    spam_missed: int
    unsure: int


class Mistake(NamedTuple):
    source: str
    label: str
    predicted: str
    probability: float


class Figures(NamedTuple):
    messages: int
    errors: int
    accuracy: float
    auc: float | None
    log_loss: float
    calibration_error: float
    ham_lost: int | None
    spam_missed: int | None
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]]
    """By true class, then by verdict."""
    confidences: list[Cutoff]
    outcomes: dict[str, dict[str, int]]
    """By true class, how many messages the default bars leave in the inbox, call unsure, and junk."""
    mistakes: list[Mistake]


def measure(outcome: Outcome) -> Figures:
    classes, labels, predicted = outcome.classes, outcome.labels, outcome.predicted
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (labels, predicted), 1)
    log_truth = log_softmax(outcome.scores)[np.arange(len(labels)), labels]
    sizes, said, true = outcome.reliability()
    positive = outcome.positive
    plain = None if outcome.spam is None else _cutoff(outcome, 0)
    return Figures(
        messages=len(labels),
        errors=int(np.count_nonzero(predicted != labels)),
        accuracy=float(np.mean(predicted == labels)),
        auc=None if positive is None else auc(outcome.log_odds(positive), labels == positive),
        log_loss=float(-log_truth.mean()),
        calibration_error=float(sizes @ np.abs(said - true) / len(labels)),
        ham_lost=plain.ham_lost if plain else None,
        spam_missed=plain.spam_missed if plain else None,
        classes={name: _class_figures(confusion, index) for index, name in enumerate(classes)},
        confusion={name: dict(zip(classes, confusion[n].tolist(), strict=True)) for n, name in enumerate(classes)},
        confidences=[_cutoff(outcome, confidence) for confidence in CONFIDENCES] if plain else [],
        outcomes={name: _outcomes(outcome, number) for number, name in enumerate(classes) if plain},
        mistakes=_worst_mistakes(outcome, log_truth),
    )


def auc(scores: Floats, is_positive: Flags) -> float | None:
    """The chance that a positive outranks a negative, with ties as half."""
    negatives, positives = np.sort(scores[~is_positive]), scores[is_positive]
    if not len(negatives) or not len(positives):
        return None
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def _class_figures(confusion: Ints, index: int) -> ClassFigures:
    right, actual, called = int(confusion[index, index]), int(confusion[index].sum()), int(confusion[:, index].sum())
    return ClassFigures(actual, right / max(called, 1), right / max(actual, 1), 2 * right / max(actual + called, 1))


def _cutoff(outcome: Outcome, confidence: float) -> Cutoff:
    is_sure = outcome.posteriors().max(axis=1) >= confidence
    marked, is_spam = is_sure & (outcome.predicted == outcome.spam), outcome.labels == outcome.spam
    return Cutoff(confidence, *(int(mask.sum()) for mask in (marked & ~is_spam, is_spam & ~marked, ~is_sure)))


def _outcomes(outcome: Outcome, label: int) -> dict[str, int]:
    bars_reached = np.digitize(outcome.posteriors()[outcome.labels == label, outcome.spam], [UNSURE_BAR, JUNK_BAR])
    return dict(zip(("inbox", "unsure", "junk"), np.bincount(bars_reached, minlength=3).tolist(), strict=True))


def _worst_mistakes(outcome: Outcome, log_truth: Floats) -> list[Mistake]:
    predicted, chance = outcome.predicted, outcome.posteriors().max(axis=1)
    wrong = np.flatnonzero(predicted != outcome.labels)
    worst, names = wrong[np.argsort(log_truth[wrong], kind="stable")[:_WORST_MISTAKES]], outcome.classes
    return [Mistake(outcome.sources[n], names[outcome.labels[n]], names[predicted[n]], float(chance[n])) for n in worst]
