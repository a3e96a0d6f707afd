"""`sort`: how much it files for a simulated user who starts with nothing, and how fast it is on a huge mailbox."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.corpora import MAIL, SAMPLES, Split, items
from benchmarks.output import heading, row
from benchmarks.processes import NBSPAM, Command, have, in_parallel, nbspam, shown
from nbspam.bayes.settings import JUNK_BAR
from nbspam.items import Item
from nbspam.sort import SortOptions
from nbspam.sort.rules import SETTLING_SECONDS
from nbspam.sort.session import Session
from nbspam.sort.teaching import FEWEST_MESSAGES
from nbspam.sources.mailbox import Credentials
from tests.support.dovecot import PASSWORD, mail_user, running_dovecot
from tests.support.people import ImapPerson, MaildirPerson
from tests.support.relay import running_relay

MESSAGES, WARM_UP, A_DAY = 3_000, 500, 25
_A_CARELESS_DAY = 11
HUGE = 100_000
_DAY_SECONDS = 24 * 3600
# Without the second, Dovecot lists all the files of a huge Maildir again for most commands.
_SETTINGS = "ssl = no\nmaildir_very_dirty_syncs = yes\n"


def run(corpora: dict[str, Split], folder: Path) -> None:
    heading(f"Spam filed and ham in Junk, after the first {WARM_UP} of {MESSAGES:,} messages", "Filter", *MAIL)
    streams = [stream(corpora[name]) for name in MAIL]
    filters = {
        "nbspam": Nbspam,
        "nbspam, where no mail is marked as read and no time passes": lambda path: Nbspam(path, days_pass=False),
    }
    for title, make in (filters | ({"bogofilter": Bogofilter} if have("bogofilter") else {})).items():
        row(title, *in_parallel(lambda n, t=title, make=make: live_with(make(folder / t / MAIL[n]), streams[n]), 3))


def year(corpora: dict[str, Split], folder: Path) -> None:
    heading(
        "A careless year: good mail that nbspam junked, and spam that it caught", "Corpus", "Month 2", "Month 12", "All"
    )
    years = in_parallel(lambda n: live_a_year(Nbspam(folder / MAIL[n], unsure=None), corpora[MAIL[n]]), 3)
    for name, cells in zip(MAIL, years, strict=True):
        row(name, *cells)


def live_a_year(sorter: "Nbspam", split: Split) -> list[str]:
    """The provider junks 5% of good mail and half of the spam. The user never looks in Junk.

    They read 70% of the good mail. Of the spam in the inbox they junk half, delete a quarter and leave the rest unread.
    """
    chance, mail = random.Random(0), stream(split, count=360 * _A_CARELESS_DAY)
    months = [Counter[tuple[str, bool]]() for _ in range(12)]
    for day in range(360):
        todays, provider_junked = [], []
        for item in mail[day * _A_CARELESS_DAY : (day + 1) * _A_CARELESS_DAY]:
            (provider_junked if chance.random() < (0.05 if item.label == "ham" else 0.5) else todays).append(item)
        for number, (item, place) in enumerate(zip(todays, sorter.sort(todays, provider_junked), strict=True)):
            months[day // 30][item.label, place == "Junk"] += 1
            if place == "INBOX" and (luck := chance.random()) < (0.7 if item.label == "ham" else 0.75):
                (sorter.read if item.label == "ham" else sorter.junk if luck < 0.5 else sorter.delete)(number)
    return [_lost_and_caught(counts) for counts in (months[1], months[11], sum(months, Counter()))]


def _lost_and_caught(counts: Counter[tuple[str, bool]]) -> str:
    hams, spams = (counts[label, True] + counts[label, False] for label in ("ham", "spam"))
    return f"{counts['ham', True]} of {hams:,}, {counts['spam', True] / spams:.0%}"


def stream(split: Split, seed: int = 0, count: int = MESSAGES) -> list[Item]:
    return random.Random(seed).sample(items(split.train) + items(split.test), count)


def live_with(sorter: "Nbspam | Bogofilter", mail: list[Item]) -> str:
    """Each day the user rescues good mail, junks four in five of the spams outside Junk, and deletes the rest."""
    places, missed = Counter[tuple[str, str]](), 0
    for start in range(0, len(mail), A_DAY):
        todays = mail[start : start + A_DAY]
        for number, (item, place) in enumerate(zip(todays, sorter.sort(todays), strict=True)):
            places[item.label, place] += start + number >= WARM_UP
            if item.label == "ham":
                (sorter.read if place == "INBOX" else sorter.rescue)(number)
            elif place != "Junk":
                missed += 1
                (sorter.junk if missed % 5 else sorter.delete)(number)
    totals = Counter(item.label for item in mail[WARM_UP:])
    in_junk, unsure = (places["spam", place] / totals["spam"] for place in ("Junk", "Unsure"))
    lost = places["ham", "Junk"]
    return f"{in_junk + unsure:.1%} ({in_junk:.1%} in Junk), {lost / totals['ham']:.2%} ({lost})"


class Nbspam:
    def __init__(self, folder: Path, days_pass: bool = True, unsure: str | None = "Unsure") -> None:
        self._person, self._days_pass = MaildirPerson(folder / "Maildir"), days_pass
        self._person.create("Junk")
        model, options = str(folder / "model.npz"), SortOptions(JUNK_BAR, unsure=unsure)
        self._session = Session(self._person.address, Credentials(), model, None, options, lambda event: None)
        self._days = 0
        self._paths: list[Path] = []
        self._session.sort()

    def sort(self, mail: list[Item], provider_junked: Sequence[Item] = ()) -> list[str]:
        """Returns the folder in which each message then lies."""
        self._days += self._days_pass
        with _days_later(self._days):
            self._person.fill("Junk", [item.content for item in provider_junked])
            paths = [self._person.add("INBOX", item.content) for item in mail]
            self._session.sort()
        filed = {path.name.partition("hostR")[0]: path for path in self._person.top.glob(".*/new/*hostR*")}
        self._paths = [filed.get(path.name.removesuffix("host"), path) for path in paths]
        return [path.parts[-3][1:] if "hostR" in path.name else "INBOX" for path in self._paths]

    def read(self, number: int) -> None:
        self._put(number, "INBOX")

    rescue = read

    def junk(self, number: int) -> None:
        self._put(number, "Junk")

    def delete(self, number: int) -> None:
        self._paths[number].unlink()

    def _put(self, number: int, folder: str) -> None:
        path = self._paths[number]
        path.rename(self._person.path(folder) / "cur" / f"{path.name}:2,{'S' * self._days_pass}")


@contextmanager
def _days_later(days: int) -> Iterator[None]:
    now = time.time
    with mock.patch("time.time", lambda: now() + days * _DAY_SECONDS):
        yield


class Bogofilter:
    """Taught the user's moves at once, and all mail that is left where it is after as many days as nbspam waits."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._command = ["bogofilter", "-C", "-d", folder]
        self._taught = Counter[str]()
        self._settling: list[dict[int, tuple[str, Item]]] = []

    def sort(self, mail: list[Item]) -> list[str]:
        if len(self._settling) >= SETTLING_SECONDS // _DAY_SECONDS:
            for flag, item in self._settling.pop(0).values():
                self._teach(flag, item)
        is_ready = min(self._taught["-s"], self._taught["-n"]) >= FEWEST_MESSAGES
        filed = [is_ready and subprocess.run(self._command, input=item.content).returncode == 0 for item in mail]
        self._settling.append({number: ("-s" if filed[number] else "-n", item) for number, item in enumerate(mail)})
        return ["Junk" if is_filed else "INBOX" for is_filed in filed]

    def read(self, number: int) -> None:
        """It settles as good mail."""

    def rescue(self, number: int) -> None:
        self._teach("-n", self._settling[-1].pop(number)[1])

    def junk(self, number: int) -> None:
        self._teach("-s", self._settling[-1].pop(number)[1])

    def delete(self, number: int) -> None:
        del self._settling[-1][number]

    def _teach(self, flag: str, item: Item) -> None:
        subprocess.run([*self._command, flag], input=item.content, check=True)
        self._taught[flag] += 1


def speed(_: dict[str, Split], folder: Path) -> None:
    heading(f"With {HUGE:,} messages in the inbox", "Task", "Maildir", "IMAP")
    os.environ["NBSPAM_PASSWORD"] = PASSWORD
    with running_dovecot(_SETTINGS) as dovecot, running_relay(dovecot.port) as relay:
        local, remote = MaildirPerson(folder / "Maildir"), ImapPerson(dovecot, "imap://{user}@127.0.0.1:{port}")
        for person, top in [(local, local.top), (remote, dovecot.maildir(remote.user))]:
            person.create("Junk")
            _fill(top)
        subprocess.run(["chown", "-R", str(mail_user().pw_uid), dovecot.maildir(remote.user)], check=True)
        remote.client.select_folder("INBOX")
        model = folder / "model.npz"
        nbspam("train", SAMPLES, "-m", model).seconds()
        runs = [nbspam("sort", person.address, "-m", model) for person in (local, remote)]
        row("The first run, with a model", *(shown(command.seconds()) for command in runs))
        row('A run with nothing new, against `python -c "import click"`', *map(_against_click, runs))
        relayed = nbspam("sort", f"imap://{remote.user}@127.0.0.1:{relay.port}", "-m", model)
        relayed.seconds()
        relay.commands.clear()
        relayed.seconds()
        row("FETCH commands in such a run", "", sum("FETCH" in command for command in relay.commands))
        row("`--watch`: until new spam is moved, median and worst of 10", *(_delay(p, model) for p in (local, remote)))
        small = [MaildirPerson(folder / "Small"), ImapPerson(dovecot, "imap://{user}@127.0.0.1:{port}")]
        row("The same, with an empty inbox", *(_delay(person, model) for person in small))


def _fill(maildir: Path) -> None:
    (maildir / "cur").mkdir(exist_ok=True)
    for number in range(HUGE):
        mail = f"From: ann@example.org\nMessage-ID: <{number}@example.org>\nSubject: Notes\n\nOf meeting {number}.\n"
        sizes = f"S={len(mail)},W={len(mail) + mail.count(chr(10))}"
        (maildir / "cur" / f"{1_700_000_000 + number}.M{number}P1.host,{sizes}:2,S").write_text(mail)


def _against_click(command: Command) -> str:
    click = Command([sys.executable, "-c", "import click"])
    ours, theirs = map(median, zip(*((command.seconds(), click.seconds()) for _ in range(21)), strict=True))
    return f"{shown(ours)}, {ours / theirs:.1f}×"


def _delay(person: MaildirPerson | ImapPerson, model: Path) -> str:
    spam = (SAMPLES / "spam" / "en-lottery-win.eml").read_bytes()
    nbspam("sort", person.address, "-m", model).seconds()
    delays = []
    with subprocess.Popen([NBSPAM, "sort", person.address, "-m", model, "--watch"], stdout=subprocess.PIPE) as watch:
        for number in range(10):
            time.sleep(3)
            person.add("INBOX", spam.replace(b"Message-ID: <", b"Message-ID: <%d." % number))
            start = time.perf_counter()
            assert watch.stdout.readline().startswith(b"moved")
            delays.append(time.perf_counter() - start)
        watch.terminate()
    return f"{shown(median(delays))}, {shown(max(delays))}"
