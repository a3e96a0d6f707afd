"""`setup`, the accounts file, the service, and `sort` with no mailbox."""

import json
import plistlib
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import keyring
import pytest

from nbspam.accounts import accounts_path, read_accounts
from nbspam.accounts.service import service
from nbspam.store.files import model_path
from nbspam.system import WINDOWS
from tests.support.dovecot import PASSWORD, PATIENCE
from tests.support.programs import program

ENTER = ""
DEFAULTS = [ENTER] * 4


def write_accounts(text, encoding="utf-8"):
    Path(accounts_path()).parent.mkdir(parents=True, exist_ok=True)
    Path(accounts_path()).write_bytes(text.encode(encoding))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def account(new_account):
    return new_account()


def test_an_address_and_a_password_are_enough(desktop, account, letters, monkeypatch):
    monkeypatch.delenv("NBSPAM_PASSWORD")
    server = f"127.0.0.1:{account.dovecot.tls_port}"
    shown = desktop("setup", answers=[account.user.replace("@", "＠"), server, PASSWORD, *DEFAULTS])
    assert re.search(r"Unwanted +spam", shown) and "Learned 30 good messages and 30 spams" in shown
    assert re.search(r"you kept +0 +0 +6\s+mail in Junk +6 +0 +0", shown)
    assert desktop.secrets() == {f"nbspam {account.user}@{server}": PASSWORD}
    assert PASSWORD not in shown and not any(PASSWORD.encode() in path.read_bytes() for path in desktop.files())
    assert desktop.calls()[-1] == "systemctl --user enable --now nbspam-sort.service"
    assert [(entry.unsure, entry.rescue) for entry in read_accounts()] == [("Unsure", False)]
    account.add("INBOX", spam := letters.one("scam"))
    desktop("sort")
    assert spam in account.contents(account.junk)


def test_the_trial_shows_kept_mail_that_would_leave_and_has_not_learned_it(desktop, new_account, letters):
    person = new_account("Maildir++")
    person.fill("INBOX", letters.many(3, "scam", sender="odd@friend.example"), "S", days_ago=5)
    before = person.contents("INBOX")
    shown = desktop("setup", person.address, "--yes", "--no-service")
    assert len(re.findall(r"Junk +odd@friend.example", shown)) == 3
    assert "Learned 33 good" in shown and person.contents("INBOX") == before and desktop.calls() == []


def test_a_folder_can_be_given_another_use(desktop, new_account, letters):
    person = new_account("Maildir++")
    person.fill("Ads", letters.many(10, "shop"), "S", days_ago=10)
    person.fill("Bad", letters.many(10, "scam"), "S", days_ago=10)
    shown = desktop("setup", person.address, answers=["1", "2", "ignored", "3", "junk", *DEFAULTS])
    assert "cannot be changed" in shown and "Learned 30 good messages and 40 spams" in shown
    person.add("INBOX", spam := letters.one("scam"))
    desktop("sort")
    assert spam in person.contents("Bad")


def test_an_unsure_folder_from_before_is_not_learned(desktop, new_account, letters):
    person = new_account("Maildir++")
    person.fill("待确认", letters.many(5, "shop"), "S", days_ago=10)
    assert "Learned 30 good" in desktop("setup", person.address, "--yes")


@pytest.mark.parametrize(
    ("address", "host", "advice"),
    [("me@foxmail.com", "imap.qq.com", "授权码"), ("Me@Gmail.com", "imap.gmail.com", "app password")],
)
def test_a_known_provider_needs_no_server_and_one_that_is_not_found_leaves_nothing(desktop, address, host, advice):
    assert advice in desktop("setup", address, answers=["code"], code=75)
    assert (desktop.hosts, desktop.files(), desktop.secrets()) == ([(host, 993)], [], {})


def test_with_yes_no_server_is_guessed(desktop):
    assert "imaps://me@firm.example@HOST" in desktop("setup", "me@firm.example", "--yes", code=64)
    assert desktop.hosts == []


@pytest.mark.parametrize(
    ("answers", "code"),
    [(["wrong"], 77), *(([PASSWORD, *[ENTER] * n, KeyboardInterrupt], 130) for n in (0, 1)), ([*DEFAULTS, "n"], 130)],
)
def test_a_wrong_password_or_a_change_of_mind_leaves_nothing(desktop, account, answers, code):
    desktop("setup", account.address, answers=answers, code=code)
    assert (desktop.files(), desktop.secrets(), desktop.calls()) == ([], {}, [])


@pytest.mark.parametrize("priority", [0, 0.5])
def test_with_no_safe_keyring_a_command_gives_the_secret(desktop, account, monkeypatch, tmp_path, priority):
    monkeypatch.setattr(keyring.get_keyring(), "priority", priority)
    (tmp_path / "secret").write_text(PASSWORD)
    assert "--password-command" in desktop("setup", account.address, "--yes", code=64)
    command = f"{'type' if WINDOWS else 'cat'} {tmp_path / 'secret'}"
    desktop("setup", account.address, answers=[command, *DEFAULTS])
    assert desktop.secrets() == {} and read_accounts()[0].password_command == command


def test_a_command_that_holds_the_secret_is_not_written_down(desktop, account):
    assert "holds the secret" in desktop(
        "setup", account.address, "--yes", "--password-command", f"echo {PASSWORD}", code=64
    )
    assert desktop.files() == []


def test_running_it_again_changes_the_account_and_keeps_the_rest_of_the_file(desktop, account, monkeypatch):
    desktop("setup", account.address, "--yes")
    monkeypatch.delenv("NBSPAM_PASSWORD")
    write_accounts(f"# Mine.\n{Path(accounts_path()).read_text()}min_confidence = 0.999 # careful\n")
    desktop("setup", account.user, answers=[ENTER, ENTER, "n", "y", ENTER])
    assert [(e.unsure, e.rescue, e.min_confidence) for e in read_accounts()] == [("", True, 0.999)]
    assert re.findall("#.*", Path(accounts_path()).read_text()) == ["# Mine.", "# careful"]
    assert list(desktop.secrets().values()) == [PASSWORD]


def test_removing_forgets_the_secret_and_with_the_last_account_the_service(desktop, new_account):
    first, second = new_account(), new_account()
    for person in (first, second):
        desktop("setup", person.address, "--yes")
    assert model_path() in desktop("setup", "--remove", first.user)
    assert [entry.mailbox for entry in read_accounts()] == [second.address]
    assert len(desktop.secrets()) == 1 and service().is_installed()
    assert "no such account" in desktop("setup", "--remove", first.user, code=64)
    desktop("setup", "--remove", second.address)
    assert desktop.secrets() == {} and "disable --now" in desktop.calls()[-1]
    assert [path.name for path in desktop.files() if path.read_bytes().strip()] == ["model.npz"]
    assert len(first.contents("INBOX")) == len(first.contents(first.junk)) == 30


def test_with_no_service_manager_the_line_for_cron_sorts(desktop, new_account, letters, tmp_path):
    (tmp_path / "no-manager").touch()
    person = new_account("Maildir++")
    (line,) = re.findall(r"\*/5 \* \* \* \* (.*)", desktop("setup", person.address, "--yes"))
    assert not service().is_installed()
    person.add("INBOX", spam := letters.one("scam"))
    subprocess.run(line, shell=True, env={"HOME": str(tmp_path / "home")}, check=True)
    assert spam in person.contents("Junk")


def test_systemd_takes_the_unit(desktop, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", '/我的 files/100%s "$HOME".pem')
    assert service().start()
    done = subprocess.run([program("systemd-analyze", "systemd"), "verify", service().path], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    words = shlex.split(re.search("ExecStart=(.*)", service().path.read_text())[1])
    assert 'SSL_CERT_FILE=/我的 files/100%%s "$$HOME".pem' in words and words[-2:] == ["sort", "--watch"]


def test_macos_gets_an_agent(desktop, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert service().start()
    agent = plistlib.loads(service().path.read_bytes())
    assert agent["KeepAlive"] and agent["ProgramArguments"][-2:] == ["sort", "--watch"]
    service().remove()
    assert [call.split()[1] for call in desktop.calls()] == ["bootstrap", "bootout"] and desktop.files() == []


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('mailbox = "/b"\nrescue = yes', 5, "not TOML"),
        ('mailbox = "/b"\nrescue = "yes"', 5, "true or false"),
        ('mailbox = "/b"\n# no password\npassword = "hunter2"', 6, 'no key "password"'),
        ('mailbox = "/b"\nmin_confidence = 99.0', 5, "such as 0.99"),
        ('mailbox = "/b"\n[account.folders]\nAds = "bad"', 5, '"ignored"'),
        ('mailbox = "me@qq.com"', 4, "imaps://"),
        ('mailbox = "imaps://me:hunter2@host"', 4, "a password in the URL"),
        ('mailbox = "/a/"', 4, "twice"),
        ("rescue = true", 3, "mailbox needs"),
        ('mailbox = "/b"\n[[acount]]', 5, "[[account]]"),
    ],
)
def test_a_mistake_in_the_file_gets_its_line_and_cause(desktop, text, line, cause):
    write_accounts(f'[[account]]\nmailbox = "/a"\n[[account]]\n{text}\n')
    shown = desktop("sort", code=64)
    assert f"line {line}" in shown and cause in shown and "hunter2" not in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_the_file_may_come_from_notepad(encoding):
    write_accounts('[[account]]\r\nmailbox = "~/Mail"\r\nunsure = "可能是垃圾邮件"\r\n', encoding)
    assert [(Path(e.mailbox), e.unsure) for e in read_accounts()] == [(Path.home() / "Mail", "可能是垃圾邮件")]


def test_sort_with_no_mailbox_needs_an_account_and_takes_no_accounts_options(desktop):
    assert "nbspam setup" in desktop("sort", code=64)
    assert "needs a MAILBOX" in desktop("sort", "--rescue", code=64)
    assert "needs a MAILBOX" in desktop("sort", "--base", "shared.npz", code=64)


def test_one_accounts_fault_does_not_stop_another(desktop, new_account, letters, tmp_path):
    broken, sound = new_account(), new_account("Maildir++")
    for person in (broken, sound):
        desktop("setup", person.address, "--yes")
    (tmp_path / "keyring.json").unlink()
    sound.add("INBOX", spam := letters.one("scam"))
    assert broken.user in desktop("sort", code=77)
    assert spam in sound.contents("Junk")
    assert ["Run nbspam setup again" in (status["fault"] or "") for status in desktop.status()] == [True, False]


def test_the_service_watches_all_accounts_and_waits_for_a_locked_keyring(desktop, new_account, letters, tmp_path):
    people = [new_account(), new_account()]
    for person in people:
        desktop("setup", person.address, "--yes")
        person.add("INBOX", letters.one("scam"))
    (lock := tmp_path / "keyring.locked").touch()
    command = shlex.split(re.search("ExecStart=(.*)", service().path.read_text())[1])
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher:
        try:
            wait_for(lambda: all("is locked" in (status["fault"] or "") for status in desktop.status()))
            lock.unlink()
            wait_for(lambda: all(status["last_pass"] and not status["fault"] for status in desktop.status()))
            assert [status["watched"] for status in desktop.status()] == [True, True]
        finally:
            watcher.terminate()
        lines = list(map(json.loads, watcher.stdout))
    assert watcher.returncode == 0 and [status["watched"] for status in desktop.status()] == [False, False]
    assert sorted(line["account"] for line in lines) == sorted(entry.name for entry in read_accounts())
    assert all(line["action"] == "moved" and re.match(r"\d{4}-.*T", line["time"]) for line in lines)


def test_a_second_account_with_other_mail_has_its_spam_caught(desktop, new_person, letters):
    for kept, junked, spams in (("work", "scam", 150), ("club", "shop", 30)):
        person, fields = new_person("Maildir++"), f"X-Provider: {kept}\nReceived: from {kept}.example\n"
        person.fill("INBOX", letters.many(150, kept, fields=fields), "S", days_ago=10)
        person.fill("Junk", letters.many(spams, junked, *[kept] * (spams < 150), fields=fields), days_ago=10)
        desktop("setup", person.address, "--yes")
    person.fill("INBOX", letters.many(10, "shop", "club", fields=fields))
    assert desktop("sort").count("moved\tspam") >= 8
