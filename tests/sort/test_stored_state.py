"""The state that version 0.2.0 stored opens whole.

`state-0.2.0.sqlite` is what that version left after `live`, with a model of the sample corpus and the clock at `NOW`.
"""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from nbspam.store.state import recollect, state_path
from tests.support.people import MaildirPerson

STORED = Path(__file__).with_name("state-0.2.0.sqlite")
NOW = 1_790_000_000
PITCH = "Congratulations! You have won the lottery. Claim your cash prize now, and send us your bank details."
NOTES = "Here are the notes from the meeting. Can we go through the draft on Friday?"


def letter(name, body):
    fields = f"Received: by mx id {name}\nFrom: {name}@example.org\nTo: to-{name}@example.org\nMessage-ID: <{name}@id>"
    return f"{fields}\nSubject: {body[:30]}\n\n{body}\n".encode()


def put(person, folder, name, body):
    person.create(folder)
    path = person.path(folder) / "cur" / f"{name}:2,S"
    path.write_bytes(letter(name, body))
    os.utime(path, (NOW, NOW))


def live(person, sort):
    """Without a `sort` that moves, the same files end in the same places."""

    def file(name):
        for path in person.top.glob(f"**/{name}*"):
            path.rename(person.path("Odd") / "cur" / f"{name}-filed:2,S")

    put(person, "Odd", "old", PITCH)
    put(person, "INBOX", "backlog", PITCH)
    sort("--junk", "Odd")
    for name, body in [("kept", NOTES), ("rescued", PITCH), ("missed", NOTES)]:
        put(person, "INBOX", name, body)
    sort()
    file("rescued")
    person.move("Odd", letter("rescued", PITCH), "INBOX")
    sort()
    put(
        person,
        "INBOX",
        "doubted",
        "Cheap pills, limited offer! Click here to order now and save 80% with free shipping.",
    )
    sort("--min-confidence", "0.6")
    file("doubted")
    sort()


@pytest.fixture
def upgraded(tmp_path, model, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW + 60)
    person = MaildirPerson(tmp_path / "Mail")
    live(person, lambda *options: None)
    with closing(sqlite3.connect(shutil.copy(STORED, state_path(str(model), person.address)))) as database, database:
        # A Maildir's folder is known by its inode, which no test can choose.
        for name in ("INBOX", ".Odd"):
            inode = person.path(name.lstrip(".")).stat().st_ino
            database.execute("UPDATE folders SET generation = ? WHERE name = ?", [str(inode), name])
    return person


def test_nothing_is_taken_for_new_and_the_junk_folder_is_remembered(upgraded, run_sort):
    put(upgraded, "INBOX", "new", PITCH)
    assert run_sort(upgraded) == ["moved spam"] and letter("new", PITCH) in upgraded.contents("Odd")


def test_moves_made_across_the_upgrade_teach(upgraded, run_sort):
    upgraded.move("INBOX", letter("missed", NOTES), "Odd")
    upgraded.move("Odd", letter("old", PITCH), "INBOX")
    assert {"learned ham", "learned spam"} <= set(run_sort(upgraded))


def test_rescued_mail_stays_and_waiting_mail_settles(upgraded, run_sort, wait_days):
    assert run_sort(upgraded, "--all") == ["moved spam"] and letter("rescued", PITCH) in upgraded.contents("INBOX")
    wait_days(4)
    run_sort(upgraded)
    assert {line["message_id"] for line in run_sort.lines if line["label"] == "ham"} == {"kept@id", "missed@id"}


def test_training_still_knows_what_nobody_confirmed(upgraded, model):
    unconfirmed, junk_folders = recollect(str(model))
    assert len(unconfirmed) == 1 and list(junk_folders.values()) == [".Odd"]
