"""`sort`: how much it files for a simulated user who starts with nothing, and how fast it is on a huge mailbox."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.corpora import MAIL, SAMPLES, Split, items
from benchmarks.output import heading, row
from benchmarks.processes import NBSPAM, Command, have, in_parallel, nbspam, shown
from nbspam.items import Item
from nbspam.sort import SortOptions
from nbspam.sort.rules import SETTLING_SECONDS
from nbspam.sort.run import FEWEST_MESSAGES
from nbspam.sort.session import Session
from nbspam.sources.mailbox import Credentials
from tests.support.dovecot import PASSWORD, mail_user, running_dovecot
from tests.support.people import ImapPerson, MaildirPerson
from tests.support.relay import running_relay

MESSAGES, WARM_UP, A_DAY = 3_000, 500, 25
HUGE = 100_000
_DAY_SECONDS = 24 * 3600
# Without the second, Dovecot lists all the files of a huge Maildir again for most commands.
_SETTINGS = "ssl = no\nmaildir_very_dirty_syncs = yes\n"


def run(corpora: dict[str, Split], folder: Path) -> None:
    heading(f"Spam filed and ham filed, after the first {WARM_UP} of {MESSAGES:,} messages", "Filter", *MAIL)
    streams = [stream(corpora[name]) for name in MAIL]
    filters = {
        "nbspam": Nbspam,
        "nbspam, where no mail is marked as read and no time passes": lambda path: Nbspam(path, days_pass=False),
    }
    for title, make in (filters | ({"bogofilter": Bogofilter} if have("bogofilter") else {})).items():
        row(title, *in_parallel(lambda n, t=title, make=make: live_with(make(folder / t / MAIL[n]), streams[n]), 3))


def stream(split: Split, seed: int = 0) -> list[Item]:
    return random.Random(seed).sample(items(split.train) + items(split.test), MESSAGES)


def live_with(sorter: "Nbspam | Bogofilter", mail: list[Item]) -> str:
    """Each day the user rescues good mail, junks four in five of the missed spams, and deletes the rest."""
    filed, missed = Counter[str](), 0
    for start in range(0, len(mail), A_DAY):
        todays = mail[start : start + A_DAY]
        for number, (item, is_filed) in enumerate(zip(todays, sorter.sort(todays), strict=True)):
            filed[item.label] += is_filed and start + number >= WARM_UP
            if item.label == "ham":
                (sorter.rescue if is_filed else sorter.read)(number)
            elif not is_filed:
                missed += 1
                (sorter.junk if missed % 5 else sorter.delete)(number)
    totals = Counter(item.label for item in mail[WARM_UP:])
    return f"{filed['spam'] / totals['spam']:.1%}, {filed['ham'] / totals['ham']:.2%} ({filed['ham']})"


class Nbspam:
    def __init__(self, folder: Path, days_pass: bool = True) -> None:
        self._person, self._days_pass = MaildirPerson(folder / "Maildir"), days_pass
        self._person.create("Junk")
        model = str(folder / "model.npz")
        self._session = Session(self._person.address, Credentials(), model, None, SortOptions(0.9), lambda event: None)
        self._days = 0
        self._paths: list[Path] = []
        self._session.sort()

    def sort(self, mail: list[Item]) -> list[bool]:
        self._days += self._days_pass
        with _days_later(self._days):
            paths = [self._person.add("INBOX", item.content) for item in mail]
            self._session.sort()
        junk = {path.name.partition("hostR")[0]: path for path in (self._person.path("Junk") / "new").iterdir()}
        self._paths = [junk.get(path.name.removesuffix("host"), path) for path in paths]
        return [not path.exists() for path in paths]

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

    def sort(self, mail: list[Item]) -> list[bool]:
        if len(self._settling) >= SETTLING_SECONDS // _DAY_SECONDS:
            for flag, item in self._settling.pop(0).values():
                self._teach(flag, item)
        is_ready = min(self._taught["-s"], self._taught["-n"]) >= FEWEST_MESSAGES
        filed = [is_ready and subprocess.run(self._command, input=item.content).returncode == 0 for item in mail]
        self._settling.append({number: ("-s" if filed[number] else "-n", item) for number, item in enumerate(mail)})
        return filed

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
            person.add("INBOX", spam + b"%d\n" % number)
            start = time.perf_counter()
            assert watch.stdout.readline().startswith(b"moved")
            delays.append(time.perf_counter() - start)
        watch.terminate()
    return f"{shown(median(delays))}, {shown(max(delays))}"
