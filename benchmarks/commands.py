"""The commands that have no peer, each on a small and on a large input, beside a yardstick of our own."""

import shutil
import sys
from pathlib import Path

from benchmarks.corpora import SAMPLES, Split, median_spam
from benchmarks.processes import Command, have, nbspam, race, race_heading
from benchmarks.speed import CLICK

_ONE_BY_ONE = """
import nbspam, pathlib, sys
model = nbspam.load(sys.argv[1])
for path in pathlib.Path(sys.argv[2]).glob("*/*"):
    model.classify(path.read_bytes())
"""
_ESTIMATOR = """
import nbspam, pathlib, sys
train, test = (list(pathlib.Path(folder).glob("*/*")) for folder in sys.argv[1:])
fitted = nbspam.Classifier().fit([path.read_bytes() for path in train], [path.parent.name for path in train])
fitted.predict([path.read_bytes() for path in test])
"""


def run(corpora: dict[str, Split], folder: Path) -> None:
    if not have("time"):
        return
    race_heading("The other commands")
    for name, split in (("sample_corpus", Split(SAMPLES, SAMPLES)), ("en-mail", corpora["en-mail"])):
        nbspam("train", split.train, "-m", model := folder / f"{name}.npz").seconds()
        _beside_train(name, split, model, folder)
        _from_python(name, split, model, folder)
    for count in (10, 1_000):
        _corrections(count, corpora["en-mail"], model, folder)


def _beside_train(name: str, split: Split, model: Path, folder: Path) -> None:
    scratch, copy, forgetful = (folder / file for file in ("scratch.npz", "copy.json", "forgetful.npz"))

    def reset() -> None:
        for path in (scratch, copy):
            path.unlink(missing_ok=True)
        shutil.copy(model, forgetful)

    for task, command in {
        "`eval --folds 5`": nbspam("eval", "--folds", 5, split.train, "-m", model),
        "`eval --online`": nbspam("eval", "--online", split.train, "-m", model),
        "`eval --compare`": nbspam("eval", "--compare", split.train, "-m", model),
        "`inspect`": nbspam("inspect", "-m", model),
        "`inspect MESSAGE`": nbspam("inspect", median_spam(split), "-m", model),
        "`export` to JSON": nbspam("export", copy, "-m", model),
        "`forget`, all spam": nbspam("forget", split.train / "spam", "-m", forgetful),
    }.items():
        race(f"{task}, {name}", [command], "`train`", [nbspam("train", split.train, "-m", scratch)], 1, reset)


def _from_python(name: str, split: Split, model: Path, folder: Path) -> None:
    one_by_one = Command([sys.executable, "-c", _ONE_BY_ONE, model, split.test])
    in_bulk = nbspam("classify", "-j", 1, split.test, "-m", model)
    race(f"Python, one by one, {name}", [one_by_one], "`classify -j 1`", [in_bulk])
    new = folder / "new.npz"
    commands = [nbspam("train", split.train, "-m", new, "--fresh"), nbspam("classify", split.test, "-m", new)]
    estimator = Command([sys.executable, "-c", _ESTIMATOR, *split])
    race(f"`Classifier`, fit and predict, {name}", [estimator], "`train` + `classify`", commands)


def _corrections(count: int, split: Split, trained: Path, folder: Path) -> None:
    model, taught = folder / "corrected.npz", shutil.copy(trained, folder / "taught.npz")
    nbspam("learn", "ham", *sorted(split.test.glob("ham/*"))[:count], "-m", taught).seconds()
    race(f"`history`, {count:,} corrections", [nbspam("history", "-m", taught)], *CLICK, runs=9)
    undo, learn = nbspam("undo", "--since", "1d", "-m", model), nbspam("learn", "spam", median_spam(split), "-m", model)
    race(f"`undo` of {count:,} corrections", [undo], "`learn`, one", [learn], reset=lambda: shutil.copy(taught, model))
