"""Naive Bayes on rows of numbers and words."""

from collections.abc import Sequence

import numpy as np

from nbspam.errors import DataError, UsageError, listed
from nbspam.methods.interface import Fitted, Reading, Source, Suspect
from nbspam.model.arrays import Floats, Ints
from nbspam.model.classes import name_classes
from nbspam.model.classifier import Model
from nbspam.model.column import Column
from nbspam.model.distributions import VARIANCE_FLOOR, Categorical, Numeric
from nbspam.model.gaussian_model import GaussianModel
from nbspam.model.settings import Settings
from nbspam.sources.tables.features import FeatureTable, LabelledRows, load_labelled


class Gaussian:
    unit = "rows"
    is_calibrated = False
    one_class_advice = "Name the labels with --label-column."

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def read(self, source: Source, reading: Reading) -> "Rows":
        if reading.user_dict:
            raise UsageError("--user-dict does not apply to the Gaussian method.")
        is_alike = isinstance(reading.like, GaussianModel) and not source.label_column
        layout = reading.like.layout if is_alike else None  # type: ignore[union-attr]
        return Rows(self.settings, load_labelled(source.tables(), source.label_column, layout))

    def model(self, knowledge: GaussianModel, base: None = None) -> GaussianModel:
        return knowledge


class Rows:
    """Labelled rows."""

    def __init__(self, settings: Settings, rows: LabelledRows) -> None:
        self._settings, self._layout, self._table = settings, rows.layout, rows.table
        names = name_classes(rows.table.labels)
        if not names:
            raise DataError("the table has no row with a label.")
        self.classes = sorted(set(names.values()))
        numbers = {label: self.classes.index(name) for label, name in names.items()}
        self.labels: Ints = np.fromiter(map(numbers.__getitem__, rows.table.labels), np.int64)
        self.digests, self.skipped = rows.table.digests(), rows.skipped
        self.sources: Sequence[str] = rows.table.sources

    def fit(self, replaced: object = None) -> Fitted:
        return Fitted(self._model(self._table, self.labels, Column.of(np.sort(self.digests))))

    def held_out_scores(self, train: Ints, test: Ints) -> Floats:
        return self.scores_by(self._model(self._table.take(train), self.labels[train], Column.listing("Q")), test)

    def scores_by(self, model: GaussianModel, test: Ints) -> Floats:
        if (self._layout.numeric, self._layout.feature_names()) != (model.layout.numeric, model.layout.feature_names()):
            raise DataError(f"the model's columns are {listed(model.layout.feature_names())}. Try --folds 5.")
        return model.scores([column[test] for column in self._table.columns])

    def known_to(self, model: Model) -> Ints:
        return np.flatnonzero(np.isin(self.digests, model.digests()))

    def suspects(self, positions: Ints, likely: Sequence[str]) -> list[Suspect]:
        return []

    def giveaways(self) -> list[str]:
        return []

    def _model(self, table: FeatureTable, labels: Ints, digests: Column) -> GaussianModel:
        layout, classes = self._layout, len(self.classes)
        numbers = [np.sort(column[~np.isnan(column)]) for column in table.columns if column.dtype == float]
        floor = VARIANCE_FLOOR * max((float(column.var()) for column in numbers if len(column)), default=0)
        columns: list[Numeric | Categorical] = [
            Numeric.fit(layout.names[position], values, labels, classes, floor)
            if is_numeric
            else Categorical.fit(layout.names[position], values, labels, classes, self._settings.alpha)
            for position, is_numeric, values in zip(layout.features, layout.numeric, table.columns, strict=True)
        ]
        sizes = dict(zip(self.classes, np.bincount(labels, minlength=classes).tolist(), strict=True))
        return GaussianModel(self._settings, sizes, layout, columns, digests)
