"""The Dovecot recipe in a real Dovecot at its default limits. recipes/ runs the same tests with Dovecot 2.4."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib import metadata
from itertools import count
from pathlib import Path

import pytest

import nbspam
from tests.delivery.mailhost import SCRIPTS, Account, MailHost, write_at_token_bound
from tests.delivery.pages import block
from tests.support.dovecot import mail_user, running_dovecot
from tests.support.programs import program

_NUMBERS = count()


@pytest.fixture(scope="module")
def nobodys_nbspam(executable):
    """Dovecot does not deliver as root, and another user may be unable to reach root's Python or its packages."""
    if os.getuid():
        yield executable
        return
    python = program("python{}.{}".format(*sys.version_info))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(nbspam.__file__).parent, Path(folder, "nbspam"))
        for requirement in metadata.requires("nbspam"):
            if "extra" not in requirement:
                package = metadata.distribution(re.match(r"[\w-]+", requirement)[0])
                for name in {file.parts[0] for file in package.files} - {".."}:
                    subprocess.run(["cp", "-r", package.locate_file(name), folder], check=True)
        launcher = Path(folder, "launcher")
        launcher.write_text(f"#!{python}\nfrom nbspam.cli import main\nmain()\n")
        launcher.chmod(0o755)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield launcher


@pytest.fixture(scope="module")
def host(nobodys_nbspam, sample_model):
    program("lmtp", "dovecot-lmtpd"), program("sievec", "dovecot-sieve")
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), mail_user()
        paths = dict.fromkeys(("/var/lib/nbspam", "/usr/local/lib/sieve", "/etc/dovecot/sieve"), folder)
        paths["/usr/local/bin/nbspam"] = link = folder / "nbspam"
        link.symlink_to(nobodys_nbspam)
        for script in SCRIPTS:
            (copy := folder / Path(script).name).write_text(block(script, paths))
            copy.chmod(0o755)
        rules, more = folder / "nbspam-filter.sieve", "Unsure mail, in the filter script after the rule for Junk"
        rules.write_text(rules.read_text().removesuffix("}\n") + block(more) + "}\n")
        (folder / "users").mkdir()
        write_at_token_bound(sample_model, folder / "model.npz")
        subprocess.run(["chown", "-hR", f"{user.pw_uid}:{user.pw_gid}", folder], check=True)
        settings = block("/etc/dovecot/conf.d/95-nbspam.conf, for Dovecot 2.3", paths)
        with running_dovecot(
            f"protocols = imap lmtp\npostmaster_address = postmaster@mx.example\n{settings}"
        ) as server:
            yield MailHost(server.port, server.folder / "run" / "lmtp", folder, link, server.folder / "log")


@pytest.fixture
def new_user(host):
    accounts = []

    def log_in():
        accounts.append(Account(host, f"user{next(_NUMBERS)}@example.com"))
        return accounts[-1]

    yield log_in
    for account in accounts:
        account.imap.logout()
        assert not any(account.queue.glob("failed/*")), host.log.read_text()


@pytest.fixture
def alice(new_user):
    return new_user()


@contextmanager
def set_aside(path):
    hidden = path.rename(f"{path}.aside")
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        hidden.rename(path)


def test_spam_is_filed_as_junk_and_ham_is_not_even_if_forged(alice, spam, ham):
    folder, stamp = alice.verdict(spam)
    assert folder == "Junk" and stamp.startswith("X-Nbspam: spam;")
    folder, stamp = alice.verdict(b"X-Nbspam: spam; forged\n" + ham)
    assert folder == "INBOX" and stamp.startswith("X-Nbspam: ham;") and "forged" not in stamp
    assert alice.lessons() == []


def test_unsure_mail_is_filed_apart(alice, unsure):
    alice.make_folder("Unsure")
    alice.receive(unsure)
    assert len(alice.uids("Unsure")) == 1


@pytest.mark.parametrize("move", [Account.move, Account.move_by_append])
def test_one_users_moves_teach_that_user_and_leave_anothers_scores_unchanged(host, new_user, move, spam, ham):
    alice, bob, base = new_user(), new_user(), os.stat(host.models / "model.npz")
    before = [bob.verdict(message) for message in (spam, ham)]
    alice.receive(spam)
    alice.receive(ham)
    alice.make_folder("Held")
    alice.move("INBOX", "Held")
    move(alice, "Junk", "INBOX")
    move(alice, "Held", "Junk")
    assert alice.lessons() == ["ham", "spam"]
    assert len(alice.uids("INBOX")) == len(alice.uids("Junk")) == 1
    assert [alice.verdict(message)[0] for message in (spam, ham)] == ["INBOX", "Junk"]
    assert [bob.verdict(message) for message in (spam, ham)] == before
    assert os.stat(host.models / "model.npz").st_ctime_ns == base.st_ctime_ns


@pytest.mark.parametrize("move", [Account.move, Account.move_by_append])
def test_the_newest_move_wins(alice, move, ham):
    alice.receive(ham)
    move(alice, "INBOX", "Junk")
    move(alice, "Junk", "INBOX")
    assert alice.lessons()[-1] == "ham"
    assert alice.verdict(ham)[0] == "INBOX"


@pytest.mark.parametrize("move", [Account.move, Account.move_by_append])
def test_deleting_teaches_nothing_whatever_the_folder_is_called(alice, move, spam):
    for trash in ("Trash", "Deleted Messages", "Deleted Items", "已删除", "Roskakori"):
        alice.make_folder(trash)
        alice.receive(spam)
        move(alice, "Junk", trash)
        assert len(alice.uids(trash)) == 1
    assert alice.lessons() == []


def test_uploading_new_mail_to_the_inbox_teaches_nothing(alice, spam, ham):
    alice.imap.append("INBOX", spam)
    assert alice.lessons() == []
    alice.imap.append("Junk", ham)
    alice.imap.append("INBOX", spam)
    assert alice.lessons() == ["spam"]


def test_a_move_of_many_messages_does_not_wait_for_them_to_be_learned(alice, samples):
    alice.make_folder("Old")
    for path in samples.glob("*/*.eml"):
        alice.imap.append("Old", path.read_bytes())
    moved = len(alice.uids("Old"))
    alice.imap.append("INBOX", b"Subject: this makes the queue\r\n\r\n")
    assert alice.lessons() == []
    with open(alice.queue / ".learning") as learner:
        fcntl.flock(learner, fcntl.LOCK_EX)
        alice.move("Old", "Junk")
        assert len(alice.uids("Junk")) == moved >= 100 and not alice.model.exists()
    assert alice.lessons() == ["spam"] * moved


def test_without_a_base_mail_arrives_and_a_lesson_is_logged_and_kept_for_later(host, alice, spam, ham):
    with set_aside(host.models / "model.npz"):
        assert alice.verdict(spam) == ("INBOX", "X-Nbspam: unsure; error=no-model")
        alice.imap.append("Junk", ham)
        assert alice.lessons() == []
    assert "imap: Error: nbspam: the base of" in host.log.read_text()
    (failed,) = alice.queue.glob("failed/*")
    failed.rename(alice.queue / failed.name)
    alice.imap.append("Junk", spam)
    assert alice.lessons() == ["spam", "spam"]


def test_the_original_arrives_if_the_filter_is_killed(host, alice, spam):
    with set_aside(host.program):
        host.program.write_text("#!/bin/sh\nhead -c 20\nkill -9 $$\n")
        host.program.chmod(0o755)
        alice.receive(spam)
    (message,) = alice.take("INBOX")
    assert message.replace(b"\r\n", b"\n").endswith(spam.replace(b"\r\n", b"\n"))
