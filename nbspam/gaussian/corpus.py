"""Labelled rows from one or more table files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.errors import UsageError
from nbspam.gaussian.layout import Layout
from nbspam.gaussian.table import Table, read_labelled, read_like
from nbspam.model.classes import name_classes
from nbspam.model.matrix import Array
from nbspam.sources.cells import load_table
from nbspam.sources.item import Skipped


class Rows(NamedTuple):
    layout: Layout
    table: Table
    classes: list[str]
    labels: Array
    skipped: list[Skipped]


def load_rows(paths: Sequence[str], label_column: str | None = None, layout: Layout | None = None) -> Rows:
    """The first table sets the columns, unless a model's layout is given."""
    if not paths:
        raise UsageError("the Gaussian method needs a table, such as: nbspam train --method gaussian fruit.csv")
    tables = []
    for path in paths:
        if layout is None:
            layout, table = read_labelled(load_table(path), path, label_column)
        else:
            table = read_like(layout, load_table(path), path)
        tables.append(table)
    assert layout is not None
    columns = [np.concatenate(parts) for parts in zip(*(table.columns for table in tables), strict=True)]
    whole = Table(
        columns, [x for table in tables for x in table.labels], [x for table in tables for x in table.sources]
    )
    skipped = [
        Skipped(source, "no label") for source, label in zip(whole.sources, whole.labels, strict=True) if not label
    ]
    table = whole.take(np.flatnonzero([bool(label) for label in whole.labels]))
    names = name_classes(table.labels)
    classes = sorted(set(names.values()))
    numbers = {label: classes.index(name) for label, name in names.items()}
    return Rows(layout, table, classes, np.array([numbers[label] for label in table.labels], int), skipped)
