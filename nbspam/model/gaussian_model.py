"""A model of rows of numbers and words, which have no tokens."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbspam import charsets
from nbspam.errors import DataError
from nbspam.model.arrays import Floats, Keys
from nbspam.model.classes import spam_class
from nbspam.model.classifier import Input, Model, contents_of
from nbspam.model.column import Column
from nbspam.model.distributions import Categorical, Numeric
from nbspam.model.explanation import Explanation, Term, explain
from nbspam.model.prior import log_prior
from nbspam.model.settings import Settings
from nbspam.model.verdict import Verdict
from nbspam.model.verdicts import Verdicts
from nbspam.sources.tables.features import FeatureTable, Layout, read_like
from nbspam.sources.tables.numbers import clean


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
        scores: Floats = self.bias + sum(terms)
        return scores

    def judge(self, table: FeatureTable, min_confidence: float = 0) -> Verdicts:
        return Verdicts.of(self.scores(table.columns), self.classes, self.spam, min_confidence)

    def classify_many(self, messages: Iterable[Input], min_confidence: float = 0) -> list[Verdict]:
        """Each is one row, such as "150,7.2"."""
        return [self.judge(self._one_row(row), min_confidence).each()[0] for row in contents_of(messages)]

    def explain(self, message: Input) -> Explanation:
        terms = []
        for column, values in zip(self.columns, self._one_row(*contents_of([message])).columns, strict=True):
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
