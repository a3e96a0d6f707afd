"""The six public corpora, each split into train and test."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nbspam
from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.sources.corpus import read_corpus
from nbspam.sources.item import Item
from nbspam.text.message import read

MAIL = ("zh-mail", "en-mail", "enron")
TWO_CLASS = (*MAIL, "zh-sms", "en-sms")
ALL = (*TWO_CLASS, "zh-news")


class Split(NamedTuple):
    train: Path
    test: Path


def unpack(given: Path, scratch: Path) -> dict[str, Split]:
    """`given` holds corpora.tar.xz, or what that unpacks to."""
    if (given / "corpora.tar.xz").exists():
        subprocess.run(["tar", "-xf", given / "corpora.tar.xz", "-C", scratch], check=True)
        given = scratch
    if missing := [name for name in ALL if not (given / name).is_dir()]:
        sys.exit(f"{given} has neither corpora.tar.xz nor {', '.join(missing)}. See docs/accuracy.md.")
    return {name: Split(*(next((given / name).glob(f"{part}*")) for part in Split._fields)) for name in ALL}


def items(path: Path) -> list[Item]:
    """Every message, duplicates included, as the peers are given them."""
    return [item for item in read_corpus([str(path)]) if isinstance(item, Item)]


def trained(corpus: Path, folder: Path, **options: object) -> nbspam.Model:
    nbspam.train(corpus, model=folder / "model.npz", fresh=True, **options)
    return nbspam.load(folder / "model.npz")


def tested(model: nbspam.Model, test: list[Item]) -> Figures:
    scores = np.array(
        [list(verdict.log_posteriors.values()) for verdict in model.judge([read(i.content) for i in test])]
    )
    labels = np.array([model.classes.index(item.label) for item in test])
    return measure(Outcome(model.classes, model.spam, scores, labels, [item.source for item in test]))


def badness(figures: Figures) -> float:
    """1−AUC in percent or, with more than two classes, the error rate."""
    return 100 * (1 - (figures.accuracy if figures.auc is None else figures.auc))
