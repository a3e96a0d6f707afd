"""How much good mail goes to Junk, and how much spam: on whole corpora, and on kinds of mail that training lacked."""

import re
import shutil
from pathlib import Path
from statistics import mean

from benchmarks.corpora import MAIL, Split, items
from benchmarks.filters import Bogofilter, Nbspam
from benchmarks.output import heading, numbers, row
from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.items import Item

UNSEEN_KINDS = ("parcels", "maintenance", "bounces", "notices")
_MODERN_FIELDS = rb"(?im)^(?:from|reply-to|subject|mime-version|content-(?:type|transfer-encoding)):.*\n(?:[ \t].*\n)*"


def run(corpora: dict[str, Split], modern: Path, folder: Path) -> None:
    filters = [Nbspam(folder), *[Bogofilter(folder)] * bool(shutil.which("bogofilter"))]
    heading("Good mail lost (its number) / spam caught, %", "", "Junk", "Junk or unsure", "bogofilter")
    for name in (*MAIL, "enron-later"):
        train, test = items(corpora[name].train), items(corpora[name].test)
        for one in filters:
            one.train(train)
        filed = [filters[0].files(test, bar) for bar in (JUNK_BAR, UNSURE_BAR)] + [f.files(test) for f in filters[1:]]
        row(name, *(_cell(test, verdicts) for verdicts in filed))
    _unseen_kinds(corpora, modern, filters)


def _cell(test: list[Item], filed: list[bool]) -> str:
    pairs = list(zip(test, filed, strict=True))
    lost, caught = ([is_filed for mail, is_filed in pairs if mail.label == label] for label in ("ham", "spam"))
    return f"{100 * mean(lost):.2f} ({sum(lost)}) / {100 * mean(caught):.1f}"


def _unseen_kinds(corpora: dict[str, Split], modern: Path, filters: list) -> None:
    """The only modern good mail in training is political newsletters."""

    def mails(folder: Path, label: str) -> list[Item]:
        return [Item(str(path), path.read_bytes(), label) for path in sorted(folder.iterdir())]

    old = mails(corpora["en-mail"].train / "ham", "ham")[:600] + mails(corpora["zh-mail"].train / "ham", "ham")[:200]
    spam = [mails(modern / kind, "spam") for kind in ("list-spam", "junk-folder")]
    train = [*map(_with_modern_fields, old), *mails(modern / "newsletters", "ham")[::2], *spam[0][::2], *spam[1][::2]]
    tests = [*(mails(modern / kind, "ham") for kind in UNSEEN_KINDS), spam[0][1::2] + spam[1][1::2]]
    heading("Kinds that training lacked: lost, and other spam caught, %", "", *UNSEEN_KINDS, "Mean", "Spam caught")
    for one in filters:
        one.train(train)
    ours = {"Junk": filters[0].files, "Junk or unsure": lambda test: filters[0].files(test, UNSURE_BAR)}
    for title, files in [*ours.items(), *(("bogofilter", other.files) for other in filters[1:])]:
        *lost, caught = (100 * mean(files(test)) for test in tests)
        numbers(title, [*lost, mean(lost), caught], ".1f")


def _with_modern_fields(mail: Item) -> Item:
    """Or the other fields would give the old mail away."""
    head, _, body = mail.content.replace(b"\r\n", b"\n").partition(b"\n\n")
    return mail._replace(content=b"".join(re.findall(_MODERN_FIELDS, head + b"\n")) + b"\n" + body)
