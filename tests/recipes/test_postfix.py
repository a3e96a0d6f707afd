"""The content filter, in a real Postfix."""

import re

import pytest

from tests.delivery.pages import block
from tests.recipes.postfix import eventually, running_postfix


@pytest.fixture(scope="module")
def postfix(system):
    system.save("/usr/local/bin/nbspam-postfix", 0o755)
    stock = system.path("/etc/postfix/master.cf").read_text()
    system.write("/etc/postfix/master.cf", re.sub(r"(?m)^smtp +inet .*\n", block("/etc/postfix/master.cf"), stock))
    with running_postfix(system) as running:
        yield running


def stamps(mail):
    return {user: [re.findall(rb"(?m)^X-Nbspam: (\w+)", copy) for copy in copies] for user, copies in mail.items()}


def test_mail_is_stamped_and_a_forged_stamp_is_removed(postfix, ham):
    postfix.send("bob", b"X-Nbspam: spam; forged\n" + ham)
    mail = postfix.delivered()
    assert stamps(mail) == {"bob": [[b"ham"]]} and mail["bob"][0].endswith(ham.partition(b"\n\n")[2])


def test_each_member_of_an_alias_gets_one_copy(postfix, spam):
    postfix.send("alice", spam)
    assert stamps(postfix.delivered()) == {"alice": [[b"spam"]], "bob": [[b"spam"]]}


def test_mail_waits_in_the_queue_while_nbspam_cannot_run(system, postfix, spam):
    system.run("chmod a-x /usr/local/bin/nbspam")
    postfix.send("bob", spam)
    eventually(lambda: b'"deferred"' in postfix.queue())
    system.run("chmod a+x /usr/local/bin/nbspam && postqueue -f")
    assert stamps(postfix.delivered()) == {"bob": [[b"spam"]]}
