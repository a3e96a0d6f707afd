"""Fit the scales and biases that turn the families' scores into probabilities that can be believed."""

import numpy as np

from nbspam.model.matrix import Array
from nbspam.training.tally import Ledger

# A small corpus separates perfectly, which would drive the scales without limit. This prior holds them.
_USUAL_SCALE = 0.1
_PULL_TO_USUAL = 10.0
_PULL_TOGETHER = 10.0
_PULL_ON_BIAS = 0.2
# A few dozen parameters are settled long before either of these.
_MOST_MESSAGES = 40_000
_MOST_NUMBERS = 4_000_000
_MOST_STEPS = 50
_CLOSE_ENOUGH = 1e-7


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    normalised: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalised


def apply(calibration: Array, ledger: Ledger) -> Array:
    """Scores by message and class."""
    scales, bias = np.split(calibration, [ledger.scores.shape[1]])
    scores: Array = scales @ ledger.scores + ledger.evidence[:, None] * bias
    return scores


def fit(ledger: Ledger) -> Array:
    """Minimise the log loss of the leave-one-out scores by Newton's method, with no scale below 0."""
    messages, families, classes = ledger.scores.shape
    usual = np.append(np.full(families, _USUAL_SCALE), np.zeros(classes))
    if not messages or classes < 2:
        return usual
    most = min(_MOST_MESSAGES, 1 + _MOST_NUMBERS // (classes * len(usual)))
    ledger = ledger.take(np.arange(0, messages, 1 + messages // most))
    loss = _Loss(ledger, usual)
    is_scale = np.arange(len(usual)) < families
    point, value = usual, loss.at(usual)
    for _ in range(_MOST_STEPS):
        gradient, hessian = loss.derivatives(point)
        free = ~(is_scale & (point == 0) & (gradient > 0))
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        while step @ gradient > _CLOSE_ENOUGH * value:
            trial = np.where(is_scale, np.maximum(point - step, 0), point - step)
            if (trial_value := loss.at(trial)) < value:
                point, value = trial, trial_value
                break
            step /= 2
        else:
            break
    return point.round(6)


class _Loss:
    def __init__(self, ledger: Ledger, usual: Array) -> None:
        _, families, classes = ledger.scores.shape
        self._usual = usual
        # What each parameter multiplies, by parameter, class and message.
        biases = np.eye(classes)[:, :, None] * ledger.evidence
        self._inputs = np.ascontiguousarray(np.concatenate([ledger.scores.transpose(1, 2, 0), biases]))
        self._targets = np.arange(classes)[:, None] == ledger.labels
        mean = np.full((families, families), 1 / families)
        self._penalty = np.eye(len(usual)) * _PULL_ON_BIAS
        self._penalty[:families, :families] = _PULL_TOGETHER * (np.eye(families) - mean) + _PULL_TO_USUAL * mean

    def _log_posteriors(self, point: Array) -> Array:
        return log_softmax(np.tensordot(point, self._inputs, 1).T).T

    def at(self, point: Array) -> float:
        offset = point - self._usual
        return float(offset @ self._penalty @ offset / 2 - (self._targets * self._log_posteriors(point)).sum())

    def derivatives(self, point: Array) -> tuple[Array, Array]:
        posteriors = np.exp(self._log_posteriors(point))
        flat = self._inputs.reshape(len(point), -1)
        gradient = flat @ (posteriors - self._targets).ravel() + self._penalty @ (point - self._usual)
        weighted = self._inputs * posteriors
        means = weighted.sum(axis=1)
        return gradient, weighted.reshape(flat.shape) @ flat.T - means @ means.T + self._penalty
