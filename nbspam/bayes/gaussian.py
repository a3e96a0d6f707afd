"""Naive Bayes on rows of numbers and words, which have no tokens."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam import charsets
from nbspam.bayes.arrays import Floats, Ints, Keys, laplace
from nbspam.bayes.data import Column
from nbspam.bayes.explanation import Explanation, Term, explain
from nbspam.bayes.model import Input, Model, content_of, contents_of
from nbspam.bayes.settings import Settings
from nbspam.bayes.textbook import log_prior
from nbspam.bayes.verdict import Verdict, decide
from nbspam.errors import DataError, listed
from nbspam.labels import name_classes, spam_class
from nbspam.tables.cells import clean
from nbspam.tables.features import FeatureTable, LabelledRows, Layout, read_like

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
        means = [float(group.mean()) for group in groups]
        return Numeric(name, means, [float(group.var()) + floor for group in groups])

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
        return np.pad(logs, ((0, 1), (0, 0)))[[numbers.get(word, -1) for word in values.tolist()]]


class GaussianModel(Model):
    def __init__(
        self,
        settings: Settings,
        sizes: dict[str, int],
        layout: Layout,
        columns: list[Numeric | Categorical],
        rows: Column,
        format_version: int | None = None,
    ) -> None:
        self.settings, self.sizes, self.classes = settings, sizes, list(sizes)
        self.layout, self.columns, self.format_version = layout, columns, format_version
        self.rows = rows
        """The digests of the rows that it was trained on."""
        self.spam = spam_class(self.classes, settings.spam_label)
        self.bias = log_prior(settings, self.classes, list(sizes.values()))

    def read(self, text: str, name: str) -> FeatureTable:
        """Rows that have this model's columns."""
        categories = (word for column in self.columns if isinstance(column, Categorical) for word in column.likelihoods)
        return read_like(self.layout, text, name, {*categories, *map(clean, self.classes)})

    def scores(self, columns: list[NDArray[Any]]) -> Floats:
        """Joint log likelihoods, by row and class."""
        terms = (column.log_likelihoods(values) for column, values in zip(self.columns, columns, strict=True))
        return self.bias + sum(terms)

    def judge(self, table: FeatureTable, min_confidence: float | None = 0) -> list[Verdict]:
        return [decide(row, self.classes, self.spam, min_confidence) for row in self.scores(table.columns).tolist()]

    def classify_many(self, messages: Iterable[Input], min_confidence: float | None = 0) -> list[Verdict]:
        """Each is one row, such as "150,7.2"."""
        return [self.judge(self._one_row(row), min_confidence)[0] for row in contents_of(messages)]

    def explain(self, message: Input) -> Explanation:
        terms = []
        for column, values in zip(self.columns, self._one_row(content_of(message)).columns, strict=True):
            if (logs := column.log_likelihoods(values)[0]).any():
                terms.append(Term(f"{column.name}={values[0]}", logs.tolist(), np.exp(logs).tolist()))
        return explain(self.bias.tolist(), terms, self.classes, self.spam)

    def digests(self) -> Keys:
        return self.rows.array()

    def _one_row(self, row: bytes | str) -> FeatureTable:
        table = self.read(row if isinstance(row, str) else charsets.decode(row), "the input")
        if len(table.sources) != 1:
            raise DataError(f"the input has {len(table.sources)} rows where one is needed.")
        return table


class Rows:
    """Labelled rows."""

    def __init__(self, settings: Settings, rows: LabelledRows) -> None:
        self.settings, (self._layout, self._table, self.skipped) = settings, rows
        names = name_classes(self._table.labels)
        if not names:
            raise DataError("the table has no row with a label.")
        self.classes = sorted(set(names.values()))
        numbers = {label: self.classes.index(name) for label, name in names.items()}
        self.labels: Ints = np.fromiter(map(numbers.__getitem__, self._table.labels), np.int64)
        self.digests = self._table.digests()
        self.sources: Sequence[str] = self._table.sources

    def fit(self) -> GaussianModel:
        return self._model(self._table, self.labels, Column.of(np.sort(self.digests)))

    def held_out_scores(self, train: Ints, test: Ints) -> Floats:
        return self.scores_by(self._model(self._table.take(train), self.labels[train], Column.listing("Q")), test)

    def scores_by(self, model: GaussianModel, test: Ints) -> Floats:
        if (self._layout.numeric, self._layout.feature_names()) != (model.layout.numeric, model.layout.feature_names()):
            raise DataError(f"the model's columns are {listed(model.layout.feature_names())}. Try --folds 5.")
        return model.scores([column[test] for column in self._table.columns])

    def known_to(self, model: Model) -> Ints:
        return np.flatnonzero(np.isin(self.digests, model.digests()))

    def _model(self, table: FeatureTable, labels: Ints, digests: Column) -> GaussianModel:
        layout, classes = self._layout, len(self.classes)
        numbers = [np.sort(column[~np.isnan(column)]) for column in table.columns if column.dtype == float]
        floor = VARIANCE_FLOOR * max((float(column.var()) for column in numbers if len(column)), default=0)
        columns: list[Numeric | Categorical] = [
            Numeric.fit(layout.names[position], values, labels, classes, floor)
            if is_numeric
            else Categorical.fit(layout.names[position], values, labels, classes, self.settings.alpha)
            for position, is_numeric, values in zip(layout.features, layout.numeric, table.columns, strict=True)
        ]
        sizes = dict(zip(self.classes, np.bincount(labels, minlength=classes).tolist(), strict=True))
        return GaussianModel(self.settings, sizes, layout, columns, digests)
