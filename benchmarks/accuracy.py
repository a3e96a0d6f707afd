"""The default method beside the best peer; with few messages; and grown by `learn`."""

import random
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from nbspam.api.formats import text_model
from nbspam.training.corpus import tokenize_corpus
from nbspam.training.state import State, count

import nbspam
from benchmarks.corpora import ALL, MAIL, TWO_CLASS, Split, badness, items, tested, trained
from benchmarks.output import heading, numbers, row
from benchmarks.sklearn_peers import character_svm
from nbspam.api.learning import apply
from nbspam.evaluation.metrics import Figures, auc
from nbspam.evaluation.online import online_order, run_online
from nbspam.model.settings import Settings
from nbspam.sources.item import Item
from nbspam.text.chinese import Segmenter

DRAWS = 10


def run(corpora: dict[str, Split], folder: Path) -> None:
    ours = {name: tested(trained(split.train, folder), items(split.test)) for name, split in corpora.items()}
    _beside_the_best_peer(corpora, ours)
    _few_messages(corpora)
    _grown(corpora, ours, folder)


def _beside_the_best_peer(corpora: dict[str, Split], ours: dict[str, Figures]) -> None:
    peer_badness, peer_errors = zip(*map(_best_peer, corpora.values()), strict=True)
    heading("Beside the best peer", "", *ALL)
    numbers("Peer: 1−AUC or error, %", peer_badness)
    numbers("nbspam: 1−AUC or error, %", map(badness, ours.values()))
    numbers("Peer: misclassified", peer_errors, "d")
    numbers("nbspam: misclassified", (figures.errors for figures in ours.values()), "d")
    row("nbspam: ham lost, spam missed", *(f"{f.ham_lost}, {f.spam_missed}" if f.auc else "" for f in ours.values()))
    numbers("Calibration error", (figures.calibration_error for figures in ours.values()))
    for title, label, field in (("Ham lost", "ham", 1), ("Spam missed", "spam", 2)):
        shares = (ours[name].confidences[1][field] / ours[name].classes[label].messages for name in TWO_CLASS)
        numbers(f"{title} at 0.9", shares, ".2%")
    for title, theirs, own in (("1−AUC", peer_badness, badness), ("misclassified", peer_errors, lambda f: f.errors)):
        ratio = geometric_mean(theirs[n] / own(ours[name]) for n, name in enumerate(TWO_CLASS))
        print(f"\nGeometric mean of peer/nbspam over the two-class corpora, {title}: {ratio:.2f}")


def _best_peer(split: Split) -> tuple[float, int]:
    train, test = items(split.train), items(split.test)
    peer = character_svm().fit([item.content for item in train], [item.label for item in train])
    scores, labels = peer.decision_function([item.content for item in test]), np.array([item.label for item in test])
    predicted = peer.classes_[scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)]
    errors = int(np.sum(predicted != labels))
    return 100 * (errors / len(labels) if scores.ndim > 1 else 1 - auc(scores, labels == "spam")), errors


def _few_messages(corpora: dict[str, Split]) -> None:
    heading(f"Few messages (mean of {DRAWS} draws)", "", *ALL)
    for size in (10, 100):
        weighted, mixed = (
            [_draws(split, size, Settings(method)) for split in corpora.values()] for method in ("weighted", "mixed")
        )
        for title, results in (("weighted", weighted), ("mixed", mixed)):
            numbers(f"{size} a class, {title}: 1−AUC or error, %", (mean(map(badness, own)) for own in results), ".2f")
        lost = (mean(f.confidences[2].ham_lost / f.classes["ham"].messages for f in own) for own in weighted[:-1])
        numbers(f"{size} a class, weighted: ham at P(spam) ≥ 0.99", lost, ".2%")


def _draws(split: Split, size: int, settings: Settings) -> list[Figures]:
    by_class: dict[str, list[Item]] = {}
    for item in items(split.train):
        by_class.setdefault(item.label, []).append(item)
    test, results = items(split.test), []
    for seed in range(DRAWS):
        drawn = [item for own in by_class.values() for item in random.Random(seed).sample(own, size)]
        corpus = tokenize_corpus(drawn, settings, Segmenter()).assemble(None)
        tally = count(settings, len(corpus.classes), len(corpus.vocabulary.keys), corpus.batch, corpus.used)
        results.append(tested(text_model(State(settings, corpus.classes, corpus.vocabulary, tally), ""), test))
    return results


def _grown(corpora: dict[str, Split], ours: dict[str, Figures], folder: Path) -> None:
    heading("Grown by learn: test 1−AUC in % (calibration error)", "", *MAIL, "1−AUC over train's")
    for title, grow in (("One message at a time", _one_at_a_time), ("All spam, then all ham", _folder_by_folder)):
        grown = {name: tested(grow(items(corpora[name].train), folder), items(corpora[name].test)) for name in MAIL}
        ratio = geometric_mean(badness(grown[name]) / badness(ours[name]) for name in MAIL)
        row(title, *(f"{badness(f):.3f} ({f.calibration_error:.3f})" for f in grown.values()), f"{ratio:.2f}")


def _one_at_a_time(train: list[Item], _: Path) -> nbspam.Model:
    """The steps of `learn`, without writing the file after each."""
    corpus = tokenize_corpus(train, Settings(), Segmenter()).assemble(None)
    _, tally = run_online(corpus, Settings(), online_order(corpus))
    return text_model(State(Settings(), corpus.classes, corpus.vocabulary, tally), "")


def _folder_by_folder(train: list[Item], folder: Path) -> nbspam.Model:
    (path := folder / "grown.npz").unlink(missing_ok=True)
    for label in ("spam", "ham"):
        apply(label, [item for item in train if item.label == label], str(path))
    return nbspam.load(path)
