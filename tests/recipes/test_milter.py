"""spamass-milter between a real Postfix and the server."""

import re
import subprocess
from contextlib import contextmanager

import pytest

from tests.delivery.pages import block
from tests.recipes.postfix import running_postfix

FORGED = b"X-Spam-Flag: YES\nX-Spam-Level: *****\nX-Spam-Status: Yes, score=50\nX-Nbspam: spam;\n"


@pytest.fixture(scope="module")
def postfix(system):
    system.save("/etc/default/spamass-milter")
    system.write(
        "/etc/postfix/main.cf", system.path("/etc/postfix/main.cf").read_text() + block("/etc/postfix/main.cf")
    )
    system.run("/etc/init.d/spamass-milter start")
    with running_postfix(system) as running:
        yield running
    system.run("/etc/init.d/spamass-milter stop")


@contextmanager
def serving(system, options=""):
    """Does what systemd would for the unit, with the milter's group."""
    command = re.search(r"(?m)^ExecStart=(.*)", block("/etc/systemd/system/nbspam.service"))[1]
    system.run("install -d -o nbspam /run/nbspam")
    as_user = "setpriv --reuid nbspam --regid spamass-milter --clear-groups"
    with system.start(f"exec {as_user} {command} {options}", stderr=subprocess.PIPE) as server:
        try:
            assert b"listening" in server.stderr.readline()
            yield
        finally:
            server.terminate()


def verdicts(mail):
    fields = rb"(?m)^X-(?:Nbspam|Spam-\w+): [\w*]+"
    return {user: [sorted(re.findall(fields, copy)) for copy in copies] for user, copies in mail.items()}


SPAM, HAM = [b"X-Spam-Flag: YES", b"X-Spam-Status: Yes"], [b"X-Spam-Status: No"]


def test_each_member_of_an_alias_gets_one_flagged_copy_of_spam(system, postfix, spam):
    with serving(system):
        postfix.send("alice", spam)
    assert verdicts(postfix.delivered()) == {"alice": [SPAM], "bob": [SPAM]}


@pytest.mark.parametrize("forged", [b"", FORGED, FORGED * 2])
def test_ham_is_not_flagged_even_if_forged(system, postfix, ham, forged):
    with serving(system):
        postfix.send("bob", forged + ham)
    assert verdicts(postfix.delivered()) == {"bob": [HAM]}


def test_the_recipients_personal_model_judges(system, postfix, ham):
    system.path("/tmp/message.eml").write_bytes(ham)
    with serving(system, "--users /var/lib/nbspam/users --allow-tell"):
        system.run("spamc -U /run/nbspam/nbspam.sock -u bob -L spam < /tmp/message.eml")
        postfix.send("bob", ham)
        assert verdicts(postfix.delivered()) == {"bob": [SPAM]}
        postfix.send("alice", ham)
        assert verdicts(postfix.delivered())["alice"] == [HAM]


def test_mail_arrives_unflagged_while_the_server_is_down(postfix, spam):
    postfix.send("bob", FORGED + spam)
    assert verdicts(postfix.delivered()) == {"bob": [[]]}
