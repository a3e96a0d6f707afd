"""nbspam and bogofilter behind one interface, for benchmarks that put both through the same steps."""

import shutil
import subprocess
from pathlib import Path

import nbspam
from nbspam.bayes.settings import JUNK_BAR
from nbspam.cli.judging import Judged, classify_items
from nbspam.corrections.learning import correct, read_lessons
from nbspam.items import Item
from nbspam.training import train_items


class Nbspam:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "filter.npz"

    def train(self, mails: list[Item]) -> None:
        self.path.unlink(missing_ok=True)
        train_items(mails, str(self.path))

    def learn(self, label: str, mails: list[Item]) -> None:
        correct(read_lessons(label, mails)[0], str(self.path))

    def files(self, mails: list[Item], bar: float = JUNK_BAR) -> list[bool]:
        """Whether each would go to Junk."""
        results = classify_items(nbspam.load(self.path), mails, bar)
        return [isinstance(result, Judged) and result.verdict.is_spam for chunk in results for result in chunk]


class Bogofilter:
    """With its own default cut-off."""

    def __init__(self, folder: Path) -> None:
        self.words, self.mails = folder / "bogofilter", folder / "mails"
        self.mails.mkdir(exist_ok=True)

    def train(self, mails: list[Item]) -> None:
        shutil.rmtree(self.words, ignore_errors=True)
        for label in ("ham", "spam"):
            self.learn(label, [mail for mail in mails if mail.label == label])

    def learn(self, label: str, mails: list[Item]) -> None:
        self._run("-s" if label == "spam" else "-n", mails)

    def files(self, mails: list[Item]) -> list[bool]:
        verdicts = dict(line.split()[:2] for line in self._run("-T", mails).splitlines())
        return [verdicts.get(str(self.mails / str(number))) == "S" for number in range(len(mails))]

    def _run(self, option: str, mails: list[Item]) -> str:
        paths = [self.mails / str(number) for number in range(len(mails))]
        for path, mail in zip(paths, mails, strict=True):
            path.write_bytes(mail.content)
        command = ["bogofilter", "-C", "-d", self.words, option, "-b"]
        done = subprocess.run(
            command, input="".join(f"{path}\n" for path in paths), capture_output=True, text=True, errors="replace"
        )
        if done.returncode > 2:
            raise RuntimeError(f"bogofilter failed: {done.stderr}")
        return done.stdout
