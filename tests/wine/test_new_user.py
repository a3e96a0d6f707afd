"""A new user's first day, with the real vault and the real registry. So it runs only under Wine."""

import json
import os
import subprocess
import time
from contextlib import suppress

import pytest

import nbspam
from tests.support.dovecot import PASSWORD, running_dovecot
from tests.support.letters import Letters
from tests.support.people import ImapPerson

pytestmark = pytest.mark.skipif("LENDS_DOVECOT" not in os.environ, reason="needs Wine: make test-windows")
PATIENCE = 90


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def at_logon():
    import winreg

    key = r"Software\Microsoft\Windows\CurrentVersion\Run"
    with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, key) as opened:
        return winreg.QueryValueEx(opened, "nbspam")[0]


def watchers():
    return subprocess.run(["tasklist"], capture_output=True, check=True).stdout.count(b"pythonw")


def test_setup_watch_rescue_status_and_remove(cli, tmp_path, monkeypatch):
    from keyring.backends.Windows import WinVaultKeyring

    def status():
        return json.loads(cli("status", "--json").out)

    def junked(kind="scam"):
        person.add("INBOX", spam := letters.one(kind))
        eventually(lambda: spam in person.contents("Junk"))
        return spam

    (home := tmp_path / "home").mkdir()
    monkeypatch.delenv("PYTHON_KEYRING_BACKEND")
    with running_dovecot() as dovecot:
        monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.authority))
        person, letters = ImapPerson(dovecot), Letters()
        person.fill("INBOX", letters.many(30, "work"), "S", days_ago=10)
        person.fill("Junk", letters.many(30, "scam") + letters.many(30, "shop"), days_ago=10)
        cli("setup", person.address, "--yes", env=os.environ | {"NBSPAM_PASSWORD": PASSWORD})
        account = status()["account"]
        assert WinVaultKeyring().get_password("nbspam", account) == PASSWORD

        spam = junked("shop")
        person.move("Junk", spam, "INBOX")
        eventually(lambda: status()["last_7_days"]["rescued"] == 1)
        assert status()["watched"] and nbspam.load().classify(spam).label == "ham"

        cli("learn", "spam", stdin=(note := b"Subject: note\n\nTaught beside the watcher.\n"))
        cli("train", person.address, env=os.environ | {"NBSPAM_PASSWORD": PASSWORD})
        junked()
        assert [verdict.label for verdict in nbspam.load().classify_many([spam, note])] == ["ham", "spam"]

        # Stop it, and start it as the next logon would.
        (home / "nbspam" / "watcher.on").touch()
        eventually(lambda: not watchers())
        with subprocess.Popen(at_logon()):
            junked()
            cli("setup", "--remove", person.user)
            eventually(lambda: not watchers())
        assert not at_logon() and not WinVaultKeyring().get_password("nbspam", account)
        assert (home / "nbspam" / "watcher.log").read_bytes() == b""
