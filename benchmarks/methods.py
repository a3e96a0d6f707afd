"""Every method on every corpus, and naive Bayes against logistic regression."""

from pathlib import Path
from statistics import mean

from benchmarks.corpora import ALL, Split, Trial, badness
from benchmarks.output import heading, numbers
from benchmarks.processes import in_parallel
from nbspam.bayes.settings import Settings
from nbspam.evaluation.logistic import logistic
from nbspam.evaluation.run import every_method

SIZES = (10, 30, 100, 250)
DRAWS = 5


def run(corpora: dict[str, Split], _: Path) -> None:
    whole, few = zip(*in_parallel(lambda number: _measured(corpora[ALL[number]]), len(ALL)), strict=True)
    heading("Every method: 1−AUC or error, %", "Method", *ALL)
    for name in whole[0]:
        numbers(name, (column[name] for column in whole))
    heading(f"By training size: 1−AUC or error, % (mean of {DRAWS} draws)", "Messages a class, method", *ALL)
    for name in few[0]:
        numbers(name, (column[name] for column in few), ".2f")


def _measured(split: Split) -> tuple[dict[str, float], dict[str, float]]:
    """One corpus's column of each table."""
    trials = {name: Trial(split, Settings(name)) for name in ("weighted", "multinomial", "bernoulli")}
    trial, learners = trials["weighted"], every_method(lambda settings: trials[settings.method].corpus)
    learners["logistic on words"] = logistic(trials["multinomial"].corpus)
    few = {
        f"{size}, {name}": mean(map(badness, trial.with_few(size, DRAWS, learners[name])))
        for size in SIZES
        for name in ("multinomial", "logistic on words", "weighted", "logistic")
    }
    return {name: badness(trial.figures(learner)) for name, learner in learners.items()}, few
