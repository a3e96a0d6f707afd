"""A Dovecot that runs the recipe, as its users and its administrator see it."""

import re
import smtplib
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from imapclient import IMAPClient

import nbspam
from nbspam.bayes.data import Column
from nbspam.store import writing
from nbspam.store.files import replacing
from nbspam.store.loading import read
from tests.support.dovecot import PASSWORD, PATIENCE

SCRIPTS = (
    "/usr/local/lib/sieve/nbspam-user",
    "/etc/dovecot/sieve/nbspam-filter.sieve",
    "/etc/dovecot/sieve/nbspam-learn.sieve",
)


class MailHost(NamedTuple):
    imap_port: int
    lmtp_socket: Path
    models: Path
    """What the recipe calls /var/lib/nbspam."""
    program: Path
    """What the recipe calls /usr/local/bin/nbspam."""
    log: Path


class Account:
    def __init__(self, host, name):
        self.host, self.name = host, name
        self.model = host.models / "users" / f"{name}.npz"
        self.queue = Path(f"{self.model}.queue")
        self.imap = IMAPClient("127.0.0.1", host.imap_port, ssl=False, timeout=PATIENCE)
        self.imap.login(name, PASSWORD)
        self.make_folder("Junk")

    def make_folder(self, folder):
        if not self.imap.folder_exists(folder):
            self.imap.create_folder(folder)

    def receive(self, message):
        with smtplib.LMTP(str(self.host.lmtp_socket), local_hostname="client.example", timeout=PATIENCE) as lmtp:
            lmtp.sendmail("sender@example.com", self.name, re.sub(rb"\r?\n", b"\r\n", message))

    def uids(self, folder):
        self.imap.select_folder(folder)
        return self.imap.search()

    def take(self, folder):
        """Download the folder's messages, and expunge them."""
        uids = self.uids(folder)
        messages = [parts[b"BODY[]"] for parts in self.imap.fetch(uids, ["BODY.PEEK[]"]).values()]
        self.imap.delete_messages(uids)
        self.imap.expunge()
        return messages

    def move(self, source, target):
        self.imap.move(self.uids(source), target)

    def move_by_append(self, source, target):
        for message in self.take(source):
            self.imap.append(target, message)

    def verdict(self, message):
        """The folder in which a new copy arrives, and its stamp."""
        self.take("INBOX"), self.take("Junk")
        self.receive(message)
        ((folder, copy),) = [(folder, copy) for folder in ("INBOX", "Junk") for copy in self.take(folder)]
        return folder, "".join(re.findall(r"(?m)^X-Nbspam: [^\r]*", copy.decode("latin-1")))

    def lessons(self):
        """The labels in the history, oldest first, once the queue is empty."""
        deadline = time.monotonic() + 4 * PATIENCE
        while any(self.queue.glob("[0-9]*")):
            assert time.monotonic() < deadline, self.host.log.read_text()
            time.sleep(0.05)
        return [event.label for event in reversed(nbspam.history(self.model))] if self.model.exists() else []


def write_at_token_bound(model, path):
    """Copy a model, and fill it with tokens that no message has. Training one of that size would take minutes."""
    data = read(str(model))
    layer, total = data.trained, data.settings.max_tokens
    added = total - len(layer.keys)
    keys = np.concatenate([layer.keys.array(), np.random.default_rng(0).integers(2**64, size=added, dtype=np.uint64)])
    order = keys.argsort()
    lines = np.array([*bytes(layer.text.read()).splitlines(keepends=True), b"made up\n"], object)
    layer = layer._replace(
        keys=Column.of(keys[order]),
        families=Column.of(np.pad(layer.families.array(), (0, added))[order]),
        counts=Column.of(np.pad(layer.counts.array(), ((0, 0), (0, added)), "edge").take(order, axis=1)),
        text=Column.of_bytes(b"".join(lines.take(order, mode="clip"))),
    )
    with replacing(str(path)) as draft:
        writing.write(draft, data._replace(trained=layer), str(path))
