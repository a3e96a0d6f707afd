"""The distribution of one column of a table in each class."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.model.arrays import Floats, Ints, laplace

# As in scikit-learn, this share of the largest column's variance keeps every variance above zero.
VARIANCE_FLOOR = 1e-9


class Numeric(NamedTuple):
    name: str
    means: list[float]
    variances: list[float]

    @staticmethod
    def fit(name: str, values: NDArray[Any], labels: Ints, classes: int, floor: float) -> "Numeric":
        filled = ~np.isnan(values)
        if not filled.any() or np.ptp(values[filled]) == 0:
            return Numeric(name, [float(values[filled][:1].sum())] * classes, [0.0] * classes)
        groups = [values[filled & (labels == label)] for label in range(classes)]
        # Sorted, so that the order of the rows cannot change the last digits. A class with no value is like the rest.
        groups = [np.sort(group if len(group) else values[filled]) for group in groups]
        return Numeric(
            name, [float(group.mean()) for group in groups], [float(group.var()) + floor for group in groups]
        )

    def fits(self, classes: int) -> bool:
        parameters = np.array([self.means, self.variances])
        return parameters.shape == (2, classes) and bool(np.isfinite(parameters).all()) and min(self.variances) >= 0

    def log_likelihoods(self, values: NDArray[Any]) -> Floats:
        """By row and class. An empty cell adds nothing, and nor does a column that was constant."""
        means, variances = np.array(self.means), np.array(self.variances)
        if not variances.all():
            return np.zeros((len(values), len(means)))
        with np.errstate(over="ignore"):
            logs = -(np.log(2 * np.pi * variances) + (values[:, None] - means) ** 2 / variances) / 2
        finite: Floats = np.nan_to_num(logs, nan=0, neginf=-1e300)
        return finite


class Categorical(NamedTuple):
    name: str
    likelihoods: dict[str, list[float]]

    @staticmethod
    def fit(name: str, values: NDArray[Any], labels: Ints, classes: int, alpha: float) -> "Categorical":
        filled = values != ""
        words, rows = np.unique(values[filled], return_inverse=True)
        counts = np.zeros((classes, len(words)), int)
        np.add.at(counts, (labels[filled], rows), 1)
        likelihoods = laplace(counts, counts.sum(axis=1, keepdims=True), alpha, len(words))
        return Categorical(name, dict(zip(words.tolist(), likelihoods.T.tolist(), strict=True)))

    def fits(self, classes: int) -> bool:
        return all(len(row) == classes and all(0 < share <= 1 for share in row) for row in self.likelihoods.values())

    def log_likelihoods(self, values: NDArray[Any]) -> Floats:
        """By row and class. An empty cell adds nothing, and nor does a word that was never seen."""
        numbers = {word: number for number, word in enumerate(self.likelihoods)}
        logs = np.log(list(self.likelihoods.values()) or [[1.0]])
        found: Floats = np.pad(logs, ((0, 1), (0, 0)))[[numbers.get(word, -1) for word in values.tolist()]]
        return found
