"""A lesson needs a person's act, or evidence that does not come from a filter."""

import subprocess
import tracemalloc

import pytest

import nbspam
from nbspam.sort import teaching

pytestmark = pytest.mark.parametrize("kind", ["Maildir++", "dovecot"])

INBOX = "INBOX"
FORGED = "Authentication-Results: mx.example; dmarc=fail header.from=example.org\n"


def caught(person, sort, messages):
    person.fill(INBOX, messages)
    return sort().count("moved spam")


@pytest.mark.parametrize("flags", ["", "S"])
def test_what_the_provider_junks_teaches_nothing_even_if_opened(lived_in, sort, model, letters, wait_days, flags):
    sort()
    before = model.read_bytes()
    lived_in.fill(lived_in.junk, letters.many(4, "club", sender="choir@example.org"), flags)
    sort()
    wait_days(4)
    assert sort() == [] and model.read_bytes() == before
    assert caught(lived_in, sort, letters.many(15, "club", sender="choir@example.org")) == 0


def test_nbspams_own_moves_teach_nothing_also_after_a_rescue(lived_in, sort, letters, wait_days):
    sort()
    scams = letters.many(3, "scam")
    assert caught(lived_in, sort, scams) == 3
    lived_in.move(lived_in.junk, scams[0], INBOX)
    assert sort() == ["learned ham"]
    wait_days(4)
    assert sort() == []


def test_a_second_mailbox_is_learned_before_any_of_it_is_filed(lived_in, sort, run_sort, new_person, kind, letters):
    lived_in.fill(lived_in.junk, letters.many(30, "shop"))
    sort()
    second = new_person(kind)
    second.fill(INBOX, letters.many(60, "shop", "work"), "S")
    second.fill(INBOX, letters.many(5, "shop", "work"))
    second.fill(second.junk, letters.many(30, "club"))
    assert run_sort(second, "--all") == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 60, "spam": 30}
    assert caught(second, lambda: run_sort(second), letters.many(5, "club")) == 5


def test_two_first_runs_at_once_are_both_learned(lived_in, new_person, kind, executable, model, letters):
    second = new_person(kind)
    second.fill(INBOX, letters.many(25, "club"), "S")
    second.fill(second.junk, letters.many(25, "shop"))
    runs = [subprocess.Popen([executable, "sort", person.address, "-m", model]) for person in (lived_in, second)]
    assert [process.wait(120) for process in runs] == [0, 0]
    assert nbspam.load(model).sizes == {"ham": 55, "spam": 55}


def test_a_lost_state_does_not_make_a_lesson_of_junk(lived_in, sort, model, letters):
    sort()
    assert caught(lived_in, sort, letters.many(3, "scam")) == 3
    for path in model.parent.glob("*.sort-*"):
        path.unlink()
    assert sort() == []


def test_unread_spam_in_the_inbox_is_not_good_mail(person, sort, run_sort, model, letters, wait_days):
    model.unlink()
    person.fill(INBOX, letters.many(40, "work"), "S", days_ago=10)
    spams = person.fill(INBOX, letters.many(60, "scam"), days_ago=10)
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 40}
    for spam in spams[:22]:
        person.move(INBOX, spam, person.junk)
    wait_days(4)
    assert sort() == ["learned spam"] * 22
    assert caught(person, sort, letters.many(10, "scam")) == 10


@pytest.mark.parametrize(("folder", "one_offs"), [(INBOX, 25), ("Filtered", 0)])
def test_mail_that_is_never_opened_is_good_only_if_its_sender_recurs(
    lived_in, sort, run_sort, letters, wait_days, folder, one_offs
):
    def deliver():
        lived_in.fill(folder, letters.many(3, "shop", sender="news@example.org") + letters.many(one_offs, "club"))
        lived_in.fill(folder, letters.many(3, "club", sender="news@example.org", fields=FORGED))

    deliver()
    assert sort() == ["trained"] and run_sort.lines[0]["messages"]["ham"] == 33
    deliver()
    assert sort() == []
    wait_days(4)
    assert sort() == ["refreshed ham"] * 3 and {line["sender"] for line in run_sort.lines} == {"news@example.org"}


def test_mail_that_is_marked_as_junk_is_not_good(lived_in, sort, run_sort, letters, wait_days):
    lived_in.fill(INBOX, letters.many(5, "scam"), "Sa", days_ago=10)
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 30, "spam": 30}
    lived_in.fill(INBOX, letters.many(2, "club"), "Sa")
    sort()
    wait_days(4)
    assert sort() == []


@pytest.mark.parametrize(("number", "days"), [(8, 0), (1, 1)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_restored_inbox_and_an_emptied_junk_are_no_rescue(lived_in, sort, letters, wait_days, number, days, order):
    sort()
    spams = letters.many(number, "scam")
    assert caught(lived_in, sort, spams) == number
    sort()
    steps = [lambda: lived_in.fill(INBOX, spams, "S"), lambda: [lived_in.delete(lived_in.junk, spam) for spam in spams]]
    for step in steps[::order]:
        step()
        assert sort() == []
        wait_days(days)
    wait_days(4)
    assert sort() == []


@pytest.mark.parametrize("is_one_step", [True, False])
def test_a_rescue_that_rewrites_the_message_is_a_rescue(lived_in, sort, letters, is_one_step):
    sort()
    message = letters.one("scam")
    assert caught(lived_in, sort, [message]) == 1
    lived_in.add(INBOX, rewritten := message.replace(b"To: me@home.example", b"To: <me@home.example>"), "S")
    assert is_one_step or sort() == []
    lived_in.delete(lived_in.junk, message)
    assert sort() == ["learned ham"] and rewritten in lived_in.contents(INBOX)


def test_spam_that_borrows_a_message_id_is_no_rescue(lived_in, sort, letters):
    sort()
    message = letters.one("scam")
    assert caught(lived_in, sort, [message]) == 1
    lived_in.delete(lived_in.junk, message)
    assert caught(lived_in, sort, [message.replace(b"by mx.example", b"by mx2.example") + b"again\n"]) == 1


def test_old_mail_that_turns_up_read_is_not_new(lived_in, sort, letters):
    sort()
    lived_in.add(INBOX, old := letters.one("scam"), "S", days_ago=40)
    lived_in.add(lived_in.junk, letters.one("work"), days_ago=40)
    assert sort("--rescue") == ["refreshed ham"] and old in lived_in.contents(INBOX)


def test_good_mail_that_the_provider_junked_is_reported_once(lived_in, sort, letters):
    sort()
    lived_in.fill(lived_in.junk, [good := letters.one("work"), letters.one("scam"), letters.one("club")])
    assert sort() == ["found ham"] and sort("--rescue") == [] and good in lived_in.contents(lived_in.junk)


def test_rescue_brings_back_nothing_forged_or_junked_by_the_user(lived_in, sort, model, letters):
    sort()
    lived_in.add(INBOX, unwanted := letters.one("work"))
    sort()
    before = model.read_bytes()
    lived_in.fill(lived_in.junk, [good := letters.one("work"), forged := letters.one("work", fields=FORGED)])
    lived_in.add(lived_in.junk, opened := letters.one("work"), "S")
    assert sort("--rescue", "--dry-run").count("moved ham") == 1 and good in lived_in.contents(lived_in.junk)
    assert sorted(sort("--rescue")) == ["found ham", "found ham", "moved ham"]
    assert sort("--rescue") == [] and model.read_bytes() == before and good in lived_in.contents(INBOX)
    for message in (good, unwanted):
        lived_in.move(INBOX, message, lived_in.junk)
    assert sort("--rescue") == ["learned spam"] * 2 and sort("--rescue") == []
    assert {good, forged, opened, unwanted} <= set(lived_in.contents(lived_in.junk))


def test_memory_does_not_grow_with_the_mail_that_is_due(lived_in, sort, letters, wait_days, monkeypatch):
    monkeypatch.setattr(teaching, "_LESSON_BYTES", 2**19)
    monkeypatch.setattr("nbspam.sources.imap._BYTES_IN_FETCH", 2**19)
    sort()
    attachment = b"--b\nContent-Type: image/png\n\n" + b"%b\n" % (b"x" * 1023) * 2**8 + b"--b--\n"
    fields, peaks = "Content-Type: multipart/mixed; boundary=b\n", []
    for number, days in [(4, 2), (44, 0)]:
        lived_in.fill("Photos", [mail + attachment for mail in letters.many(number, "work", fields=fields)], "S", days)
    assert sort() == []
    for number in (4, 44):
        wait_days(2)
        tracemalloc.start()
        assert sort() == ["refreshed ham"] * number
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 10 * len(attachment)


def test_an_automatic_reply_teaches_nothing(lived_in, sort, letters):
    sort()
    away = letters.one("scam", fields="Auto-Submitted: auto-replied\n").replace(b"me@home", b"pest@scam")
    lived_in.add(lived_in.sent, away, "S")
    assert sort() == [] and caught(lived_in, sort, letters.many(2, "scam", sender="pest@scam.example")) == 2


def test_spam_that_recurs_in_a_folder_of_unopened_spam_teaches_nothing(lived_in, sort, letters, wait_days):
    sort()
    lived_in.fill("Filtered", letters.many(3, "scam", sender="deals@example.org") + letters.many(25, "scam"))
    sort()
    wait_days(4)
    assert sort() == []


def test_a_young_model_leaves_out_what_the_provider_junks_if_it_looks_good(person, sort, model, letters):
    model.unlink()
    person.fill(INBOX, letters.many(30, "work"), "S", days_ago=10)
    person.fill(person.junk, letters.many(10, "scam"), days_ago=10)
    sort()
    person.fill(person.junk, letters.many(4, "work", sender="choir@example.org") + letters.many(15, "scam"))
    assert sort().count("refreshed spam") == 15
