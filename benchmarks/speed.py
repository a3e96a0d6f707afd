"""Classifying, serving, teaching and training beside a peer or a yardstick, as whole processes in one run."""

import shutil
import sys
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import generated, servers, sklearn_peers
from benchmarks.corpora import MAIL, Split, items, median_spam
from benchmarks.processes import Command, have, nbspam, race, race_heading, result

CLICK = ("`import click`", [Command([sys.executable, "-c", "import click"])])
SKLEARN = [sys.executable, sklearn_peers.__file__]
BULK_MAILS = 20_000


def run(corpora: dict[str, Split], folder: Path) -> None:
    if not have("time"):
        return
    chinese, english = corpora["zh-mail"], corpora["en-mail"]
    both = folder / "both.npz"
    nbspam("train", chinese.train, english.train, "-m", both).seconds()
    _one_process_a_message(chinese, english, both, folder)
    race_heading("Beside the peers")
    if have("bogofilter", "spamc"):
        _beside_bogofilter(english, both, folder)
    if have("rspamd", "redis-server"):
        _beside_rspamd({"zh-mail": chinese, "en-mail": english}, folder)
    if have("sa-learn"):
        _beside_sa_learn(chinese, english, both, folder)
    _beside_scikit_learn(corpora, folder)


def _one_process_a_message(chinese: Split, english: Split, both: Path, folder: Path) -> None:
    race_heading("One process a message")
    personal = folder / "personal.npz"
    nbspam("learn", "spam", *sorted(english.test.glob("spam/*"))[:100], "-m", personal, "--base", both).seconds()
    usual = {"Chinese": median_spam(chinese), "English": median_spam(english)}
    others = {
        "HTML": median_spam(english, html=True).read_bytes(),
        "undeclared charset": usual["Chinese"].read_bytes().replace(b"; charset=gb2312", b""),
        "a 100 KB HTML newsletter": generated.newsletter(100_000),
        "100,000 characters of text": generated.long_text(100_000),
    }

    def against_click(task: str, path: Path, *arguments: object) -> None:
        race(f"`{arguments[0]}`, {task}", [nbspam(*arguments, stdin=path)], *CLICK, runs=21)

    for kind, path in usual.items():
        against_click(kind, path, "classify", "-m", both)
        against_click(kind, path, "filter", "-m", both)
        against_click(f"{kind}, a personal model", path, "filter", "-m", personal)
    against_click("English, with `--header`", usual["English"], "filter", "-m", both, "--header", "spamassassin")
    for kind, content in others.items():
        (path := folder / "message.eml").write_bytes(content)
        against_click(kind, path, "classify", "-m", both)


def _listing(path: Path, files: list[Path]) -> Path:
    path.write_text("".join(f"{file}\n" for file in files))
    return path


def _beside_bogofilter(english: Split, both: Path, folder: Path) -> None:
    bogofilter, verdicts = ["bogofilter", "-C", "-d", folder / "bogofilter"], (0, 1, 2)
    for label, flag in (("spam", "-s"), ("ham", "-n")):
        Command([*bogofilter, flag, "-b"], _listing(folder / "list", list(english.train.glob(f"{label}/*")))).seconds()
    message = median_spam(english)
    with servers.nbspam_server(both) as server:
        spamc = Command(["spamc", "-x", "-c", "-d", "127.0.0.1", "-p", server.port], message, (0, 1))
        race("`spamc -c` against `serve`", [spamc], "bogofilter", [Command(bogofilter, message, verdicts)], runs=301)

    (bulk := folder / "bulk").mkdir()
    mails = sorted(english.test.glob("*/*"))
    files = [shutil.copy(mails[number % len(mails)], bulk / f"{number}.eml") for number in range(BULK_MAILS)]
    theirs = Command([*bogofilter, "-T", "-b"], _listing(folder / "list", files), verdicts)
    race(f"`classify`, {BULK_MAILS:,} English mails", [nbspam("classify", "-m", both, bulk)], "bogofilter", [theirs])


def _beside_rspamd(corpora: dict[str, Split], folder: Path) -> None:
    for name, split in corpora.items():
        nbspam("train", split.train, "-m", model := folder / f"{name}.npz").seconds()
        mails = [item.content for item in items(split.test)]
        with servers.rspamd_server(train := items(split.train), folder) as theirs:
            for users, note in ((None, ""), (folder / f"{name}-users", f", {len(servers.USERS)} personal models")):
                with servers.nbspam_server(model, users) as ours:
                    if users:
                        ours.teach_users(Random(0).sample(train, 500))
                    _race_servers(f"`serve`, {servers.CLIENTS} clients, {name}{note}", ours, theirs, mails)


def _race_servers(task: str, ours: servers.Server, theirs: servers.Server, mails: list[bytes]) -> None:
    times = [(ours.seconds_each(mails), theirs.seconds_each(mails)) for _ in range(3)]
    memory = (server.megabytes() for server in (ours, theirs))
    result(task, "rspamd's Bayes", *map(median, zip(*times, strict=True)), *memory)


def _beside_sa_learn(chinese: Split, english: Split, both: Path, folder: Path) -> None:
    (database := folder / "bayes").mkdir()
    sa_learn = ["sa-learn", "--local", "--prefspath", folder / "preferences", "--dbpath", database]
    for label in ("spam", "ham"):
        Command([*sa_learn, f"--{label}", chinese.train / label, english.train / label]).seconds()
    message = median_spam(english)
    teach, forget = (Command([*sa_learn, option, message]) for option in ("--spam", "--forget"))
    whole, personal = shutil.copy(both, folder / "taught.npz"), folder / "users" / "user0.npz"
    lessons = Random(0).sample(items(english.train), 20)
    with servers.nbspam_server(both, personal.parent) as server:
        for item in lessons:
            server.tell_seconds("user0", item.label, item.content)
        times = []
        for _ in range(9):
            times.append((server.tell_seconds("user0", "spam", message.read_bytes()), teach.seconds()))
            server.tell_seconds("user0", None, message.read_bytes()), forget.seconds()
        task = f"TELL, to a personal model with {len(lessons)} corrections"
        result(task, "sa-learn", *map(median, zip(*times, strict=True)), server.megabytes(), forget.megabytes())
    for model, note in ((personal, ", a personal model"), (whole, "")):
        learning = nbspam("learn", "spam", "-m", model, stdin=message), teach
        forgetting = nbspam("forget", "-m", model, stdin=message), forget
        for task, (ours, theirs), undo in (("learn", learning, forgetting), ("forget", forgetting, learning)):
            reset = lambda undo=undo: [command.seconds() for command in undo]  # noqa: E731
            race(f"`{task}`, one message{note}", [ours], "sa-learn", [theirs], runs=5, reset=reset)


def _beside_scikit_learn(corpora: dict[str, Split], folder: Path) -> None:
    model = folder / "new.npz"

    def both_steps(task: str, split: Split, peer: str, kind: str, *options: str) -> None:
        ours = [nbspam("train", split.train, "-m", model, *options), nbspam("classify", split.test, "-m", model)]
        theirs = [Command([*SKLEARN, kind, *split])]
        race(f"`train` + `classify`, {task}", ours, peer, theirs, reset=lambda: model.unlink(missing_ok=True))

    for name in MAIL:
        both_steps(name, corpora[name], "MultinomialNB + jieba", "mail")
    for rows in (100, 200_000):
        table = generated.write_table(folder / "rows.csv", rows)
        both_steps(f"{rows:,} rows of numbers", Split(table, table), "GaussianNB", "rows", "--method", "gaussian")
