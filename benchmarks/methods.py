"""Every method on every corpus, what each family of tokens buys, and naive Bayes against logistic regression."""

from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from nbspam.training.corpus import Corpus, tokenize_corpus

from benchmarks.corpora import ALL, Split, badness, items
from benchmarks.output import heading, numbers
from nbspam.evaluation.compare import every_method
from nbspam.evaluation.folds import Learner, naive_bayes
from nbspam.evaluation.logistic import logistic
from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.model.classes import spam_class
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.tokens import FAMILIES

SIZES = (10, 30, 100, 250)
DRAWS = 5


class Trial:
    """One corpus, tokenised once for each kind of method."""

    def __init__(self, split: Split) -> None:
        train, test = items(split.train), items(split.test)
        self.rich, self.words = (
            tokenize_corpus(train + test, Settings(method), Segmenter()).assemble(None)
            for method in ("weighted", "multinomial")
        )
        in_test = {item.source for item in test}
        is_test = np.array([self.rich.entries[position].source in in_test for position in self.rich.used])
        self.train, self.test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        self.labels = self.rich.batch.labels[self.rich.used]
        self.learners = every_method(lambda settings: self.rich if settings.method == "weighted" else self.words)

    def figures(self, learner: Learner, train: np.ndarray | None = None) -> Figures:
        scores, classes = learner(self.train if train is None else train, self.test), self.rich.classes
        return measure(Outcome(classes, spam_class(classes, None), scores, self.labels[self.test], [""] * len(scores)))

    def with_few(self, learner: Learner, size: int) -> float:
        by_class = [self.train[self.labels[self.train] == label] for label in range(len(self.rich.classes))]
        draws = (
            np.concatenate([np.random.default_rng(seed).permutation(own)[:size] for own in by_class])
            for seed in range(DRAWS)
        )
        return mean(badness(self.figures(learner, drawn)) for drawn in draws)


def run(corpora: dict[str, Split], _: Path) -> None:
    trials = [Trial(split) for split in corpora.values()]
    heading("Every method: 1−AUC or error, %", "Method", *ALL)
    for name in trials[0].learners:
        numbers(name, (badness(trial.figures(trial.learners[name])) for trial in trials))
    numbers("logistic, on words", (badness(trial.figures(logistic(trial.words))) for trial in trials))

    heading(f"By training size: 1−AUC or error, % (mean of {DRAWS} draws)", "Messages a class, method", *ALL)
    for size in SIZES:
        numbers(
            f"{size}, multinomial", (trial.with_few(trial.learners["multinomial"], size) for trial in trials), ".2f"
        )
        numbers(f"{size}, logistic on words", (trial.with_few(logistic(trial.words), size) for trial in trials), ".2f")
        for name in ("weighted", "logistic"):
            numbers(f"{size}, {name}", (trial.with_few(trial.learners[name], size) for trial in trials), ".2f")

    heading("Test log loss without a family, over that with all", "Without", *ALL, "Geometric mean")
    whole = [trial.figures(trial.learners["weighted"]).log_loss for trial in trials]
    for family, name in enumerate(FAMILIES):
        losses = (trial.figures(naive_bayes(_without(trial.rich, family), Settings())).log_loss for trial in trials)
        ratios = [loss / base for loss, base in zip(losses, whole, strict=True)]
        numbers(name, [*ratios, geometric_mean(ratios)], ".2f")


def _without(corpus: Corpus, family: int) -> Corpus:
    kept = np.where(corpus.vocabulary.families == family, -1, np.arange(len(corpus.vocabulary.keys)))
    return corpus._replace(batch=corpus.batch._replace(matrix=corpus.batch.matrix.renumbered(kept)))
