"""`status` and `why`, and the record of verdicts behind them."""

import os
import re
import shlex
from pathlib import Path

import pytest

from nbspam.store import state
from nbspam.store.files import model_path
from nbspam.system import WINDOWS


@pytest.fixture
def owner(desktop, new_account):
    person = new_account("no SPECIAL-USE" if WINDOWS else "Maildir++")
    desktop("setup", person.address, "--yes", "--no-service")
    return person


def stored():
    (path,) = map(Path, state.state_paths(model_path()))
    return path


def test_status_counts_what_came_and_what_the_user_put_right(desktop, owner, letters, wait_days):
    owner.fill("INBOX", letters.many(2, "scam"))
    desktop("sort")
    wait_days(10)
    good, spam = owner.fill("INBOX", letters.many(4, "work")), owner.fill("INBOX", letters.many(3, "scam"))
    desktop("sort")
    owner.move("INBOX", good[0], "Junk")
    owner.move("Junk", spam[0], "INBOX")
    desktop("sort")
    (status,) = desktop.status()
    assert status["last_7_days"] == {"arrived": 7, "junked": 3, "unsure": 0, "rescued": 1, "missed": 1}
    assert status["last_30_days"] == status["last_7_days"] | {"arrived": 9, "junked": 5}
    assert re.search(r"last 7 days +7 +3 +0 +1 +1", desktop("status"))


def test_good_mail_in_junk_is_worth_a_look_until_it_is_moved(desktop, owner, letters):
    owner.add("Junk", lost := letters.one("work", sender="ann@example.org"))
    owner.add("INBOX", letters.one("work"))
    desktop("sort")
    assert [mail["sender"] for mail in desktop.status()[0]["worth_a_look"]] == ["ann@example.org"]
    owner.move("Junk", lost, "INBOX")
    desktop("sort")
    assert desktop.status()[0]["worth_a_look"] == []


def test_unsure_mail_is_counted_for_a_mailbox_that_was_never_set_up(desktop, new_person, model, unsure):
    person = new_person("Maildir++")
    desktop("sort", person.address, "-m", model)
    person.add("INBOX", unsure)
    desktop("sort", person.address, "-m", model, "--unsure", "Doubt")
    (status,) = desktop.status("-m", model)
    assert (status["account"], status["last_7_days"]["unsure"]) == (person.address, 1)
    assert status["worth_a_look"][0]["folder"] == ".Doubt"


def test_status_says_that_too_little_is_known(desktop, new_person, letters):
    person = new_person("Maildir++")
    assert "too little" in desktop("setup", person.address, "--yes")
    person.add("INBOX", letters.one("scam", sender="x@bad.example"))
    desktop("sort")
    assert "20 spams" in desktop.status()[0]["fault"] and "too little" in desktop("why", "bad.example")


def test_why_gives_the_reasons_of_the_time_and_a_command_that_works(desktop, owner, letters):
    sender = "-x$id&'@shop.example"
    owner.add("INBOX", letters.one("scam", sender=f"商店 <{sender}>"))
    desktop("sort")
    shown = desktop("why", "商店", "SHOP")
    assert "moved it to" in shown and re.search(r"phrase +\w.* \+\d", shown)
    assert sender in desktop(*shlex.split(shown.rpartition(": nbspam ")[2]))
    assert desktop("why", "商店", "SHOP") == shown
    owner.add("INBOX", letters.one("scam", sender=sender))
    desktop("sort")
    assert re.search(r"(?s)left it in the inbox.*you allow.*nbspam block", desktop("why", "shop.example"))
    assert "no mail" in desktop("why", "nobody", code=66)


def test_a_subject_cannot_steer_the_terminal(desktop, owner):
    owner.add("Junk", b"From: a@b.example\nSubject: =?utf-8?q?budget_=1B[2J_[bold]?=\n\nroadmap hiring budget\n")
    desktop("sort")
    for shown in (desktop("why", "budget"), desktop("status")):
        assert "\x1b" not in shown and "[bold]" in shown


def test_the_record_is_private_holds_no_whole_message_and_ages(desktop, owner, wait_days):
    owner.add("INBOX", b"From: ann@example.org\nSubject: Confidential\n\nbudget hiring deadline\n")
    desktop("sort")
    assert stored().stat().st_mode & 0o077 == 0
    assert b"Confidential" in stored().read_bytes() and b"deadline" not in stored().read_bytes()
    wait_days(31)
    desktop("sort")
    assert b"Confidential" not in stored().read_bytes()


def test_the_record_keeps_only_the_newest(desktop, owner, letters, monkeypatch):
    monkeypatch.setattr(state, "_MOST_VERDICTS", 3)
    owner.fill("INBOX", letters.many(5, "work"))
    desktop("sort")
    assert desktop.status()[0]["last_7_days"]["arrived"] == 3


def test_a_dry_run_leaves_no_record(desktop, owner, letters):
    owner.add("INBOX", letters.one("scam"))
    assert desktop("sort", "--dry-run").startswith("would be moved")
    assert desktop.status()[0]["last_7_days"]["arrived"] == 0


def test_a_terminal_gets_one_line_for_ordinary_training(desktop, owner, letters, monkeypatch):
    owner.fill("Sent", letters.many(2, "work"))
    assert [line.split("\t")[::7] for line in desktop("sort").splitlines()] == [["refreshed", owner.address]] * 2
    owner.fill("Sent", letters.many(3, "work"))
    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    assert desktop("sort") == f"nbspam: {owner.address}: messages taken as ordinary training: 3.\n"
