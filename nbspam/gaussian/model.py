"""A Gaussian model: fit it, store it, and classify rows with it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbspam import charsets
from nbspam.errors import DataError
from nbspam.gaussian.columns import VARIANCE_FLOOR, Categorical, Numeric
from nbspam.model.archive import damaged
from nbspam.model.classes import name_classes, spam_class
from nbspam.model.explanation import Explanation, Term, explain
from nbspam.model.header import make_header, read_header
from nbspam.model.matrix import Array
from nbspam.model.settings import Settings
from nbspam.model.verdict import Verdict, decide
from nbspam.sources.item import Skipped
from nbspam.sources.tables.features import FeatureTable, Layout, load_labelled, read_like
from nbspam.sources.tables.numbers import clean
from nbspam.training.prior import log_prior


class Rows(NamedTuple):
    layout: Layout
    table: FeatureTable
    classes: list[str]
    labels: Array
    skipped: list[Skipped]


def load_rows(paths: Sequence[str], label_column: str | None = None, layout: Layout | None = None) -> Rows:
    """Labelled rows, with the number of each one's class."""
    layout, table, skipped = load_labelled(paths, label_column, layout)
    names = name_classes(table.labels)
    classes = sorted(set(names.values()))
    numbers = {label: classes.index(name) for label, name in names.items()}
    return Rows(layout, table, classes, np.array([numbers[label] for label in table.labels], int), skipped)


class GaussianModel(NamedTuple):
    settings: Settings
    classes: list[str]
    sizes: list[int]
    layout: Layout
    columns: list[Numeric | Categorical]
    digests: Array
    """Of the rows that it was trained on, which `eval` leaves out."""

    @staticmethod
    def fit(
        settings: Settings, classes: list[str], layout: Layout, table: FeatureTable, labels: Array
    ) -> "GaussianModel":
        numbers = [np.sort(column[~np.isnan(column)]) for column in table.columns if column.dtype == float]
        floor = VARIANCE_FLOOR * max((float(column.var()) for column in numbers if len(column)), default=0)
        columns: list[Numeric | Categorical] = [
            Numeric.fit(layout.names[position], values, labels, len(classes), floor)
            if numeric
            else Categorical.fit(layout.names[position], values, labels, len(classes), settings.alpha)
            for position, numeric, values in zip(layout.features, layout.numeric, table.columns, strict=True)
        ]
        sizes = np.bincount(labels, minlength=len(classes)).tolist()
        return GaussianModel(settings, classes, sizes, layout, columns, np.zeros(0, np.uint64))

    @property
    def spam(self) -> int | None:
        return spam_class(self.classes, self.settings.spam_label)

    @property
    def bias(self) -> Array:
        return log_prior(self.settings, self.classes, np.array(self.sizes))

    def read(self, text: str, name: str) -> FeatureTable:
        """Rows that have this model's columns."""
        categories = (word for column in self.columns if isinstance(column, Categorical) for word in column.likelihoods)
        return read_like(self.layout, text, name, {*categories, *map(clean, self.classes)})

    def scores(self, columns: list[Array]) -> Array:
        """Joint log likelihoods, by row and class."""
        terms = (column.log_likelihoods(values) for column, values in zip(self.columns, columns, strict=True))
        scores: Array = self.bias + sum(terms)
        return scores

    def judge(self, table: FeatureTable, min_confidence: float = 0) -> list[Verdict]:
        spam = self.spam
        return [decide(scores, self.classes, spam, min_confidence) for scores in self.scores(table.columns).tolist()]

    def classify(self, message: bytes | str, min_confidence: float = 0) -> Verdict:
        """Classify one row, such as "150,7.2"."""
        return self.judge(self._one_row(message), min_confidence)[0]

    def explain(self, row: bytes | str) -> Explanation:
        terms = []
        for column, values in zip(self.columns, self._one_row(row).columns, strict=True):
            if (logs := column.log_likelihoods(values)[0]).any():
                terms.append(Term(f"{column.name}={values[0]}", logs.tolist(), np.exp(logs).tolist()))
        return explain(self.bias.tolist(), terms, self.classes, self.spam)

    def _one_row(self, row: bytes | str) -> FeatureTable:
        table = self.read(row if isinstance(row, str) else charsets.decode(row), "the input")
        if len(table.sources) != 1:
            raise DataError(f"the input has {len(table.sources)} rows where one is needed.")
        return table

    def to_header(self) -> dict[str, Any]:
        columns = [column._asdict() for column in self.columns]
        return make_header(self.settings, self.classes) | {
            "sizes": self.sizes,
            "layout": self.layout._asdict(),
            "columns": columns,
        }

    @staticmethod
    def from_header(header: Mapping[str, Any], digests: Array, name: str) -> "GaussianModel":
        columns = [Numeric(**column) if "means" in column else Categorical(**column) for column in header["columns"]]
        model = GaussianModel(*read_header(header, name), header["sizes"], Layout(**header["layout"]), columns, digests)
        if not model._is_consistent():
            raise damaged(name, "its parts do not fit together")
        return model

    def _is_consistent(self) -> bool:
        names, label, features, numeric = self.layout
        return (
            len(self.sizes) == len(self.classes)
            and all(isinstance(name, str) for name in names)
            and all(type(position) is int and 0 <= position < len(names) for position in (label, *features))
            and [isinstance(column, Numeric) for column in self.columns] == numeric
            and len(features) == len(numeric) > 0
            and all(column.fits(len(self.classes)) for column in self.columns)
            and self.bias.shape == (len(self.classes),)
            and bool(np.isfinite(self.bias).all())
        )
