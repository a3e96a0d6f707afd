"""Logging in, secrecy, and the quirks of servers."""

import os
import re
import ssl
import subprocess

import pytest

from nbspam.sources import connection, imap
from nbspam.sources.mailbox import Credentials
from nbspam.sources.opening import open_mailbox
from tests.support.dovecot import PASSWORD

INBOX = "INBOX"


@pytest.fixture
def account(new_person):
    return new_person("dovecot")


@pytest.fixture
def relayed(new_person):
    return new_person("bare")


def test_an_untrusted_or_misnamed_certificate_is_refused(account, run_sort, monkeypatch):
    right = account.address
    account.address = right.replace("127.0.0.1", "localhost")
    assert run_sort(account, code=69) == [] and "not trusted" in run_sort.notices
    monkeypatch.delenv("SSL_CERT_FILE")
    for address in (right, f"imap://{account.user}@127.0.0.1:{account.dovecot.port}"):
        account.address = address
        assert run_sort(account, code=69) == [] and "not trusted" in run_sort.notices


def test_only_loopback_may_do_without_starttls(relayed, account, run_sort, monkeypatch):
    assert not any(map(connection.is_loopback, ["imap.example", "192.0.2.1", "127.0.0.1.example"]))
    monkeypatch.setattr(connection, "is_loopback", lambda host: False)
    assert run_sort(relayed, code=69) == [] and "STARTTLS" in run_sort.notices
    assert not any(PASSWORD in command for command in relayed.relay.commands)
    account.address = f"imap://{account.user}@127.0.0.1:{account.dovecot.port}"
    run_sort(account)


def test_the_secret_comes_from_a_command_and_is_never_stored(account, run_sort, model, monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", "wrong")
    run_sort(account, "--password-command", f"echo {PASSWORD}&& echo user: me")
    run_sort(account, "--password-command", f"echo {PASSWORD}", "--oauth")
    assert re.search(f"user=<{account.user}>, method=XOAUTH2", account.dovecot.log())
    assert not any(PASSWORD.encode() in path.read_bytes() for path in model.parent.glob("model*"))


def test_with_no_other_source_the_secret_is_asked_for_unseen(account, executable, model, monkeypatch):
    monkeypatch.delenv("NBSPAM_PASSWORD")
    keyboard, terminal = os.openpty()
    command = [executable, "sort", account.address, "-m", model]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, start_new_session=True) as process:
        assert os.read(keyboard, 1000).startswith(b"Password of ")
        os.write(keyboard, f"{PASSWORD}\n".encode())
        assert process.wait(60) == 0
    assert PASSWORD.encode() not in os.read(keyboard, 1000)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("command", ["sort", "train", "eval", "classify"])
def test_a_password_in_the_url_is_refused_and_not_repeated(cli, model, command):
    done = cli(command, "imaps://me:hunter/2@127.0.0.1:1", "-m", model, code=64)
    assert "hunter" not in done.out + done.err


@pytest.mark.parametrize("options", [[], ["--watch"]])
def test_a_refused_login_says_what_to_do_and_is_not_tried_again(relayed, run_sort, options):
    relayed.relay.refusal = lambda command: f"NO Wrong: {command}" if command.startswith("LOGIN") else None
    run_sort(relayed, *options, code=77)
    assert "authorisation code" in run_sort.notices and PASSWORD not in run_sort.notices
    assert sum(command.startswith("LOGIN") for command in relayed.relay.commands) == 1


def test_a_busy_server_is_not_taken_for_a_refusal_when_its_answer_is_withheld(relayed, run_sort):
    relayed.relay.refusal = lambda command: f"NO [UNAVAILABLE] {command}" if command.startswith("LOGIN") else None
    run_sort(relayed, code=75)
    assert PASSWORD not in run_sort.notices


def test_a_run_with_nothing_new_fetches_nothing_and_opens_nothing_for_writing(relayed, run_sort, good_mail):
    relayed.add(INBOX, good_mail())
    run_sort(relayed)
    relayed.relay.commands.clear()
    run_sort(relayed)
    assert "LOGOUT" in relayed.relay.commands
    assert not [command for command in relayed.relay.commands if re.search("FETCH|^SELECT|CLOSE", command)]


def test_a_folder_that_is_listed_but_cannot_be_opened_holds_up_no_other(relayed, run_sort, junk_mail, good_mail):
    relayed.add("Shut", good_mail())
    relayed.add(INBOX, junk_mail())
    relayed.relay.refusal = lambda command: "NO [NOPERM] Denied" if command == 'EXAMINE "Shut"' else None
    assert run_sort(relayed, "--all") == ["moved spam"]
    relayed.relay.refusal = lambda command: "NO Not today" if command == 'EXAMINE "INBOX"' else None
    assert run_sort(relayed, code=75) == [] and "Not today" in run_sort.notices


def test_a_huge_folder_is_listed_in_pieces(relayed, run_sort, junk_mail, monkeypatch):
    monkeypatch.setattr(imap, "_UIDS_IN_REPLY", 2)
    for _ in range(7):
        relayed.add(INBOX, junk_mail())
    relayed.delete(INBOX, relayed.mail(INBOX)[2].content)
    assert run_sort(relayed, "--all") == ["moved spam"] * 6


def test_a_huge_folder_is_followed_on_one_connection(account, junk_mail, monkeypatch):
    monkeypatch.setattr(imap, "_UIDS_IN_REPLY", 2)
    for _ in range(5):
        account.add(INBOX, junk_mail())
    with open_mailbox(account.address, Credentials()) as mailbox:
        inbox = mailbox.folders()[0]

        def listed():
            mailbox.status(inbox)
            return sorted(int(key.partition(":")[2]) for key in mailbox.keys(inbox))

        assert listed() == [1, 2, 3, 4, 5]
        account.add(INBOX, junk_mail())
        assert listed() == [1, 2, 3, 4, 5, 6]
        account.delete(INBOX, account.mail(INBOX)[1].content)
        account.add(INBOX, junk_mail())
        assert listed() == [1, 3, 4, 5, 6, 7]
        account.client.delete_messages([4])
        assert listed() == [1, 3, 5, 6, 7]


def test_accounts_are_kept_apart(account, new_person, run_sort, junk_mail):
    other, message = new_person("dovecot"), junk_mail()
    run_sort(account)
    for person, actions in [(account, ["moved spam"]), (other, [])]:
        person.add(INBOX, message)
        assert run_sort(person) == actions


def test_train_and_eval_read_an_account_by_roles(account, cli, tmp_path, hams, spams):
    folders = {INBOX: hams[:10], account.sent: hams[10:12], account.junk: spams[:10], account.trash: spams[10:13]}
    for folder, messages in folders.items():
        for message in messages:
            account.add(folder, message)
    account.client.select_folder(account.trash)
    account.create("Everything")
    account.client.copy(account.client.search(), "Everything")
    account.add("Everything", hams[20])
    account.add(INBOX, b"Subject: marked as junk\n\nby the mail program\n", "a")
    options = [account.address, "-m", tmp_path / "own.npz", "--password-command", f"echo {PASSWORD}"]
    assert "3 in Gone" in cli("eval", *options).out
    assert "ham 13, spam 10" in cli("train", *options).out
    assert not any("S" in mail.flags for mail in account.mail(INBOX))


def test_a_private_authority_needs_no_extensions_and_the_advice_fits(account, run_sort, monkeypatch):
    def strict(create=ssl.create_default_context):
        contexts.append(context := create())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    contexts = []
    monkeypatch.setattr(ssl, "create_default_context", strict)
    run_sort(account)
    assert contexts[0].check_hostname and not contexts[0].verify_flags & ssl.VERIFY_X509_STRICT
    account.address = account.address.replace("127.0.0.1", "localhost")
    assert run_sort(account, code=69) == [] and "must name this host" in run_sort.notices
