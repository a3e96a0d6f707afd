"""The pictures that `eval --plot` and `inspect --plot` draw."""

import logging
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from nbspam.bayes.explanation import Explanation
from nbspam.bayes.gaussian import GaussianModel, Numeric
from nbspam.bayes.model import Model
from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.cli.output import complain, printable, shortened
from nbspam.errors import UnavailableError, UsageError, WriteError
from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.inspection import Summary
from nbspam.labels import find_class
from nbspam.tables.cells import load_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BASE_FONT = "DejaVu Sans"
_CHINESE_FONTS = (
    "Noto Sans CJK",
    "Source Han Sans",
    "WenQuanYi",
    "PingFang",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
)
_DOTS_PER_INCH = 120
_BARS = {f"{name} from {bar}": math.log(bar / (1 - bar)) for name, bar in (("unsure", UNSURE_BAR), ("Junk", JUNK_BAR))}
_BINS = 50
_MOST_CLASSES_NAMED = 20
_PANELS_A_ROW = 4
_MOST_PANELS = 20
_CLUES_DRAWN = 25
_LABEL_WIDTH = 40
_GRID_POINTS = 400
_DEVIATIONS_SHOWN = 3.5

Bar = tuple[str, float, str]
"""Its label, its value and its colour."""


def class_colours(classes: int, spam: int | None) -> list[str]:
    """The same in every picture: spam is orange, and the first other class blue."""
    others = iter([f"C{number}" for number in range(2 * classes + 1) if spam is None or number % 10 != 1])
    return ["C1" if number == spam else next(others) for number in range(classes)]


def check_target(path: str) -> None:
    """Refuse before the work is done, not after."""
    if not path.lower().endswith((".png", ".svg")):
        raise UsageError(f"a picture's name must end in .png or .svg, and {path} does not.")
    if not find_spec("matplotlib"):
        raise UnavailableError("--plot needs matplotlib. Install the [plot] extra, or run: pip install matplotlib")


@contextmanager
def picture(path: str, size: tuple[float, float], texts: Iterable[str]) -> Iterator["Figure"]:
    """Yield a figure and then save it. `texts` are the labels that its fonts must cover."""
    # matplotlib logs its font cache and an unwritable home, and warns of each missing glyph.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    with (
        matplotlib.rc_context({"font.family": _fonts("".join(texts)), "text.parse_math": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        try:
            figure.savefig(path, dpi=_DOTS_PER_INCH)
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror or error}.") from error


def _fonts(text: str) -> list[str]:
    from matplotlib import font_manager

    if not any("\u2e80" <= char <= "\u9fff" for char in text):
        return [_BASE_FONT]
    # The system's files are searched, since matplotlib's cache does not learn of a font that is installed later.
    for file in sorted(font_manager.findSystemFonts()):
        try:
            name = font_manager.get_font(file).family_name
        except (OSError, RuntimeError):
            continue
        if name.startswith(_CHINESE_FONTS):
            font_manager.fontManager.addfont(file)
            return [_BASE_FONT, name]
    complain("the picture's Chinese labels need a font. Install Noto Sans CJK (fonts-noto-cjk on Debian).")
    return [_BASE_FONT]


def plot_evaluation(outcome: Outcome, title: str, path: str) -> None:
    figures = measure(outcome)
    names = [printable(name) for name in outcome.classes]
    with picture(path, (11, 9), [title, *names]) as figure:
        figure.suptitle(printable(title), wrap=True)
        scores, errors, reliability, confusion = figure.subplots(2, 2).flat
        _scores(scores, outcome, names)
        _error_trade_off(errors, outcome, names)
        _reliability(reliability, outcome, figures)
        _confusion(confusion, figures, names)


def _scores(axes: "Axes", outcome: Outcome, names: list[str]) -> None:
    if outcome.positive is None:
        odds, right = outcome.log_odds(outcome.predicted), outcome.predicted == outcome.labels
        groups, subject = [("right", odds[right]), ("wrong", odds[~right])], "the verdict"
        colours = ["tab:green", "tab:red"]
    else:
        odds, subject = outcome.log_odds(outcome.positive), names[outcome.positive]
        groups = [(name, odds[outcome.labels == index]) for index, name in enumerate(names)]
        colours = class_colours(len(names), outcome.spam)
    # A few very long messages would squeeze the rest into one bar, so they are piled up at the edges.
    low, high = np.quantile(odds, [0.01, 0.99])
    edges = np.linspace(min(low, -1), max(high, *_BARS.values()) + 1, _BINS).tolist()
    bars = [
        axes.hist(np.clip(values, edges[0], edges[-1]), edges, alpha=0.6, color=colour)[2]
        for (_, values), colour in zip(groups, colours, strict=True)
    ]
    axes.axvline(0, color="black", linewidth=0.8)
    for name, bar in _BARS.items() if outcome.spam is not None else ():
        axes.axvline(bar, color="black", linewidth=0.8, linestyle="--")
        axes.text(bar, 0.98, name, transform=axes.get_xaxis_transform(), rotation=90, ha="right", va="top")
    axes.legend(bars, [name for name, _ in groups])  # type: ignore[arg-type]
    axes.set(title="Scores", xlabel=f"log-odds of {subject}", ylabel="messages")


def _error_trade_off(axes: "Axes", outcome: Outcome, names: list[str]) -> None:
    """Both error rates on log axes, where good filters differ. A rate of 0 is drawn at half a message."""
    subjects = range(min(len(names), _MOST_CLASSES_NAMED)) if outcome.positive is None else [outcome.positive]
    lines = []
    for subject in subjects:
        odds = outcome.log_odds(subject)
        order = np.argsort(-odds)
        is_subject = outcome.labels[order] == subject
        last_of_ties = np.append(np.diff(odds[order]) != 0, True)
        wrongly_marked = np.append(0, np.cumsum(~is_subject)[last_of_ties])
        missed = is_subject.sum() - np.append(0, np.cumsum(is_subject)[last_of_ties])
        lines += axes.plot(
            *(100 * np.maximum(errors, 0.5) / max(errors.max(), 1) for errors in (wrongly_marked, missed)),
            color=class_colours(len(names), outcome.spam)[subject],
        )
    for name, bar in _BARS.items() if outcome.spam is not None else ():
        is_marked = odds >= bar
        wrong = (is_marked[outcome.labels != outcome.spam], ~is_marked[outcome.labels == outcome.spam])
        point = [100 * max(errors.sum(), 0.5) / max(len(errors), 1) for errors in wrong]
        axes.plot(*point, "ko")
        axes.annotate(name, (point[0], point[1]), xytext=(6, 3), textcoords="offset points")
    axes.set(xscale="log", yscale="log", title="Error trade-off, on log axes (lower left is better)")
    if outcome.positive is None:
        axes.legend(lines, [names[subject] for subject in subjects], fontsize="small")
    name = "the class" if outcome.positive is None else names[outcome.positive]
    axes.set(xlabel=f"% of the rest marked as {name}", ylabel=f"% of {name} missed")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.grid(alpha=0.3)


def _reliability(axes: "Axes", outcome: Outcome, figures: Figures) -> None:
    sizes, said, true = outcome.reliability()
    filled = sizes > 0
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=0.8)
    axes.plot(said[filled], true[filled], marker="o")
    for size, x, y in zip(sizes[filled], said[filled], true[filled], strict=True):
        axes.annotate(f"{size:,}", (x, y), xytext=(5, -9), textcoords="offset points", fontsize="small")
    axes.set(title=f"Reliability (calibration error {figures.calibration_error:.3f})")
    axes.set(xlabel="stated probability, with the messages in each bin", ylabel="share that bore it out")
    axes.margins(0.08)


def _confusion(axes: "Axes", figures: Figures, names: list[str]) -> None:
    counts = np.array([list(row.values()) for row in figures.confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(title="Confusion matrix", xlabel="verdict", ylabel="true class")
    if len(names) <= _MOST_CLASSES_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=0 if len(names) < 5 else 90)
        axes.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize="small")


def plot_tokens(summary: Summary, path: str) -> None:
    if not summary.telling:
        raise UsageError("the model has fewer than two classes, so no token is telling yet.")
    classes = list(summary.classes)
    colours = class_colours(len(classes), classes.index(summary.spam_class) if summary.spam_class else None)
    panels = {}
    for name, colour in list(zip(classes, colours, strict=True))[:_MOST_PANELS]:
        bars = []
        for token, _, likelihood, _ in summary.telling[name]:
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
    terms = [(f"{kind}: {text}", amount) for kind, text, amount in explanation.reasons]
    terms = terms or [(clue.token, clue.contribution) for clue in explanation.tokens[:_CLUES_DRAWN]]
    bars = [(name, amount, colour_for if amount >= 0 else colour_against) for name, amount in terms]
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
