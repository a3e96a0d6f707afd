"""`eval`, and what it prints."""

from typing import Any

import click

from nbspam.bayes.corpus import Reading
from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.cli import options
from nbspam.cli.output import json_line, progress, say, table
from nbspam.cli.plots import check_target, plot_evaluation
from nbspam.cli.train import show_skipped, show_suspects
from nbspam.evaluation.metrics import Figures, measure
from nbspam.evaluation.run import Evaluation, run
from nbspam.store.files import model_path

_MOST_CLASSES_IN_MATRIX = 20


@click.command("eval")
@options.corpus
@options.login
@options.model
@click.option("--folds", type=click.IntRange(2), metavar="K", help="Cross-validate with K folds.")
@click.option("--compare", is_flag=True, help="Cross-validate every method on the same folds.")
@click.option("--online", is_flag=True, help="Start from nothing; classify each message and then learn it.")
@options.settings
@options.as_json
@options.plot
@options.jobs
def eval_command(model: str | None, as_json: bool, plot: str | None, jobs: int | None, **given: Any) -> None:
    """Measure the model, or a method, on labelled messages.

    No message is scored by a model that was trained on it. If most were, or there is no model, or a training option
    is given, it cross-validates. It never changes the model.

    \b
    Examples:
      nbspam eval sample_corpus/
      nbspam eval --compare --plot eval.png sample_corpus/
    """
    if plot:
        check_target(plot)
    with progress("Read") as advance:
        evaluation = run(model_path(model), Reading(jobs, advance), **options.given(given))
    if as_json:
        print(json_line(evaluation.as_dict()))
    else:
        show_evaluation(evaluation)
    if plot:
        plot_evaluation(evaluation.outcome, evaluation.description, plot)


def show_evaluation(evaluation: Evaluation) -> None:
    figures = measure(evaluation.outcome)
    say(evaluation.description)
    show_skipped(evaluation.skipped)
    headline = _headline(figures)
    table(f"{figures.messages:,} messages", list(headline), [list(headline.values())], left=0)
    if len(figures.classes) <= _MOST_CLASSES_IN_MATRIX:
        rows = ([name, *(f"{count:,}" for count in row.values())] for name, row in figures.confusion.items())
        table("Confusion matrix", ["true \\ verdict", *figures.classes], rows)
    rows = (
        [name, f"{size:,}", *(f"{share:.2%}" for share in shares)] for name, (size, *shares) in figures.classes.items()
    )
    table("By class", ["class", "messages", "precision", "recall", "F1"], rows)
    if figures.confidences:
        rows = ([f"{number:,}" for number in row] for row in figures.confidences)
        table("With --min-confidence", ["confidence", "ham lost", "spam missed", "unsure"], rows, left=0)
        _show_outcomes(figures)
    if figures.mistakes:
        rows = ([*names, f"{probability:.4f}"] for *names, probability in figures.mistakes)
        table("Worst mistakes", ["source", "true", "verdict", "probability"], rows, left=3)
    if evaluation.comparison:
        rows = ([name, *_headline(own).values()] for name, own in evaluation.comparison.items())
        table("Every method, on the same folds", ["method", *headline], rows)
    if evaluation.misfiled:
        say()
        show_suspects("These look misfiled, and count as mistakes above", "looks like", evaluation.misfiled)
    for warning in evaluation.warnings:
        say()
        say(f"Warning: {warning}")


def _show_outcomes(figures: Figures) -> None:
    """What the default bars would do with the messages, by their words alone."""
    rows = (
        [name, *(f"{count:,} ({count / max(sum(row.values()), 1):.2%})" for count in row.values())]
        for name, row in figures.outcomes.items()
    )
    table(f"With Junk from {JUNK_BAR}, and unsure from {UNSURE_BAR}", ["true", "inbox", "unsure", "Junk"], rows)


def _headline(figures: Figures) -> dict[str, str]:
    cells = {
        "accuracy": (figures.accuracy, ".2%"),
        "AUC": (figures.auc, ".5f"),
        "ham lost": (figures.ham_lost, ","),
        "spam missed": (figures.spam_missed, ","),
        "log loss": (figures.log_loss, ".4f"),
        "calibration error": (figures.calibration_error, ".4f"),
    }
    return {name: format(value, form) for name, (value, form) in cells.items() if value is not None}
