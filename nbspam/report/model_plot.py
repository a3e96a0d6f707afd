"""The pictures that `inspect --plot` draws."""

import math

import numpy as np

from nbspam.api.inspecting import Summary
from nbspam.errors import UsageError
from nbspam.model.classes import find_class
from nbspam.model.classifier import Model
from nbspam.model.distributions import Numeric
from nbspam.model.explanation import Explanation
from nbspam.model.gaussian_model import GaussianModel
from nbspam.report.canvas import class_colours, picture
from nbspam.report.console import shortened
from nbspam.report.plain import printable
from nbspam.sources.tables.cells import load_table

_PANELS_A_ROW = 4
_MOST_PANELS = 20
_CLUES_DRAWN = 25
_LABEL_WIDTH = 30
_GRID_POINTS = 400
_DEVIATIONS_SHOWN = 3.5


Bar = tuple[str, float, str]
"""Its label, its value and its colour."""


def plot_tokens(summary: Summary, path: str) -> None:
    if not summary.telling:
        raise UsageError("the model has fewer than two classes, so no token is telling yet.")
    classes = list(summary.classes)
    colours = class_colours(len(classes), classes.index(summary.spam_class) if summary.spam_class else None)
    panels = {}
    for name, colour in list(zip(classes, colours, strict=True))[:_MOST_PANELS]:
        bars = []
        for token, _, likelihood in summary.telling[name]:
            rival = max(share for other, share in likelihood.items() if other != name)
            bars.append((token, math.log(likelihood[name] / rival), colour))
        panels[f"Most telling tokens of {name}"] = sorted(bars, key=lambda bar: -bar[1])
    _bars(panels, "log of the likelihood ratio", {}, path)


def plot_explanation(explanation: Explanation, model: Model, path: str) -> None:
    if explanation.odds_of is None:
        raise UsageError("the model has fewer than two classes, so there is no verdict to draw.")
    colours = dict(zip(model.classes, class_colours(len(model.classes), model.spam), strict=True))
    colour_for = colours.pop(explanation.odds_of)
    rival, colour_against = colours.popitem() if len(colours) == 1 else ("the rest", "grey")
    clues = explanation.tokens[:_CLUES_DRAWN]
    bars = [(clue.token, clue.contribution, colour_for if clue.contribution >= 0 else colour_against) for clue in clues]
    title = f"Verdict: {explanation.label}, log-odds {explanation.log_odds:.2f}"
    legend = {f"for {explanation.odds_of}": colour_for, f"for {rival}": colour_against}
    _bars({title: bars}, f"contribution to the log-odds of {explanation.odds_of}", legend, path)


def _bars(panels: dict[str, list[Bar]], quantity: str, legend: dict[str, str], path: str) -> None:
    across = min(len(panels), _PANELS_A_ROW)
    down = math.ceil(len(panels) / across)
    texts = [quantity, *legend, *panels, *(bar[0] for bars in panels.values() for bar in bars)]
    with picture(path, (3 + 3.5 * across, 1 + 4.5 * down), texts) as figure:
        from matplotlib.patches import Patch

        for number, (title, bars) in enumerate(panels.items()):
            axes = figure.add_subplot(down, across, number + 1)
            axes.barh(range(len(bars)), [bar[1] for bar in bars], color=[bar[2] for bar in bars])
            axes.set_yticks(range(len(bars)), [shortened(printable(bar[0]), _LABEL_WIDTH) for bar in bars])
            axes.set(title=printable(title), xlabel=printable(quantity))
            axes.invert_yaxis()
            if legend:
                axes.legend([Patch(color=colour) for colour in legend.values()], list(map(printable, legend)))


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
    colours = class_colours(len(names), model.spam)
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
