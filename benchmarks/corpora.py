"""The public corpora, each split into train and test."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nbspam
from nbspam.bayes.corpus import Reading
from nbspam.bayes.corpus import read_corpus as tokenise
from nbspam.bayes.settings import Settings
from nbspam.evaluation.folds import Learner
from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.items import Item
from nbspam.mail.message import read
from nbspam.sources.corpus import read_corpus

MAIL = ("zh-mail", "en-mail", "enron")
TWO_CLASS = (*MAIL, "zh-sms", "en-sms")
ALL = (*TWO_CLASS, "zh-news")
LATER = ("enron-later", "youtube")
SAMPLES = Path(__file__).parent.parent / "sample_corpus"


class Split(NamedTuple):
    train: Path
    test: Path


def unpack(given: Path, scratch: Path, archive: str, names: tuple[str, ...]) -> dict[str, Split]:
    given = _unpacked(given, scratch, archive, names)
    return {name: Split(*(next((given / name).glob(f"{part}*")) for part in Split._fields)) for name in names}


def modern_mail(given: Path, scratch: Path) -> Path:
    """It has a folder for each kind of mail, and no split."""
    return _unpacked(given, scratch, "modern.tar.xz", ("modern",)) / "modern"


def _unpacked(given: Path, scratch: Path, archive: str, names: tuple[str, ...]) -> Path:
    """`given` holds the archive, or what that unpacks to."""
    if (given / archive).exists():
        subprocess.run(["tar", "-xf", given / archive, "-C", scratch], check=True)
        given = scratch
    if missing := [name for name in names if not (given / name).is_dir()]:
        sys.exit(f"{given} has neither {archive} nor {', '.join(missing)}. See docs/accuracy.md.")
    return given


def median_spam(split: Split) -> Path:
    paths = list(split.test.glob("spam/*"))
    return sorted(paths, key=lambda path: (path.stat().st_size, path.name))[len(paths) // 2]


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


class Trial:
    """Both halves of a corpus, tokenised once for one method. Duplicate mail counts once."""

    def __init__(self, split: Split, settings: Settings) -> None:
        train, test = items(split.train), items(split.test)
        self.corpus = tokenise(settings, train + test, Reading())
        in_test = {item.source for item in test}
        is_test = np.array([source in in_test for source in self.corpus.sources])
        self.train, self.test = np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def figures(self, learner: Learner | None = None, train: np.ndarray | None = None) -> Figures:
        corpus = self.corpus
        scores = (learner or corpus.held_out_scores)(self.train if train is None else train, self.test)
        return measure(Outcome(corpus.classes, corpus.spam, scores, corpus.labels[self.test], [""] * len(scores)))

    def with_few(self, size: int, draws: int, learner: Learner | None = None) -> list[Figures]:
        """For each draw of `size` messages a class."""
        by_class = [self.train[self.corpus.labels[self.train] == label] for label in range(len(self.corpus.classes))]
        drawn = ([np.random.default_rng(seed).permutation(own)[:size] for own in by_class] for seed in range(draws))
        return [self.figures(learner, np.concatenate(train)) for train in drawn]


def badness(figures: Figures) -> float:
    """1−AUC in percent or, with more than two classes, the error rate."""
    return 100 * (1 - (figures.accuracy if figures.auc is None else figures.auc))
