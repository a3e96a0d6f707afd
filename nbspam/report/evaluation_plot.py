"""The picture that `eval --plot` draws."""

from typing import TYPE_CHECKING

import numpy as np

from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.report.canvas import class_colours, picture
from nbspam.report.plain import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 50
_MOST_CLASSES_NAMED = 20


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
        odds, right = outcome.log_odds(outcome.predicted()), outcome.predicted() == outcome.labels
        groups, subject = [("right", odds[right]), ("wrong", odds[~right])], "the verdict"
        colours = ["tab:green", "tab:red"]
    else:
        odds, subject = outcome.log_odds(outcome.positive), names[outcome.positive]
        groups = [(name, odds[outcome.labels == index]) for index, name in enumerate(names)]
        colours = class_colours(len(names), outcome.spam)
    # A few very long messages would squeeze the rest into one bar, so they are piled up at the edges.
    low, high = np.quantile(odds, [0.01, 0.99])
    edges = np.linspace(min(low, -1), max(high, 1), _BINS).tolist()
    bars = [
        axes.hist(np.clip(values, edges[0], edges[-1]), edges, alpha=0.6, color=colour)[2]
        for (_, values), colour in zip(groups, colours, strict=True)
    ]
    axes.axvline(0, color="black", linewidth=0.8)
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
