"""The situations of a real mailbox: misfiled, lopsided, marked, unfamiliar and padded mail."""

import shutil
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import mkdtemp

from benchmarks import alterations
from benchmarks.corpora import MAIL, Split, items
from benchmarks.filters import Bogofilter, Nbspam
from benchmarks.output import heading, row
from benchmarks.processes import in_parallel
from nbspam.items import Item
from nbspam.mail.message import read

DRAWS = 2
# A draw of a few messages varies much more, and costs much less.
SMALL_DRAWS = 6
CORRECTIONS = 6

Result = tuple[str, Callable[[Random], tuple[float | None, float | None]], int]


class Mailbox:
    """One filter on one corpus. Each situation gives the percentages of test spam caught and of test ham lost."""

    def __init__(self, filter: Nbspam | Bogofilter, train: list[Item], test: list[Item], foreign: list[Item]) -> None:
        self.filter, self.train, self.foreign = filter, train, foreign
        self.ham, self.spam = ([mail for mail in train if mail.label == label] for label in ("ham", "spam"))
        self.test_ham, self.test_spam = ([mail for mail in test if mail.label == label] for label in ("ham", "spam"))

    def situations(self) -> Iterator[Result]:
        yield "Clean training", lambda _: self.after(self.train), 1
        # These rows use the filter as the row above left it.
        yield "Ham in a language that training lacked", lambda _: (None, self.filed(self.foreign)), 1
        for title, size, how in (
            ("8,000 characters of ham before the pitch, hidden", 8_000, "hidden"),
            ("1,500 after it, shown", 1_500, "after"),
        ):
            yield title, lambda chance, size=size, how=how: (self.padded(size, how, chance), None), DRAWS
        for share in (0.03, 0.1):
            yield f"{share:.0%} of labels wrong", lambda chance, share=share: self.mislabelled(share, chance), DRAWS
        yield "150 spam filed", lambda chance: self.left_among_ham(0, chance), DRAWS
        yield "150 spam filed, and 15 left among the ham", lambda chance: self.left_among_ham(15, chance), DRAWS
        yield "20 ham and 20 spam", lambda chance: self.few(20, 20, chance), SMALL_DRAWS
        yield "20 ham and all the spam", lambda chance: self.few(20, len(self.spam), chance), SMALL_DRAWS
        yield "20 spam and all the ham", lambda chance: self.few(len(self.ham), 20, chance), SMALL_DRAWS
        yield "50 + 50, then `learn` of all the spam", self.then_all_spam, SMALL_DRAWS
        yield "90% of filed spam has an unlisted field", lambda c: self.marked(alterations.with_mark, 0.9, c), DRAWS
        yield "90% of filed spam came by another route", lambda chance: self.rerouted(0.9, chance), DRAWS
        yield (
            "All filed spam has an unlisted subject tag",
            lambda c: self.marked(lambda raw, _: alterations.with_subject_tag(raw, "[Dubious]"), 1, c),
            1,
        )
        yield "`learn` of 3,000 near-copies of one spam", self.then_near_copies, DRAWS

    def filed(self, mails: list[Item]) -> float:
        return 100 * mean(self.filter.files(mails))

    def after(self, train: list[Item], *taught_spam: Item) -> tuple[float, float]:
        self.filter.train(train)
        if taught_spam:
            self.filter.learn("spam", list(taught_spam))
        return self.filed(self.test_spam), self.filed(self.test_ham)

    def padded(self, characters: int, how: str, chance: Random) -> float:
        texts = [read(mail.content).body for mail in self.test_ham]

        def padding() -> str:
            text = ""
            while len(text) < characters:
                text += chance.choice(texts) + " "
            return text[:characters]

        return self.filed(_changed(self.test_spam, lambda raw: alterations.padded(raw, padding(), how)))

    def mislabelled(self, share: float, chance: Random) -> tuple[float, float]:
        wrong = set(chance.sample(range(len(self.train)), round(share * len(self.train))))
        other = {"ham": "spam", "spam": "ham"}
        return self.after([m._replace(label=other[m.label]) if n in wrong else m for n, m in enumerate(self.train)])

    def left_among_ham(self, left: int, chance: Random) -> tuple[float, float]:
        spam = chance.sample(self.spam, 165)
        return self.after(self.ham + spam[:150] + [mail._replace(label="ham") for mail in spam[150 : 150 + left]])

    def few(self, hams: int, spams: int, chance: Random) -> tuple[float, float]:
        return self.after(chance.sample(self.ham, hams) + chance.sample(self.spam, spams))

    def then_all_spam(self, chance: Random) -> tuple[float, float]:
        return self.after(chance.sample(self.ham, 50) + chance.sample(self.spam, 50), *self.spam)

    def marked(self, mark: Callable[[bytes, Random], bytes], share: float, chance: Random) -> tuple[float, float]:
        return self.after(
            self.ham + _changed(self.spam, lambda raw: mark(raw, chance) if chance.random() < share else raw)
        )

    def rerouted(self, share: float, chance: Random) -> tuple[float, float]:
        """All ham and all new mail come by one route, and the filed spam by another."""

        def routed(mails: list[Item], share_elsewhere: float = 0) -> list[Item]:
            hosts = (
                chance.choices(["old-provider.example", "home.example"], [share_elsewhere, 1 - share_elsewhere])[0]
                for _ in mails
            )
            return _changed(mails, lambda raw: alterations.by_route(raw, next(hosts), chance))

        self.filter.train(routed(self.ham) + routed(self.spam, share))
        return self.filed(routed(self.test_spam)), self.filed(routed(self.test_ham))

    def then_near_copies(self, chance: Random) -> tuple[float, float]:
        spam = chance.choice([mail for mail in self.spam if len(read(mail.content).body) > 200])
        return self.after(
            self.train, *(spam._replace(content=alterations.near_copy(spam.content, n, chance)) for n in range(3_000))
        )

    def changed_by_a_wrong_correction(self, label: str, chance: Random) -> list[int]:
        """For each of a few test messages that is taught the wrong label, how many other verdicts change."""
        test, changed = self.test_ham + self.test_spam, []
        self.filter.train(self.train)
        before, trained = self.filter.files(test), self.filter.path.read_bytes()
        for wrong in chance.sample([mail for mail in test if mail.label != label], CORRECTIONS):
            self.filter.path.write_bytes(trained)
            self.filter.learn(label, [wrong])
            after = self.filter.files(test)
            changed.append(sum(a != b for a, b, mail in zip(before, after, test, strict=True) if mail is not wrong))
        return changed


def run(corpora: dict[str, Split], folder: Path) -> None:
    mails = {name: (items(corpora[name].train), items(corpora[name].test)) for name in MAIL}
    kinds = [Nbspam, *[Bogofilter] * bool(shutil.which("bogofilter"))]
    pairs = list(product(kinds, MAIL))
    names = [f"{kind.__name__.lower()}, {name}" for kind, name in pairs]
    boxes = [Mailbox(kind(Path(mkdtemp(dir=folder))), *mails[name], _foreign_ham(name, mails)) for kind, name in pairs]
    columns = in_parallel(lambda n: {title: _cell(*rest) for title, *rest in boxes[n].situations()}, len(boxes))
    heading("Spam caught / ham lost, %", "Situation", *names)
    for title in columns[0]:
        row(title, *(column[title] for column in columns))

    heading(f"Other test verdicts that one wrong correction changes: mean (most) of {CORRECTIONS}", "Taught as", *MAIL)
    for label in ("spam", "ham"):
        counts = (box.changed_by_a_wrong_correction(label, Random(0)) for box in boxes[: len(MAIL)])
        row(label, *(f"{mean(changed):.1f} ({max(changed)})" for changed in counts))


def _foreign_ham(name: str, mails: dict[str, tuple[list[Item], list[Item]]]) -> list[Item]:
    others = [other for other in MAIL if other.startswith("zh") != name.startswith("zh")]
    return [mail for other in others for mail in mails[other][1] if mail.label == "ham"]


def _changed(mails: list[Item], change: Callable[[bytes], bytes]) -> list[Item]:
    return [mail._replace(content=change(mail.content)) for mail in mails]


def _cell(situation: Callable[[Random], tuple[float | None, float | None]], draws: int) -> str:
    caught, lost = zip(*(situation(Random(seed)) for seed in range(draws)), strict=True)
    return " / ".join(
        "–" if shares[0] is None else f"{mean(shares):.{digits}f}" for shares, digits in ((caught, 1), (lost, 2))
    )
