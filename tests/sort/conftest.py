import json
import os
import socket
import time
from contextlib import ExitStack

import click
import keyring
import pytest

from nbspam import cli
from nbspam.system import WINDOWS
from tests.support.dovecot import PASSWORD, running_dovecot
from tests.support.letters import Letters
from tests.support.people import ImapPerson, MaildirPerson
from tests.support.relay import running_relay
from tests.support.vault import Keyring

CAPABILITIES = ["IMAP4rev1", "ID", "NAMESPACE", "CONDSTORE", "MOVE", "IDLE", "SPECIAL-USE", "UIDPLUS"]
SPECIAL_USE = """
namespace inbox {
  inbox = yes
  mailbox Unwanted {
    special_use = \\Junk
  }
  mailbox Gone {
    special_use = \\Trash
  }
  mailbox Written {
    special_use = \\Sent
  }
  mailbox Everything {
    special_use = \\All
  }
}
"""
# What each kind of server lacks. The last is like 163: it also demands ID, and names its folders in Chinese.
SERVERS = {
    "dovecot": [],
    "no MOVE": ["MOVE"],
    "no IDLE": ["IDLE"],
    "no SPECIAL-USE": ["SPECIAL-USE"],
    "no UIDPLUS": ["UIDPLUS"],
    "bare": ["NAMESPACE", "CONDSTORE", "MOVE", "IDLE", "SPECIAL-USE", "UIDPLUS"],
}
# These are reached through a relay, and so without TLS.
RELAYED = {"bare": SERVERS["bare"], "relayed": [], "relayed, no MOVE": ["MOVE"]}
LACKING = SERVERS | RELAYED


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames and not any(metafunc.definition.iter_markers("parametrize")):
        metafunc.parametrize("kind", ["Maildir++", "mbsync", *SERVERS])


@pytest.fixture(scope="session")
def servers():
    with ExitStack() as stack:
        started = {}

        def server(kind):
            if kind not in started:
                offered = [name for name in CAPABILITIES if name not in LACKING[kind]]
                settings = f"imap_capability = {' '.join(offered)}\n" + SPECIAL_USE * ("SPECIAL-USE" in offered)
                started[kind] = stack.enter_context(running_dovecot(settings + "ssl = no\n" * (kind in RELAYED)))
            return started[kind]

        yield server


@pytest.fixture
def new_person(servers, tmp_path_factory, monkeypatch):
    with ExitStack() as stack:

        def make(kind):
            if kind not in LACKING:
                if WINDOWS:
                    pytest.skip("sorts a Maildir")
                return MaildirPerson(tmp_path_factory.mktemp("mail") / "Mail", side_by_side=kind == "mbsync")
            dovecot = servers(kind)
            monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.authority))
            monkeypatch.setenv("NBSPAM_PASSWORD", PASSWORD)
            if kind in RELAYED:
                relay = stack.enter_context(running_relay(dovecot.port, demands_id=True))
                person = ImapPerson(dovecot, f"imap://{{user}}@127.0.0.1:{relay.port}")
                person.relay, person.junk, person.trash, person.sent = relay, "垃圾邮件", "已删除", "已发送"
            else:
                person = ImapPerson(dovecot)
            if "SPECIAL-USE" not in LACKING[kind]:
                person.junk, person.trash, person.sent = "Unwanted", "Gone", "Written"
            stack.callback(lambda: person.client.shutdown())
            return person

        yield make


@pytest.fixture
def person(new_person, kind):
    made = new_person(kind)
    made.create(made.junk)
    return made


@pytest.fixture(scope="session")
def hams(samples):
    return [path.read_bytes().replace(b"\r\n", b"\n") for path in sorted((samples / "ham").iterdir())]


@pytest.fixture(scope="session")
def spams(samples):
    return [path.read_bytes().replace(b"\r\n", b"\n") for path in sorted((samples / "spam").iterdir())]


@pytest.fixture
def fresh():
    """A message like the one given, which no model has seen."""
    numbers = iter(range(10**6))
    return lambda raw: raw.replace(b"Message-ID: <", b"Message-ID: <%d." % next(numbers), 1)


@pytest.fixture
def junk_mail(samples, fresh):
    return lambda: fresh((samples / "spam" / "en-lottery-win.eml").read_bytes())


@pytest.fixture
def good_mail(ham, fresh):
    return lambda: fresh(ham)


@pytest.fixture
def run_sort(model, capfd):
    """Run the command in this process, and return its actions. Its notices are left in `run_sort.notices`."""

    def run(person, *options, code=0):
        capfd.readouterr()
        result = cli.run(["sort", person.address, "-m", str(model), "--json", *options])
        out, run.notices = capfd.readouterr()
        assert code is None or result == code, run.notices
        run.lines = [json.loads(line) for line in out.splitlines()]
        return [" ".join(filter(None, [line["action"], line.get("label")])) for line in run.lines]

    return run


@pytest.fixture
def sort(person, run_sort):
    return lambda *options, **checks: run_sort(person, *options, **checks)


@pytest.fixture
def wait_days(monkeypatch):
    def wait(days):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + days * 86400)

    return wait


@pytest.fixture
def letters():
    return Letters()


@pytest.fixture
def lived_in(person, model, letters):
    """A mailbox with read work mail and scams in Junk, and no model yet."""
    model.unlink()
    person.fill("INBOX", letters.many(30, "work"), "S", days_ago=10)
    person.fill(person.junk, letters.many(30, "scam"), days_ago=10)
    return person


@pytest.fixture
def desktop(tmp_path, monkeypatch, capfd, root):
    """A home with a keyring and stand-ins for the service managers, from which no host but loopback can be reached."""
    programs, calls = tmp_path / "bin", tmp_path / "calls"
    programs.mkdir()
    for name in ("systemctl", "launchctl"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{calls}"\ntest ! -e "{tmp_path}/no-manager"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    if WINDOWS:
        monkeypatch.setattr("nbspam.accounts.service._succeeds", lambda command: True)
    monkeypatch.setenv("PYTHONPATH", str(root))
    monkeypatch.setenv("TEST_KEYRING", str(tmp_path / "keyring.json"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.support.vault.Keyring")
    monkeypatch.setattr(keyring.core, "_keyring_backend", Keyring())
    resolve, asked = socket.getaddrinfo, []

    def loopback_only(host, port, *more, **options):
        if host != "127.0.0.1":
            asked.append((host, port))
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, port, *more, **options)

    def run(*arguments, answers=(), code=0):
        """Returns all that was shown. An answer that is an exception is raised, and none may be left over."""
        left = list(answers)

        def answer(question):
            print(question)
            if not isinstance(given := left.pop(0), str):
                raise given
            return given

        for name in ("visible_prompt_func", "hidden_prompt_func"):
            monkeypatch.setattr(click.termui, name, answer)
        capfd.readouterr()
        result, shown = cli.run(list(map(str, arguments))), "".join(capfd.readouterr())
        assert (result, left) == (code, []), shown
        return shown

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    run.hosts, run.secrets = asked, Keyring().all
    run.calls = lambda: calls.read_text().splitlines() if calls.exists() else []
    run.files = lambda: sorted(path for path in (tmp_path / "home").rglob("*") if path.is_file())
    run.status = lambda *options: [json.loads(line) for line in run("status", "--json", *options).splitlines()]
    return run


@pytest.fixture
def new_account(new_person, letters):
    """A mailbox like `lived_in`."""

    def make(kind="dovecot"):
        made = new_person(kind)
        made.fill("INBOX", letters.many(30, "work"), "S", days_ago=10)
        made.fill(made.junk, letters.many(30, "scam"), days_ago=10)
        return made

    return make
