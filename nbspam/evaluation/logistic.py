"""Logistic regression on a corpus's tokens: the same linear model as naive Bayes, without assuming independence."""

from collections import deque
from collections.abc import Callable

import numpy as np

from nbspam.bayes.arrays import Floats, Ints, Matrix, log_softmax
from nbspam.bayes.corpus import Corpus
from nbspam.evaluation.folds import Learner

_MEMORY = 8
_MOST_STEPS = 300
_CLOSE_ENOUGH = 1e-4
_SUFFICIENT_DECREASE = 1e-4


def logistic(corpus: Corpus) -> Learner:
    """The features are the counts of the tokens that occur more than once in training."""

    def learner(train: Ints, test: Ints) -> Floats:
        batch = corpus.batch.take(train)
        common = np.bincount(batch.matrix.tokens, minlength=len(corpus.vocabulary.keys)) > 1
        features = np.where(common, np.cumsum(common) - 1, -1)
        weights = fit(batch.matrix.renumbered(features), batch.labels, len(corpus.classes), int(common.sum()))
        return predict(weights, corpus.batch.take(test).matrix.renumbered(features))

    return learner


def predict(weights: Floats, matrix: Matrix) -> Floats:
    """Weights are by class and feature, with the intercept last. Two classes have one row between them."""
    whole = Matrix(matrix.tokens, matrix.sizes.sum(axis=1, keepdims=True))
    scores = np.hstack([whole.sums(row.take(whole.tokens)) + row[-1] for row in weights])
    return np.pad(scores, ((0, 0), (int(len(weights) == 1), 0)))


def fit(matrix: Matrix, labels: Ints, classes: int, features: int) -> Floats:
    """Minimise the log loss plus ½‖w‖², as scikit-learn does with C = 1."""
    shape = (1 if classes == 2 else classes, features + 1)
    truth = np.eye(classes)[labels]
    # Dividing each weight by its feature's spread evens out the curvature, which saves most of the steps.
    spread = np.sqrt(1 + np.append(np.bincount(matrix.tokens, minlength=features), len(labels)) / 50)

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = point.reshape(shape) / spread
        logs = log_softmax(predict(weights, matrix))
        gradient = weights.copy()
        for row, residuals in zip(gradient, (np.exp(logs) - truth).T[-shape[0] :], strict=True):
            row[:-1] += np.bincount(matrix.tokens, matrix.per_entry(residuals), features)
            row[-1] = residuals.sum()
        return float((weights[:, :-1] ** 2).sum() / 2 - (truth * logs).sum()), (gradient / spread).ravel()

    weights: Floats = _minimise(loss, np.zeros(shape).ravel()).reshape(shape) / spread
    return weights


def _minimise(loss: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """L-BFGS, with a backtracking line search."""
    value, gradient = loss(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        if not gradient.any():
            break
        step = -_direction(gradient, history)
        new_value, new_gradient = loss(point + step)
        while new_value > value + _SUFFICIENT_DECREASE * (step @ gradient):
            step /= 2
            new_value, new_gradient = loss(point + step)
        point = point + step
        if value - new_value <= _CLOSE_ENOUGH * value and len(history) > 1:
            break
        if (curvature := float(step @ (new_gradient - gradient))) > 0:
            history.append((step, new_gradient - gradient, curvature))
        value, gradient = new_value, new_gradient
    return point


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The gradient times the inverse Hessian, as the last few steps estimate it."""
    direction = gradient.copy()
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(step @ direction / curvature)
        direction -= shares[-1] * change
    direction *= history[-1][2] / (history[-1][1] @ history[-1][1]) if history else 1 / np.linalg.norm(gradient)
    for step, change, curvature in history:
        direction += (shares.pop() - change @ direction / curvature) * step
    return direction
