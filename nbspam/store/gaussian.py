"""A Gaussian model to and from a file's header. Its layout is the same in every format so far."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nbspam.bayes.data import Column
from nbspam.bayes.gaussian import Categorical, GaussianModel, Numeric
from nbspam.store.npz import make_header, read_header
from nbspam.tables.features import Layout


def to_header(model: GaussianModel) -> dict[str, Any]:
    return make_header(model.settings, model.classes) | {
        "sizes": list(model.sizes.values()),
        "layout": model.layout._asdict(),
        "columns": [column._asdict() for column in model.columns],
    }


def from_header(header: Mapping[str, Any], digests: Column) -> GaussianModel:
    settings, classes = read_header(header)
    columns = [Numeric(**column) if "means" in column else Categorical(**column) for column in header["columns"]]
    sizes, layout = dict(zip(classes, header["sizes"], strict=True)), Layout(**header["layout"])
    model = GaussianModel(settings, sizes, layout, columns, digests, header["format_version"])
    names, label, features, numeric = layout
    if not (
        all(isinstance(name, str) for name in names)
        and all(type(position) is int and 0 <= position < len(names) for position in (label, *features))
        and [isinstance(column, Numeric) for column in columns] == numeric
        and len({label, *features}) - 1 == len(features) == len(numeric) > 0
        and all(column.fits(len(classes)) for column in columns)
        and model.bias.shape == (len(classes),)
        and np.isfinite(model.bias).all()
    ):
        raise ValueError("its parts do not fit together")
    return model
