"""Debian's Postfix, cut down to loopback and local mailboxes."""

import re
import smtplib
import subprocess
import time
from contextlib import contextmanager

USERS = ("alice", "bob")
_LOCAL_ONLY = """
myhostname = mx.example
mydestination = mx.example
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
default_transport = error
relay_transport = error
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
smtpd_tls_security_level = none
home_mailbox = Maildir/
maillog_file = /var/log/postfix.log
virtual_alias_maps = inline:{ { alice@mx.example = alice@mx.example, bob@mx.example } }
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Postfix:
    """Mail for alice is copied to bob, by an alias that gives duplicates if it is expanded twice."""

    def __init__(self, system):
        self.system = system

    def send(self, recipient, message):
        with smtplib.SMTP("127.0.0.1", local_hostname="client.example", timeout=30) as smtp:
            smtp.sendmail("sender@example.com", f"{recipient}@mx.example", re.sub(rb"\r?\n", b"\r\n", message))

    def queue(self):
        return self.system.start("postqueue -j", stdout=subprocess.PIPE).communicate()[0]

    def delivered(self):
        """Each user's new mail, which is taken out, once the queue is empty."""
        # A message that the filter hands back can slip between two of the queue's folders while they are listed.
        eventually(lambda: self._files() and not self.queue() and not self.queue())
        mail = {}
        for path in self._files():
            mail.setdefault(path.parents[2].name, []).append(path.read_bytes())
            path.unlink()
        return mail

    def _files(self):
        return list(self.system.path("/home").glob("*/Maildir/new/*"))


@contextmanager
def running_postfix(system):
    for user in USERS:
        system.run(f"useradd --create-home {user}")
    system.run("useradd --system nbspam && chown -R nbspam: /var/lib/nbspam")
    for setting in _LOCAL_ONLY.strip().splitlines():
        system.run(f"postconf -e '{setting}'")
    system.run("newaliases && postfix start")
    try:
        yield Postfix(system)
    finally:
        system.run("postfix stop && cat /var/log/postfix.log")
