"""Turn held-out scores into the parameters that make probabilities believable, allowing for wrong labels."""

from typing import NamedTuple

import numpy as np

from nbspam.bayes import weighted
from nbspam.bayes.arrays import Flags, Floats, Ints, log_softmax
from nbspam.bayes.counting import COVERAGE, HAM_LIKENESS, TRUST, Ledger
from nbspam.mail.tokens import FAMILIES

_FIRST_NOISE = 0.02
_NOISE_RANGE = (1e-6, 0.25)
_MOST_STEPS = 30
_CLOSE_ENOUGH = 1e-4
# A few dozen parameters are settled long before this many messages, shared among the classes.
_MOST_MESSAGES = 16_000
_FROM_DELIVERY = [FAMILIES.index(name) for name in ("header", "route", "order", "layout")]


class Fit(NamedTuple):
    scales: Floats  # (inputs,)
    bias: Floats  # (classes,)
    noise: Floats  # (classes,)
    """The share of each class's messages that have another label."""


def true_classes(posteriors: Floats, labels: Ints, noise: Floats) -> tuple[Floats, Floats]:
    """By class and message, the chance that this is its class now that its label is known; and the label's chance."""
    classes = len(noise)
    label_given_class = np.where(np.eye(classes, dtype=bool), 1 - noise[:, None], noise[:, None] / max(classes - 1, 1))
    joint = posteriors * label_given_class.take(labels, axis=1)
    chance = joint.sum(axis=0)
    return joint / chance, chance


def estimate_noise(true: Floats, labels: Ints, importance: Floats) -> Floats:
    """From what `true_classes` gives."""
    members = true @ importance
    wrong = members - np.bincount(labels, importance * true[labels, np.arange(len(labels))], len(true))
    pooled = weighted.POOLED_MESSAGES * wrong.sum() / importance.sum()
    noise: Floats = np.clip((wrong + pooled) / (members + weighted.POOLED_MESSAGES), *_NOISE_RANGE)
    return noise


def likely_classes(posteriors: Floats, labels: Ints) -> tuple[Ints, Floats]:
    """Each message's likeliest class, given its label and its posteriors by class; and how likely that is."""
    noise = np.full(len(posteriors), _FIRST_NOISE)
    for _ in range(_MOST_STEPS):
        true, _chance = true_classes(posteriors, labels, noise)
        noise = estimate_noise(true, labels, np.ones(len(labels)))
    return true.argmax(axis=0), true.max(axis=0)


def _regress(inputs: Floats, evidence: Floats, labels: Ints, importance: Floats, start: Fit | None = None) -> Fit:
    """Newton steps on the parameters, with no scale below 0, take turns with estimates of the noise."""
    _, scales, classes = inputs.shape
    start = start or Fit(np.full(scales, weighted.USUAL_SCALE), np.zeros(classes), np.full(classes, _FIRST_NOISE))
    if classes < 2 or not importance.any():
        return start
    loss = _Loss(inputs, evidence, labels, importance)
    point, noise, is_scale = np.append(start.scales, start.bias), start.noise, np.arange(scales + classes) < scales
    posteriors = loss.posteriors(point)
    for _ in range(_MOST_STEPS):
        value, true = loss.value(point, posteriors, noise)
        gradient, hessian = loss.derivatives(point, posteriors, true)
        free = ~(is_scale & (point == 0) & (gradient > 0))
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        while has_moved := step @ gradient > _CLOSE_ENOUGH * value:
            trial = np.where(is_scale, np.maximum(point - step, 0), point - step)
            trial_value, trial_true = loss.value(trial, trial_posteriors := loss.posteriors(trial), noise)
            if trial_value < value:
                point, posteriors, true = trial, trial_posteriors, trial_true
                break
            step /= 2
        noise, earlier = estimate_noise(true, labels, importance), noise
        if not has_moved and np.abs(noise - earlier).max() < _CLOSE_ENOUGH:
            break
    return Fit(point[:scales].round(6), point[scales:].round(6), noise)


class _Loss:
    def __init__(self, inputs: Floats, evidence: Floats, labels: Ints, importance: Floats) -> None:
        _, scales, classes = inputs.shape
        self._labels, self._importance = labels, importance
        self._usual = np.append(np.full(scales, weighted.USUAL_SCALE), np.zeros(classes))
        mean = np.full((scales, scales), 1 / scales)
        self._penalty = np.eye(scales + classes) * weighted.PULL_ON_BIAS
        from_mean = np.eye(scales) - mean
        self._penalty[:scales, :scales] = weighted.PULL_TOGETHER * from_mean + weighted.PULL_TO_USUAL * mean
        # What each parameter multiplies, by parameter, class and message. Only differences from the first class
        # matter, and a parameter whose input is always 0 is left to the prior.
        terms = np.concatenate([inputs.transpose(1, 2, 0), np.eye(classes)[:, :, None] * evidence])
        terms = terms[:, 1:] - terms[:, :1]
        self._used = terms.any(axis=(1, 2))
        self._terms = np.ascontiguousarray(terms[self._used])
        self._flat = self._terms.reshape(len(self._terms), (classes - 1) * len(labels))

    def posteriors(self, point: Floats) -> Floats:
        scores = np.zeros((self._terms.shape[1] + 1, len(self._labels)))
        scores[1:] = (point[self._used] @ self._flat).reshape(self._terms.shape[1:])
        return np.exp(log_softmax(scores, axis=0))

    def value(self, point: Floats, posteriors: Floats, noise: Floats) -> tuple[float, Floats]:
        true, chance = true_classes(posteriors, self._labels, noise)
        offset = point - self._usual
        return float(offset @ self._penalty @ offset / 2 - self._importance @ np.log(chance)), true

    def derivatives(self, point: Floats, posteriors: Floats, true: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = self._penalty @ (point - self._usual), self._penalty.copy()
        gradient[self._used] += self._flat @ ((posteriors - true)[1:] * self._importance).ravel()
        # Doubt about a label takes away from its curvature. Stopping at 0 keeps every step downhill.
        labelled = self._labels, np.arange(len(self._labels))
        stated, trust = posteriors[labelled], true[labelled]
        curvature = self._importance * np.maximum(1 - trust * (1 - trust) / (stated * (1 - stated) + 1e-30), 0)
        if len(posteriors) == 2:
            block = (self._flat * (curvature * posteriors[0] * posteriors[1])) @ self._flat.T
        else:
            spread = self._terms * posteriors[1:]
            means = spread.sum(axis=1)
            block = (spread * curvature).reshape(self._flat.shape) @ self._flat.T - (means * curvature) @ means.T
        hessian[np.ix_(self._used, self._used)] += block
        return gradient, hessian


def fit_families(ledger: Ledger, spam: int | None, families: Flags, start: Fit | None) -> Fit:
    """The scale of each of the given families, and the bias of each class."""
    ledger, importance = _chosen(ledger, spam)
    from_delivery = np.isin(np.flatnonzero(families), _FROM_DELIVERY)
    inputs, evidence, labels = ledger.scores[:, families], ledger.evidence, ledger.labels
    if inputs[:, from_delivery].any():
        inputs = np.concatenate([inputs, inputs * ~from_delivery[:, None]])
        evidence, labels, share = np.tile(evidence, 2), np.tile(labels, 2), weighted.SHARE_WITHOUT_DELIVERY
        importance = np.outer([1 - share, share], importance).ravel()
    return _regress(inputs, evidence, labels, importance, start)


def fit_familiar(ledger: Ledger, spam: int | None) -> list[float]:
    """The ham likeness and the coverage below which mail is unfamiliar, if the ledger can tell them."""
    ham = ledger.traits[(ledger.labels != spam) & (ledger.traits[:, TRUST] > 0.5) & (ledger.evidence > 0)]
    if not len(ham) or not (ledger.labels == spam).any() or not ham[:, COVERAGE].all():
        return []
    likeness = weighted.FAMILIAR_LIKENESS * float(np.median(ham[:, HAM_LIKENESS]))
    coverage = float(np.quantile(ham[:, COVERAGE], weighted.FAMILIAR_COVERAGE))
    return [round(likeness, 6), round(coverage, 6)] if likeness > 1e-3 else []


def _chosen(ledger: Ledger, spam: int | None) -> tuple[Ledger, Floats]:
    """The rows to fit to, in an order that is not the files', and how much each matters."""
    classes = ledger.scores.shape[2]
    order = np.lexsort((ledger.digests, ledger.labels))
    order = order[ledger.evidence[order] > 0]
    sizes = np.bincount(ledger.labels[order], minlength=classes)
    strides = 1 + sizes * classes // _MOST_MESSAGES
    by_class = np.split(order, sizes.cumsum()[:-1])
    ledger = ledger.take(np.concatenate([rows[::stride] for rows, stride in zip(by_class, strides, strict=True)]))
    return ledger, (strides * _class_importance(sizes, spam))[ledger.labels]


def _class_importance(sizes: Ints, spam: int | None) -> Floats:
    """The share of spam in someone's folders says little about their new mail, least of all while a class is scarce.

    So each side counts for at most a multiple of the other, which grows as the other becomes plentiful.
    """
    importance = np.ones(len(sizes))
    if spam is not None and 0 < (spams := int(sizes[spam])) < sizes.sum():
        hams = int(sizes.sum()) - spams
        importance *= min(1, max(2, spams / 25) * spams / hams)
        importance[spam] = min(1, (0.6 + 1.6 * hams / (hams + 400)) * hams / spams)
    return importance
