"""Ten times the input: how time and memory grow."""

import random
from pathlib import Path

from benchmarks.corpora import Split, items
from benchmarks.generated import write_mail_corpus
from benchmarks.processes import have, nbspam, race, race_heading, result
from benchmarks.servers import nbspam_server

_HTML = b"Content-Type: text/html; charset=utf-8\n\n"
_MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"

# Each builds a message whose size goes with n. At n = 10 it is as large as its name says.
HOSTILE = {
    "a 25 MB attachment": lambda n: _MIXED + b"--b\nContent-Type: image/png\n\n" + (b"QUJD" * 19 + b"\n") * 34_000 * n,
    "MIME 2,000 deep": lambda n: b"".join(
        _MIXED[:-2] + b"%d.\n\n--b%d.\n" % (level, level) for level in range(200 * n)
    ),
    "50,000 parts": lambda n: _MIXED + b"--b\n\nword\n" * 5_000 * n,
    "1 MB of encoded words": lambda n: b"Subject:" + b" =?utf-8?B?5L2g?=" * 6_000 * n + b"\n\nword",
    "1 MB of quoted semicolons": lambda n: b'Content-Type: text/plain; a="' + b";" * 100_000 * n + b'"\n\nword',
    "100,000 nested divs": lambda n: _HTML + b"<div>" * 10_000 * n + b"word",
    "478 KB of style rules and `<br>`": lambda n: (
        b"%b<style>%b</style>%b"
        % (_HTML, b"".join(b"br.c%d{color:red}" % rule for rule in range(1_400 * n)), b"<br>" * 5_200 * n)
    ),
    "1,000 elements left open over 10,000 paragraphs": lambda n: (
        _HTML + b"<p>" + b"".join(b"<b id=%d>" % number for number in range(100 * n)) + b"<p>word" * 1_000 * n
    ),
    "100,000 attributes": lambda n: (
        _HTML + b"<p" + b"".join(b" a%d" % number for number in range(10_000 * n)) + b">word"
    ),
    "100,000 stray end tags": lambda n: _HTML + b"</div>" * 10_000 * n + b"word",
    "1 MB of one Chinese character": lambda n: "啊".encode() * 35_000 * n,
    "10 MB on one line": lambda n: b"word " * 200_000 * n,
    "10 MB of random bytes": lambda n: random.Random(0).randbytes(1_000_000 * n),
}


def run(corpora: dict[str, Split], folder: Path) -> None:
    if not have("time"):
        return
    race_heading("Ten times the input")
    large, small = (write_mail_corpus(folder / str(size), size) for size in (100_000, 10_000))
    model = folder / "model.npz"
    trains = [[nbspam("train", corpus, "-m", model)] for corpus in (large, small)]
    race("`train`, 100,000 mails", trains[0], "a tenth", trains[1], runs=1, reset=lambda: model.unlink(missing_ok=True))
    classifies = [[nbspam("classify", corpus / "spam.mbox", "-m", model)] for corpus in (large, small)]
    race("`classify`, an mbox of 50,000", classifies[0], "a tenth", classifies[1], runs=1)

    nbspam("train", corpora["zh-mail"].train, "-m", model, "--fresh").seconds()
    _many_users(model, corpora["zh-mail"], folder)
    for name, build in HOSTILE.items():
        commands = []
        for size in (10, 1):
            (path := folder / f"{size}.eml").write_bytes(build(size))
            commands.append([nbspam("classify", "-m", model, stdin=path)._replace(verdicts=(0, 65))])
        race(f"`classify`, {name}", commands[0], "a tenth", commands[1])


def _many_users(base: Path, split: Split, folder: Path) -> None:
    """Each user has ten corrections, and gets one message. The times are those of one message."""
    personal, users = folder / "personal.npz", folder / "users"
    nbspam("learn", "spam", *sorted(split.test.glob("spam/*"))[:10], "-m", personal, "--base", base).seconds()
    users.mkdir()
    names, mails = [f"user{number}" for number in range(10_000)], [item.content for item in items(split.test)]
    for name in names:
        (users / f"{name}.npz").hardlink_to(personal)
    measured = []
    for count in (10_000, 1_000):
        with nbspam_server(base, users, names[:count]) as server:
            measured.append((server.seconds_each(random.Random(0).choices(mails, k=count)), server.megabytes()))
    times, memory = zip(*measured, strict=True)
    result("`serve`, the first message of each of 10,000 users", "a tenth", *times, *memory)
