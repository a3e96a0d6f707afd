"""What a user would choose a filter's speed by, beside a peer or a yardstick, as whole processes in one run."""

import os
import shutil
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks import generated, servers, sklearn_peers
from benchmarks.corpora import Split, items, median_spam
from benchmarks.processes import Command, have, nbspam, race, race_heading, result
from nbspam.items import Item

CLICK = Command([sys.executable, "-c", "import click"])
SKLEARN = [sys.executable, sklearn_peers.__file__]
BOGOFILTER_VERDICTS = (0, 1, 2)


def run(corpora: dict[str, Split], modern: Path, folder: Path) -> None:
    if not have("time", "bogofilter", "spamc", "rspamd", "redis-server"):
        return
    chinese, english = corpora["zh-mail"], corpora["en-mail"]
    newsletters = sorted((modern / "newsletters-whole").iterdir())
    spam = sorted((modern / "list-spam").iterdir())
    nbspam("train", chinese.train, english.train, "-m", model := folder / "both.npz").seconds()

    race_heading("Beside the peers")
    _beside_bogofilter(english, newsletters, model, folder)
    taught = [
        Item("", path.read_bytes(), label)
        for label, paths in (("ham", newsletters), ("spam", spam))
        for path in paths[::2]
    ]
    _beside_rspamd("newsletters", taught, [path.read_bytes() for path in (newsletters * 4 + spam[:20])], folder)
    for name, split in (("English", english), ("Chinese", chinese)):
        _beside_rspamd(name, items(split.train), [item.content for item in items(split.test)], folder)
    _beside_scikit_learn({"Chinese": chinese, "English": english}, folder)
    race_heading("One process a message")
    _one_process_a_message(newsletters, english, chinese, model, folder)
    race_heading("A new user's first wait")
    _first_wait(newsletters, spam, folder)


def _one_process_a_message(newsletters: list[Path], english: Split, chinese: Split, model: Path, folder: Path) -> None:
    (unlabelled := folder / "unlabelled.eml").write_bytes(
        median_spam(chinese).read_bytes().replace(b"; charset=gb2312", b"")
    )
    for kind, mails in {
        "a newsletter": newsletters[::5],
        "English": sorted(english.test.glob("*/*"))[::20],
        "Chinese": sorted(chinese.test.glob("*/*"))[::30],
        "Chinese with no charset named": [unlabelled] * 9,
    }.items():
        pairs = [(nbspam("filter", "-m", model, stdin=mail), CLICK) for mail in mails]
        result(f"`filter`, {kind}", "`import click`", *_medians(pairs), *map(Command.megabytes, pairs[0]))


def _medians(pairs: list[tuple[Command, Command]]) -> list[float]:
    """The median time of each side, over many mails."""
    return list(map(median, zip(*[(ours.seconds(), theirs.seconds()) for ours, theirs in pairs], strict=True)))


def _copies(mails: list[Path], count: int, folder: Path, suffix: str = ".eml") -> list[Path]:
    """Each has an id of its own. They follow each other in rounds, so a cache has lost a mail before its next copy."""
    folder.mkdir(parents=True)
    paths = [folder / f"{number:06}.{folder.parent.name}{suffix}" for number in range(count)]
    for path, mail in zip(paths, islice(cycle(map(Path.read_bytes, mails)), count), strict=True):
        start = mail.index(b"\n") + 1 if mail.startswith(b"From ") else 0
        path.write_bytes(b"%bMessage-ID: <%b@example.org>\n%b" % (mail[:start], path.stem.encode(), mail[start:]))
    return paths


def _listing(path: Path, files: list[Path]) -> Path:
    path.write_text("".join(f"{file}\n" for file in files))
    return path


def _beside_bogofilter(english: Split, newsletters: list[Path], model: Path, folder: Path) -> None:
    bogofilter = ["bogofilter", "-C", "-d", folder / "bogofilter"]
    for label, flag in (("spam", "-s"), ("ham", "-n")):
        Command([*bogofilter, flag, "-b"], _listing(folder / "list", list(english.train.glob(f"{label}/*")))).seconds()
    for kind, mails, count in (
        ("newsletters", newsletters, 10_000),
        ("English mails", sorted(english.test.glob("*/*")), 20_000),
    ):
        listing = _listing(folder / "list", _copies(mails, count, bulk := folder / "bulk"))
        theirs = Command([*bogofilter, "-T", "-b"], listing, BOGOFILTER_VERDICTS)
        race(f"`classify`, {count:,} {kind}", [nbspam("classify", "-m", model, bulk)], "bogofilter", [theirs], runs=2)
        shutil.rmtree(bulk)
    with servers.nbspam_server(model) as server:
        spamc = ["spamc", "-x", "-c", "-d", "127.0.0.1", "-p", server.port]
        for kind, mails in (("a newsletter", newsletters), ("English", sorted(english.test.glob("*/*"))[::4])):
            # The server would be quicker on a mail that it has just seen, so each is sent once.
            pairs = [(Command(spamc, mail, (0, 1)), Command(bogofilter, mail, BOGOFILTER_VERDICTS)) for mail in mails]
            task = f"`spamc -c` against `serve`, {kind}"
            result(task, "bogofilter", *_medians(pairs), server.megabytes(), pairs[0][1].megabytes())
    taught = folder / "taught.npz"
    learn, theirs = (
        nbspam("learn", "spam", "-m", taught, stdin=median_spam(english)),
        Command([*bogofilter, "-s"], median_spam(english)),
    )
    race("`learn`, one message", [learn], "bogofilter", [theirs], runs=5, reset=lambda: shutil.copy(model, taught))


def _beside_rspamd(kind: str, train: list[Item], mails: list[bytes], folder: Path) -> None:
    for number, item in enumerate(train):
        (label := folder / kind / item.label).mkdir(parents=True, exist_ok=True)
        (label / f"{number}.eml").write_bytes(item.content)
    nbspam("train", folder / kind, "-m", model := folder / f"{kind}.npz").seconds()
    with servers.rspamd_server(train, folder) as theirs, servers.nbspam_server(model) as ours:
        times = [(ours.seconds_each(mails), theirs.seconds_each(mails)) for _ in range(3)]
        task, memory = f"`serve`, {servers.CLIENTS} clients, {kind}", (ours.megabytes(), theirs.megabytes())
        result(task, "rspamd's Bayes", *map(median, zip(*times, strict=True)), *memory)


def _beside_scikit_learn(corpora: dict[str, Split], folder: Path) -> None:
    model = folder / "new.npz"

    def both_steps(task: str, split: Split, peer: str, kind: str, *options: str) -> None:
        ours = [nbspam("train", split.train, "-m", model, *options), nbspam("classify", split.test, "-m", model)]
        theirs = [Command([*SKLEARN, kind, *split])]
        race(f"`train` + `classify`, {task}", ours, peer, theirs, runs=2, reset=lambda: model.unlink(missing_ok=True))

    for name, split in corpora.items():
        both_steps(name, split, "MultinomialNB + jieba", "mail")
    table = generated.write_table(folder / "rows.csv", 200_000)
    both_steps("200,000 rows of numbers", Split(table, table), "GaussianNB", "rows", "--method", "gaussian")


def _first_wait(newsletters: list[Path], spam: list[Path], folder: Path) -> None:
    """A Maildir with 8,000 newsletters, read long ago, and 2,000 spams in Junk."""
    maildir, state = folder / "Maildir", folder / "first"
    theirs = []
    for place, mails, count, flag in ((maildir, newsletters, 8_000, "-n"), (maildir / ".Junk", spam, 2_000, "-s")):
        paths = _copies(mails, count, place / "cur", ":2,S")
        for path in paths:
            os.utime(path, (0, time.time() - 90 * 86_400))
        for part in ("new", "tmp"):
            (place / part).mkdir()
        theirs.append(Command(["bogofilter", "-C", "-d", state, flag, "-b"], _listing(folder / flag, paths)))

    def reset() -> None:
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir()

    for task, command in (("`train`", "train"), ("The first `sort`", "sort")):
        ours = nbspam(command, maildir, "-m", state / "model.npz")
        race(f"{task}, 10,000 modern mails", [ours], "bogofilter", theirs, runs=1, reset=reset)
