"""Every interface beside a peer or a yardstick, as whole processes in one run."""

import shutil
import sys
from pathlib import Path
from statistics import median

from benchmarks import generated, servers, sklearn_peers
from benchmarks.corpora import MAIL, Split, items
from benchmarks.output import row
from benchmarks.processes import Command, have, nbspam, race, race_heading, shown

SAMPLES = Path(__file__).parent.parent / "sample_corpus"
CLICK = ("`import click`", [Command([sys.executable, "-c", "import click"])])
SKLEARN = [sys.executable, sklearn_peers.__file__]
BULK_MAILS = 20_000

_PYTHON_LOOP = """
import nbspam, pathlib, sys
model = nbspam.load(sys.argv[1])
for path in pathlib.Path(sys.argv[2]).glob("*/*"):
    model.classify(path.read_bytes())
"""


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
    race_heading("The other commands")
    _other_commands("sample_corpus", Split(SAMPLES, SAMPLES), folder)
    _other_commands("en-mail", english, folder)


def _median_spam(split: Split, html: bool = False) -> Path:
    paths = [path for path in split.test.glob("spam/*") if not html or b"text/html" in path.read_bytes()]
    return sorted(paths, key=lambda path: (path.stat().st_size, path.name))[len(paths) // 2]


def _one_process_a_message(chinese: Split, english: Split, both: Path, folder: Path) -> None:
    race_heading("One process a message")
    tenfold, extra = folder / "tenfold.npz", generated.write_mail_corpus(folder / "extra", 105_000)
    nbspam("train", chinese.train, english.train, extra, "--max-tokens", 20_000_000, "-m", tenfold).seconds()
    larger = f", model {tenfold.stat().st_size / both.stat().st_size:.0f}× the size"
    messages = {"Chinese": _median_spam(chinese), "English": _median_spam(english)}
    for command, model, note in (
        ("classify", both, ""),
        ("filter", both, ""),
        ("classify", tenfold, larger),
        ("filter", tenfold, larger),
    ):
        for kind, path in messages.items():
            race(f"`{command}`, {kind}{note}", [nbspam(command, "-m", model, stdin=path)], *CLICK, runs=31)
    (undeclared := folder / "undeclared").write_bytes(
        messages["Chinese"].read_bytes().replace(b"; charset=gb2312", b"")
    )
    for kind, path in (("HTML", _median_spam(english, html=True)), ("undeclared charset", undeclared)):
        race(f"`classify`, {kind}", [nbspam("classify", "-m", both, stdin=path)], *CLICK, runs=31)


def _listing(path: Path, files: list[Path]) -> Path:
    path.write_text("".join(f"{file}\n" for file in files))
    return path


def _beside_bogofilter(english: Split, both: Path, folder: Path) -> None:
    bogofilter, verdicts = ["bogofilter", "-C", "-d", folder / "bogofilter"], (0, 1, 2)
    for label, flag in (("spam", "-s"), ("ham", "-n")):
        Command([*bogofilter, flag, "-b"], _listing(folder / "list", list(english.train.glob(f"{label}/*")))).seconds()
    message = _median_spam(english)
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
        with servers.nbspam_server(model) as ours, servers.rspamd_server(items(split.train), folder) as theirs:
            times = [(ours.seconds_each(mails), theirs.seconds_each(mails)) for _ in range(3)]
            our_time, their_time = map(median, zip(*times, strict=True))
            memory = (f"{server.megabytes():.0f}" for server in (ours, theirs))
            task = f"`serve`, {servers.CLIENTS} clients, a message of {name}"
            row(task, shown(our_time), "rspamd's Bayes", shown(their_time), f"{our_time / their_time:.2f}", *memory)


def _beside_sa_learn(chinese: Split, english: Split, both: Path, folder: Path) -> None:
    (database := folder / "bayes").mkdir()
    sa_learn = ["sa-learn", "--local", "--prefspath", folder / "preferences", "--dbpath", database]
    for label in ("spam", "ham"):
        Command([*sa_learn, f"--{label}", chinese.train / label, english.train / label]).seconds()
    message, model = _median_spam(english), shutil.copy(both, folder / "taught.npz")
    forget = [nbspam("forget", "-m", model, stdin=message)], [Command([*sa_learn, "--forget", message])]
    learn = [nbspam("learn", "spam", "-m", model, stdin=message)], [Command([*sa_learn, "--spam", message])]
    for task, (ours, theirs), undo in (("learn", learn, forget), ("forget", forget, learn)):
        reset = lambda undo=undo: [command.seconds() for (command,) in undo]  # noqa: E731
        race(f"`{task}`, one message", ours, "sa-learn", theirs, runs=9, reset=reset)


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


def _other_commands(name: str, split: Split, folder: Path) -> None:
    model, scratch, message = folder / f"other-{name}.npz", folder / "scratch.npz", _median_spam(split)
    nbspam("train", split.train, "-m", model).seconds()
    train = [nbspam("train", split.train, "-m", scratch)]
    copies = folder / "copy.npz", folder / "copy.json"

    def reset() -> None:
        for path in (scratch, *copies):
            path.unlink(missing_ok=True)
        shutil.copy(model, folder / "forgetful.npz")

    for task, command in {
        "`eval --folds 5`": nbspam("eval", "--folds", 5, split.train, "-m", model),
        "`eval --online`": nbspam("eval", "--online", split.train, "-m", model),
        "`eval --compare`": nbspam("eval", "--compare", split.train, "-m", model),
        "`inspect`": nbspam("inspect", "-m", model),
        "`inspect MESSAGE`": nbspam("inspect", message, "-m", model),
        "`export` to npz": nbspam("export", copies[0], "-m", model),
        "`export` to JSON": nbspam("export", copies[1], "-m", model),
        "`forget`, all spam": nbspam("forget", split.train / "spam", "-m", folder / "forgetful.npz"),
    }.items():
        race(f"{task}, {name}", [command], "`train`", train, reset=reset)
    python = Command([sys.executable, "-c", _PYTHON_LOOP, model, split.test])
    race(
        f"Python, one by one, {name}",
        [python],
        "`classify -j 1`",
        [nbspam("classify", "-j", 1, split.test, "-m", model)],
    )
