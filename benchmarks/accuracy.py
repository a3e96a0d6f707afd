"""The default method beside the best peer; with few messages; and grown by `learn`."""

from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np

import nbspam
from benchmarks.corpora import ALL, MAIL, TWO_CLASS, Split, Trial, badness, items, tested, trained
from benchmarks.output import heading, numbers, row
from benchmarks.processes import in_parallel
from benchmarks.sklearn_peers import character_svm
from nbspam.bayes.settings import Settings
from nbspam.corrections.learning import correct, read_lessons
from nbspam.evaluation.folds import online_order, run_online
from nbspam.evaluation.metrics import Figures, auc

DRAWS = 10


def run(corpora: dict[str, Split], folder: Path) -> None:
    ours = beside_the_best_peer(corpora, folder)
    _cross_validated(corpora)
    _few_messages(corpora)
    _grown(corpora, ours, folder)


def beside_the_best_peer(corpora: dict[str, Split], folder: Path) -> dict[str, Figures]:
    ours = {name: tested(trained(split.train, folder), items(split.test)) for name, split in corpora.items()}
    splits = list(corpora.values())
    peer_badness, peer_errors = zip(*in_parallel(lambda n: _best_peer(splits[n]), len(splits)), strict=True)
    heading("Beside the best peer", "", *corpora)
    numbers("Peer: 1−AUC or error, %", peer_badness)
    numbers("nbspam: 1−AUC or error, %", map(badness, ours.values()))
    numbers("Peer: misclassified", peer_errors, "d")
    numbers("nbspam: misclassified", (figures.errors for figures in ours.values()), "d")
    two_class = [figures for figures in ours.values() if figures.auc]
    row("nbspam: ham lost, spam missed", *(f"{figures.ham_lost}, {figures.spam_missed}" for figures in two_class))
    numbers("Calibration error", (figures.calibration_error for figures in ours.values()))
    for title, label, field in (("Ham lost", "ham", 1), ("Spam missed", "spam", 2)):
        numbers(f"{title} at 0.9", (f.confidences[1][field] / f.classes[label].messages for f in two_class), ".2%")
    for title, theirs, own in (("1−AUC", peer_badness, badness), ("misclassified", peer_errors, lambda f: f.errors)):
        ratio = geometric_mean(theirs[n] / own(figures) for n, figures in enumerate(two_class))
        print(f"\nGeometric mean of peer/nbspam over the two-class corpora, {title}: {ratio:.2f}")
    return ours


def _cross_validated(corpora: dict[str, Split]) -> None:
    heading("Five folds over both halves", "", *TWO_CLASS, "Geometric mean")
    results = [nbspam.evaluate(*corpora[name], method="weighted") for name in TWO_CLASS]
    errors = [100 * (1 - result["auc"]) for result in results]
    numbers("1−AUC, %", [*errors, geometric_mean(errors)])
    numbers("Calibration error", (result["calibration_error"] for result in results))
    lost = (result["confidences"][1]["ham_lost"] / result["classes"]["ham"]["messages"] for result in results)
    numbers("Ham lost at 0.9", lost, ".2%")


def _best_peer(split: Split) -> tuple[float, int]:
    train, test = items(split.train), items(split.test)
    peer = character_svm().fit([item.content for item in train], [item.label for item in train])
    scores, labels = peer.decision_function([item.content for item in test]), np.array([item.label for item in test])
    predicted = peer.classes_[scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)]
    errors = int(np.sum(predicted != labels))
    return 100 * (errors / len(labels) if scores.ndim > 1 else 1 - auc(scores, labels == "spam")), errors


def _few_messages(corpora: dict[str, Split]) -> None:
    heading(f"Few messages (mean of {DRAWS} draws)", "", *ALL)
    trials = {name: [Trial(split, Settings(name)) for split in corpora.values()] for name in ("weighted", "mixed")}
    for size in (10, 100):
        results = {name: [trial.with_few(size, DRAWS) for trial in trials[name]] for name in trials}
        for name in trials:
            badnesses = (mean(map(badness, draws)) for draws in results[name])
            numbers(f"{size} a class, {name}: 1−AUC or error, %", badnesses, ".2f")
        weighted = results["weighted"][:-1]
        lost = (mean(f.confidences[2].ham_lost / f.classes["ham"].messages for f in draws) for draws in weighted)
        numbers(f"{size} a class, weighted: ham at P(spam) ≥ 0.99", lost, ".2%")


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
