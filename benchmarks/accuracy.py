"""How well the default method ranks: on test halves, cross-validated, and grown by `learn`."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np

import nbspam
from benchmarks.corpora import MAIL, Split, Trial, badness, items, tested, trained
from benchmarks.output import heading, numbers, row
from nbspam.bayes.settings import Settings
from nbspam.corrections.learning import correct, read_lessons
from nbspam.evaluation.folds import online_order, run_online
from nbspam.evaluation.metrics import Figures


def run(corpora: dict[str, Split], folder: Path) -> None:
    ours = {name: tested(trained(split.train, folder), items(split.test)) for name, split in corpora.items()}
    heading("Ranking", "", *corpora)
    numbers("1−AUC or error, %", map(badness, ours.values()))
    numbers("Misclassified", (figures.errors for figures in ours.values()), "d")
    numbers("Calibration error", (figures.calibration_error for figures in ours.values()))
    folded = (nbspam.evaluate(*split, method="weighted") for split in corpora.values())
    numbers("Five folds over both halves", (100 * (1 - (result["auc"] or result["accuracy"])) for result in folded))
    _grown(corpora, ours, folder)


def _grown(corpora: dict[str, Split], ours: dict[str, Figures], folder: Path) -> None:
    heading("Grown by learn: test 1−AUC in % (calibration error)", "", *MAIL, "1−AUC over train's")
    for title, grow in (("One message at a time", _one_at_a_time), ("All spam, then all ham", _folder_by_folder)):
        grown = {name: grow(corpora[name], folder) for name in MAIL}
        ratio = geometric_mean(badness(grown[name]) / badness(ours[name]) for name in MAIL)
        row(title, *(f"{badness(f):.3f} ({f.calibration_error:.3f})" for f in grown.values()), f"{ratio:.2f}")


def _one_at_a_time(split: Split, _: Path) -> Figures:
    """The steps of `learn`, without writing the file after each."""
    trial = Trial(split, Settings())
    corpus, order = trial.corpus, online_order(trial.corpus)
    tally = run_online(corpus, order[np.isin(order, trial.train)])[1]
    return trial.figures(lambda _, test: corpus.scores_with(tally, corpus.batch.matrix.take(test)))


def _folder_by_folder(split: Split, folder: Path) -> Figures:
    (path := folder / "grown.npz").unlink(missing_ok=True)
    for label in ("spam", "ham"):
        correct(read_lessons(label, [item for item in items(split.train) if item.label == label])[0], str(path))
    return tested(nbspam.load(path), items(split.test))
