"""What `eval` prints."""

from nbspam.evaluation.metrics import Figures, measure
from nbspam.evaluation.result import Evaluation
from nbspam.report.console import say, table
from nbspam.report.training import show_skipped, show_suspects

_MOST_CLASSES_IN_MATRIX = 20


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
        rows = ([f"{number:,}" for number in cutoff] for cutoff in figures.confidences)
        table("With --min-confidence", ["confidence", "ham lost", "spam missed", "unsure"], rows, left=0)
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
