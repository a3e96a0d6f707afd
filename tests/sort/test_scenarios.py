"""Every test here runs on both layouts of Maildir, and on each kind of IMAP server."""

import stat

import nbspam
from nbspam import limits
from nbspam.sort import survey
from nbspam.system import WINDOWS

INBOX = "INBOX"


def fill(person, folder, messages):
    for message in messages:
        person.add(folder, message)


def filed(person, sort, message):
    sort()
    person.add(INBOX, message)
    assert sort() == ["moved spam"]
    return message


def state_files(model):
    return list(model.parent.glob("model.npz.sort-*"))


def test_the_first_run_trains_and_moves_only_what_comes_later(person, sort, run_sort, model, hams, spams, junk_mail):
    model.unlink()
    old, new = junk_mail(), junk_mail()
    fill(person, INBOX, [*hams[:30], old])
    fill(person, person.junk, spams[:30])
    fill(person, person.trash, spams[30:35])
    assert sort() == ["trained"]
    assert run_sort.lines[0]["messages"] == {"ham": 31, "spam": 30}
    assert sort() == [] and old in person.contents(INBOX)
    person.add(INBOX, new := spams[0].replace(b"Message-ID: <", b"Message-ID: <new"))
    assert sort() == ["moved spam"] and new in person.contents(person.junk)
    assert WINDOWS or all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in state_files(model))


def test_a_move_keeps_bytes_flags_and_date_and_is_no_lesson(person, sort, model, junk_mail, good_mail):
    before, doomed = model.read_bytes(), good_mail()
    sort()
    person.add(INBOX, junk_mail(), "FS", days_ago=2)
    person.add(INBOX, junk_mail())
    spams = sorted(mail[:3] for mail in person.mail(INBOX))
    person.add(INBOX, good_mail())
    person.add(INBOX, doomed, "T")
    others = sorted(mail[:3] for mail in person.mail(INBOX) if mail[:3] not in spams)
    assert sort() == ["moved spam"] * 2
    assert sort() == [] and model.read_bytes() == before
    assert sorted(mail[:3] for mail in person.mail(person.junk)) == spams
    assert sorted(mail[:3] for mail in person.mail(INBOX) if "T" not in mail.flags or mail.content == doomed) == others


def test_all_sorts_the_backlog_and_a_dry_run_leaves_the_work(person, sort, model, junk_mail, good_mail):
    spam, missed = junk_mail(), good_mail()
    fill(person, INBOX, [spam, missed])
    assert sort("--dry-run", "--all") == ["moved spam"] and not state_files(model)
    assert sort() == []
    person.move(INBOX, missed, person.junk)
    before = model.read_bytes()
    assert sort("--dry-run", "--all") == ["learned spam", "moved spam"]
    assert person.contents(INBOX) == [spam] and model.read_bytes() == before
    assert sort("--all") == ["learned spam", "moved spam"] and person.contents(INBOX) == []


def test_the_junk_folder_is_created_or_named(new_person, kind, run_sort, junk_mail):
    for options, name in [([], "Junk"), (["--junk", "Odd mail"], "Odd mail")]:
        person = new_person(kind)
        person.add(INBOX, first := junk_mail())
        assert run_sort(person, "--all", *options) == ["moved spam"]
        person.add(INBOX, second := junk_mail())
        assert run_sort(person) == ["moved spam"]
        assert person.contents(name) == sorted([first, second])


def test_the_newest_move_wins_and_rescued_mail_stays(person, sort, model, junk_mail):
    message = filed(person, sort, junk_mail())
    for source, target, label in [
        (person.junk, INBOX, "ham"),
        (INBOX, person.junk, "spam"),
        (person.junk, "Work", "ham"),
    ]:
        person.move(source, message, target)
        assert sort() == [f"learned {label}"]
        assert nbspam.load(model).classify(message).label == label
    person.move("Work", message, INBOX)
    nbspam.forget(message, model=model)
    assert sort("--all") == [] and person.contents(INBOX) == [message]


def test_a_move_by_append_and_delete_teaches_also_with_a_run_between(person, sort, junk_mail):
    message = filed(person, sort, junk_mail())
    person.add(INBOX, copy := b"X-TUID: abcdefghijkl\n" + message)
    assert sort() == [] and person.contents(INBOX) == [copy]
    person.flag(person.junk, message, "T")
    assert sort() == ["learned ham"]
    person.add(person.junk, message)
    person.delete(INBOX, copy)
    assert sort() == ["learned spam"]


def test_deleting_spam_teaches_nothing_and_a_second_delivery_is_no_rescue(person, sort, junk_mail):
    first, second = filed(person, sort, junk_mail()), filed(person, sort, junk_mail())
    person.move(person.junk, first, person.trash)
    person.delete(person.junk, second)
    person.add(INBOX, second.replace(b"by mx.example.com", b"by mx2.example.com"))
    assert sort() == ["moved spam"]
    assert sort() == []


def test_a_second_delivery_can_be_rescued(person, sort, junk_mail):
    first = filed(person, sort, junk_mail())
    person.delete(person.junk, first)
    second = filed(person, sort, first.replace(b"by mx.example.com", b"by mx2.example.com"))
    person.move(person.junk, second, INBOX)
    assert sort() == ["learned ham"] and person.contents(INBOX) == [second]


def test_either_of_two_deliveries_can_be_junked(person, sort, hams, fresh):
    sort()
    for chosen in (0, 1):
        message = fresh(hams[chosen])
        fill(person, INBOX, copies := [b"Received: by mx%d.example.com\n" % n + message for n in (1, 2)])
        assert sort() == []
        person.move(INBOX, copies[chosen], person.junk)
        assert sort() == ["learned spam"]


def test_mail_that_was_answered_archived_or_read_and_kept_is_trained_on(person, sort, run_sort, wait_days, hams, fresh):
    answered, archived, read, unread, old = map(fresh, hams[:5])
    sort()
    fill(person, INBOX, [answered, archived, read, unread])
    assert sort() == []
    person.flag(INBOX, answered, "RS")
    person.flag(INBOX, read, "S")
    person.move(INBOX, archived, "Archive")
    person.add(INBOX, old, "S", days_ago=5)
    assert sort() == ["refreshed ham"] * 3
    wait_days(4)
    assert sort() == ["refreshed ham"] and run_sort.lines[0]["message_id"].encode() in read
    person.move(INBOX, read, person.junk)
    assert sort() == ["learned spam"]


def test_with_too_little_spam_it_says_so_and_learns_until_it_is_safe(person, sort, run_sort, model, hams, spams, fresh):
    model.unlink()
    assert sort() == [] and "too little spam" in run_sort.notices
    for start in (0, 12):
        fill(person, INBOX, hams[start : start + 12] + spams[start : start + 12])
        assert "moved spam" not in sort()
        for spam in spams[start : start + 12]:
            person.move(INBOX, spam, person.junk)
        assert sort().count("learned spam") == 12
    person.add(INBOX, fresh(spams[0]))
    assert sort() == ["moved spam"]


def test_people_the_user_writes_to_are_safe(person, sort, model, junk_mail):
    letter = b"From: me@example.com\nTo: %b\nMessage-ID: <%b>\nSubject: Hello\n\nHow are you?\n"
    person.add(person.sent, letter % (b"old@friend.example", b"1@example.com"))
    sort()
    person.add(person.sent, letter % (b"new@friend.example", b"2@example.com"))
    safe = [junk_mail().replace(b"lin@mail.example", name + b"@friend.example") for name in (b"old", b"new")]
    reply = b"In-Reply-To: <2@example.com>\n" + junk_mail().replace(b"lin@mail.example", b"other@friend.example")
    fill(person, INBOX, [*safe, reply, junk_mail()])
    assert sort().count("moved spam") == 1
    assert person.contents(INBOX) == sorted([*safe, reply])
    assert not any(nbspam.load(model).classify(message).is_spam for message in safe)


def test_new_numbers_and_lost_state_cause_no_move_and_no_lesson(person, sort, model, junk_mail, wait_days, monkeypatch):
    monkeypatch.setattr(survey, "NEWEST_MESSAGES", 1)
    fill(person, INBOX, [junk_mail() for _ in range(3)])
    filed(person, sort, junk_mail())
    before = model.read_bytes()
    for folder in (INBOX, person.junk):
        person.renumber(folder)
        assert sort() == []
    for path in state_files(model):
        path.write_bytes(b"damaged" * 100)
    assert sort() == []
    wait_days(4)
    assert sort() == [] and model.read_bytes() == before and len(person.contents(INBOX)) == 3


def test_old_mail_that_is_restored_to_a_huge_inbox_is_not_new(person, sort, junk_mail, monkeypatch):
    monkeypatch.setattr(survey, "NEWEST_MESSAGES", 1)
    messages = {days: junk_mail() for days in (7, 8, 9)}
    for days, message in messages.items():
        person.add(INBOX, message, days_ago=days)
    sort()
    for message in messages.values():
        person.delete(INBOX, message)
    sort()
    for days, message in messages.items():
        person.add(INBOX, message, days_ago=days)
    person.add(INBOX, new := junk_mail())
    assert sort() == ["moved spam"] and person.contents(person.junk) == [new]


def test_a_renamed_folder_teaches_nothing(person, sort, junk_mail, good_mail, wait_days):
    person.add("Work", good_mail())
    filed(person, sort, junk_mail())
    person.rename(person.junk, "Stuff")
    person.create(person.junk)
    assert sort() == []
    person.rename("Work", "Spam")
    assert sort() == []
    wait_days(4)
    assert sort() == []


def test_old_mail_that_was_never_read_is_followed_too(person, sort, junk_mail, good_mail, monkeypatch):
    monkeypatch.setattr(survey, "NEWEST_MESSAGES", 1)
    person.add("Archive", kept := junk_mail(), days_ago=50)
    person.add(INBOX, missed := good_mail(), days_ago=40)
    person.add(INBOX, good_mail())
    sort()
    person.move("Archive", kept, INBOX)
    person.move(INBOX, missed, person.junk)
    assert sort() == ["learned spam"] and kept in person.contents(INBOX)


def test_mail_that_the_user_brings_back_from_trash_or_a_doubtful_folder_stays(person, sort, junk_mail):
    messages = {person.trash: junk_mail(), "广告邮件": junk_mail()}
    for folder, message in messages.items():
        person.add(folder, message, days_ago=1)
        sort()
        person.move(folder, message, INBOX)
        assert sort() == []
    assert person.contents(INBOX) == sorted(messages.values())


def test_a_message_past_a_limit_stays_and_the_rest_go_on(person, sort, run_sort, junk_mail, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2**17)
    sort()
    fill(person, INBOX, [large := junk_mail() + b"win\n" * 2**16, junk_mail()])
    assert sort() == ["moved spam"] and "larger than" in run_sort.notices
    assert sort() == [] and not run_sort.notices and person.contents(INBOX) == [large]


def test_unsure_mail_has_a_folder_in_which_only_a_move_teaches(person, sort, run_sort, junk_mail, good_mail, wait_days):
    never_sure = ["--min-confidence", "1"]
    sort()
    person.add(INBOX, stays := junk_mail())
    assert sort(*never_sure) == []
    fill(person, INBOX, [good := junk_mail(), bad := junk_mail(), deleted := junk_mail(), kept := good_mail()])
    person.add(INBOX, junk_mail(), "S")
    assert sort(*never_sure, "--unsure", "Maybe spam") == ["moved unsure"] * 4
    assert person.contents(INBOX) == sorted([stays, kept])
    for message in (stays, kept):
        person.delete(INBOX, message)
    person.move("Maybe spam", deleted, person.trash)
    wait_days(4)
    assert sort() == []
    person.move("Maybe spam", good, INBOX)
    person.move("Maybe spam", bad, person.junk)
    assert sorted(sort("--all")) == ["learned ham", "learned spam"] and person.contents(INBOX) == [good]
