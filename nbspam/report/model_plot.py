"""The pictures that `inspect --plot` draws."""

import math

import numpy as np

from nbspam.api.inspecting import Summary
from nbspam.errors import UsageError
from nbspam.gaussian.columns import Numeric
from nbspam.gaussian.model import GaussianModel
from nbspam.model.classes import find_class
from nbspam.model.explanation import Explanation
from nbspam.report.canvas import picture
from nbspam.report.plain import printable
from nbspam.sources.tables.cells import load_table

_PANELS_A_ROW = 4
_MOST_PANELS = 20
_CLUES_DRAWN = 25
_LABEL_WIDTH = 30
_GRID_POINTS = 400
_DEVIATIONS_SHOWN = 3.5


def plot_tokens(summary: Summary, path: str) -> None:
    if not summary.telling:
        raise UsageError("the model has fewer than two classes, so no token is telling yet.")
    panels = {}
    for name, tokens in list(summary.telling.items())[:_MOST_PANELS]:
        rivals = [max(share for other, share in facts.likelihood.items() if other != name) for facts in tokens]
        bars = [
            (facts.token, math.log(facts.likelihood[name] / rival)) for facts, rival in zip(tokens, rivals, strict=True)
        ]
        panels[f"Most telling tokens of {name}"] = sorted(bars, key=lambda bar: -bar[1])
    _bars(panels, "log of the likelihood ratio", path)


def plot_explanation(explanation: Explanation, path: str) -> None:
    bars = [(clue.token, clue.contribution) for clue in explanation.tokens[:_CLUES_DRAWN]]
    title = f"Verdict: {explanation.label}, log-odds {explanation.log_odds:.2f}"
    _bars({title: bars}, f"contribution to the log-odds of {explanation.odds_of}", path)


def _bars(panels: dict[str, list[tuple[str, float]]], quantity: str, path: str) -> None:
    across = min(len(panels), _PANELS_A_ROW)
    down = math.ceil(len(panels) / across)
    texts = [quantity, *panels, *(token for bars in panels.values() for token, _ in bars)]
    with picture(path, (3 + 3.5 * across, 1 + 4.5 * down), texts) as figure:
        for number, (title, bars) in enumerate(panels.items()):
            axes = figure.add_subplot(down, across, number + 1)
            colours = [f"C{number}" if value >= 0 else "grey" for _, value in bars]
            axes.barh(range(len(bars)), [value for _, value in bars], color=colours)
            axes.set_yticks(range(len(bars)), [printable(token)[:_LABEL_WIDTH] for token, _ in bars])
            axes.set(title=printable(title), xlabel=printable(quantity))
            axes.invert_yaxis()


def plot_regions(model: GaussianModel, data: str | None, path: str) -> None:
    """Where each class wins, with the rows of the `data` table as points."""
    columns = [column for column in model.columns if isinstance(column, Numeric)]
    if len(columns) != 2 or len(model.columns) != 2:
        raise UsageError("decision regions can be drawn only for a model with exactly two columns, both of numbers.")
    table = model.read(load_table(data), data) if data else None
    points = table.columns if table else [np.zeros(0)] * 2
    x, y = np.meshgrid(*(_span(column, values) for column, values in zip(columns, points, strict=True)))
    winners = model.scores([x.ravel(), y.ravel()]).argmax(axis=1).reshape(x.shape)
    names = [printable(name) for name in model.classes]
    colours = [f"C{index}" for index in range(len(names))]
    with picture(path, (8, 6), [*names, *(column.name for column in columns)]) as figure:
        from matplotlib.colors import ListedColormap
        from matplotlib.patches import Patch

        axes = figure.subplots()
        extent = (x.min(), x.max(), y.min(), y.max())
        shades = ListedColormap(colours)
        axes.imshow(
            winners, shades, aspect="auto", origin="lower", extent=extent, alpha=0.25, vmin=-0.5, vmax=len(names) - 0.5
        )
        if table:
            numbers = [find_class(model.classes, label) for label in table.labels]
            axes.scatter(*points, c=["grey" if n is None else colours[n] for n in numbers], edgecolors="white")  # type: ignore[misc]
        axes.legend([Patch(color=colour) for colour in colours], names)
        axes.set(title="Decision regions", xlabel=printable(columns[0].name), ylabel=printable(columns[1].name))


def _span(column: Numeric, values: np.ndarray) -> np.ndarray:
    reach = _DEVIATIONS_SHOWN * np.sqrt(column.variances)
    ends = np.concatenate([column.means - reach, column.means + reach, values[~np.isnan(values)]])
    margin = np.ptp(ends) / 50 or 1
    return np.linspace(ends.min() - margin, ends.max() + margin, _GRID_POINTS)
