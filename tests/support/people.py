"""A person with a mail program, on a Maildir or an IMAP account. Both kinds have the same methods."""

import os
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from imapclient import imap_utf7

_FLAGS = {"S": b"\\Seen", "R": b"\\Answered", "F": b"\\Flagged", "T": b"\\Deleted", "a": b"$Junk"}


class Mail(NamedTuple):
    content: bytes
    flags: str
    date: int
    place: object


class Person:
    junk, trash, sent = "Junk", "Trash", "Sent"

    def contents(self, folder):
        """Of the messages that are not flagged as deleted."""
        return sorted(mail.content for mail in self.mail(folder) if "T" not in mail.flags)

    def fill(self, folder, messages, flags="", days_ago=0):
        for message in messages:
            self.add(folder, message, flags, days_ago)
        return messages

    def find(self, folder, content):
        return next(mail for mail in self.mail(folder) if mail.content == content and "T" not in mail.flags)


class MaildirPerson(Person):
    def __init__(self, top, *, side_by_side=False):
        self.top, self.side_by_side = Path(top), side_by_side
        self.address = str(top)
        self.create("INBOX")

    def path(self, folder):
        if self.side_by_side:
            return self.top / folder
        return self.top if folder == "INBOX" else self.top / f".{folder}"

    def create(self, folder):
        for part in ("cur", "new", "tmp"):
            (self.path(folder) / part).mkdir(parents=True, exist_ok=True)

    def add(self, folder, content, flags="", days_ago=0):
        self.create(folder)
        if "a" in flags:
            (self.path(folder) / "dovecot-keywords").write_text("0 $Junk\n")
        date = int(time.time() - days_ago * 86400)
        name = f"{date}.{uuid.uuid4().hex}.host"
        draft = self.path(folder) / "tmp" / name
        draft.write_bytes(content)
        os.utime(draft, (date, date))
        return draft.rename(self.path(folder) / (f"cur/{name}:2,{flags}" if flags else f"new/{name}"))

    def mail(self, folder):
        paths = [*self.path(folder).glob("new/*"), *self.path(folder).glob("cur/*")]
        return [Mail(p.read_bytes(), p.name.partition(":2,")[2], int(p.stat().st_mtime), p) for p in paths]

    def move(self, source, content, target):
        self.create(target)
        path = self.find(source, content).place
        path.rename(self.path(target) / path.parent.name / path.name)

    def flag(self, folder, content, flags):
        path = self.find(folder, content).place
        path.rename(path.parent.parent / "cur" / f"{path.name.partition(':')[0]}:2,{flags}")

    def delete(self, folder, content):
        self.find(folder, content).place.unlink()

    def rename(self, folder, name):
        self.path(folder).rename(self.path(name))

    def renumber(self, folder):
        for mail in self.mail(folder):
            mail.place.rename(mail.place.with_name(f"{uuid.uuid4().hex}{mail.place.name}"))


class ImapPerson(Person):
    def __init__(self, dovecot, url="imaps://{user}@127.0.0.1:{tls_port}"):
        self.dovecot, self.user = dovecot, f"{uuid.uuid4().hex[:8]}@example.org"
        self.address = url.format(user=self.user, **dovecot._asdict())
        self.client = dovecot.client(self.user)
        # The person's own program uses whatever the server can do, also where that is not advertised.
        self.client.has_capability = lambda name: True

    def create(self, folder):
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)

    def add(self, folder, content, flags="", days_ago=0):
        self.create(folder)
        date = datetime.fromtimestamp(time.time() - days_ago * 86400, UTC)
        self.client.append(folder, content, [_FLAGS[letter] for letter in flags], date)

    def mail(self, folder):
        if not self.client.folder_exists(folder):
            return []
        self.client.select_folder(folder)
        return [
            Mail(
                data[b"BODY[]"].replace(b"\r\n", b"\n"),
                "".join(sorted(letter for letter, flag in _FLAGS.items() if flag in data[b"FLAGS"])),
                int(data[b"INTERNALDATE"].timestamp()),
                uid,
            )
            for uid, data in self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"]).items()
        ]

    def move(self, source, content, target):
        self.create(target)
        self.client.move([self.find(source, content).place], target)

    def flag(self, folder, content, flags):
        self.client.set_flags([self.find(folder, content).place], [_FLAGS[letter] for letter in flags])

    def delete(self, folder, content):
        uids = [self.find(folder, content).place]
        self.client.delete_messages(uids)
        self.client.uid_expunge(uids)

    def rename(self, folder, name):
        self.client.select_folder("INBOX")
        self.client.rename_folder(folder, name)

    def renumber(self, folder):
        """Lose the folder's index, as a restore from backup does, so that it gets a new UIDVALIDITY."""
        before = self.client.folder_status(folder)[b"UIDVALIDITY"]
        self.client.logout()
        top = self.dovecot.maildir(self.user)
        path = top if folder == "INBOX" else top / f".{imap_utf7.encode(folder).decode()}"
        for index in [*path.glob("dovecot.index*"), *top.glob("dovecot.list.index*"), path / "dovecot-uidlist"]:
            index.unlink()
        self.client = self.dovecot.client(self.user)
        self.client.has_capability = lambda name: True
        assert self.client.folder_status(folder)[b"UIDVALIDITY"] != before
