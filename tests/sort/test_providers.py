"""What providers are known to do, played by a relay in front of a Dovecot."""

import re
import time

import pytest

from nbspam.sort import session

pytestmark = pytest.mark.parametrize("kind", ["bare", "relayed"])

INBOX = "INBOX"
THROTTLED = ["BAD Request is throttled. Suggested Backoff Time: 900 milliseconds", "NO [UNAVAILABLE] Try again later"]


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


def refuse(person, pattern, answer, times=10**6):
    left = iter(range(times))
    person.relay.refusal = lambda command: re.search(pattern, command) and next(left, None) is not None and answer


class Enough(BaseException):
    """Ends a watch."""


def end(*_):
    raise Enough


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("NO Login fail. Password is incorrect, or system is busy", [120, 240, 480, 960, 1920, 3600, 3600]),
        ("NO [ALERT] Too many simultaneous connections. (Failure)", [1, 2, 4, 8, 16, 32, 64]),
    ],
)
def test_a_login_that_worked_before_is_tried_again(person, sort, pauses, junk_mail, monkeypatch, answer, expected):
    sort()
    person.add(INBOX, junk_mail())
    refuse(person, "^LOGIN", answer, times=7)
    monkeypatch.setattr(session.ModelFile, "sizes", lambda _: {"spam": 99, "ham": 99})
    monkeypatch.setattr("nbspam.sources.imap.Imap.wait", end)
    with pytest.raises(Enough):
        sort("--watch")
    assert pauses == expected and person.contents(INBOX) == []


@pytest.mark.parametrize("answer", THROTTLED)
def test_a_short_throttle_is_waited_out(lived_in, sort, run_sort, pauses, answer):
    refuse(lived_in, "BODY", answer, times=3)
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 30, "spam": 30}
    assert pauses == [1, 2, 4] and not run_sort.notices


@pytest.mark.parametrize("answer", [*THROTTLED, "NO Something went wrong"])
@pytest.mark.parametrize("part", ["BODY", "FETCH"])
def test_a_long_throttle_ends_the_run_and_the_next_makes_it_good(lived_in, sort, run_sort, pauses, answer, part):
    refuse(lived_in, part, answer)
    assert sort(code=75) == []
    refuse(lived_in, part, answer, times=0)
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 30, "spam": 30}


def test_a_few_messages_that_are_not_sent_are_learned_later(lived_in, sort, run_sort, pauses):
    refuse(lived_in, r"FETCH (\S*,)?[12][, ].*BODY", THROTTLED[1])
    assert sort(code=75) == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 28, "spam": 28}
    assert "cannot read" not in run_sort.notices
    assert sort() == []
    refuse(lived_in, "", "", times=0)
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 2, "spam": 2}


def test_a_search_that_answers_with_every_message_teaches_nothing(person, sort, good_mail, wait_days):
    person.relay.reword_command = lambda line: re.sub(rb"(SEARCH.*)\b(?:ANSWERED|SEEN|KEYWORD \S+)", rb"\1ALL", line)
    sort()
    person.add(INBOX, good_mail())
    assert sort() == []
    wait_days(4)
    assert sort() == []


def test_with_no_uidnext_an_unchanged_folder_is_not_listed(person, sort, good_mail, junk_mail):
    person.relay.reword_answer = lambda line: re.sub(rb"^\* OK \[UIDNEXT.*\n| ?UIDNEXT \d+", b"", line)
    person.fill("Work", [good_mail()])
    person.add(INBOX, first := good_mail())
    sort()
    person.relay.commands.clear()
    assert sort() == [] and not [command for command in person.relay.commands if "UNDELETED" in command]
    person.delete(INBOX, first)
    person.add(INBOX, junk_mail())
    assert sort() == ["moved spam"]


def test_status_is_never_asked_of_the_open_folder(person, sort, junk_mail, monkeypatch):
    looks = iter([junk_mail(), junk_mail()])
    monkeypatch.setattr(session, "_LOOK_SECONDS", 0.01)
    run = session.Pass.run
    monkeypatch.setattr(session.Pass, "run", lambda self: (run(self), person.add(INBOX, next(looks, None) or end())))
    with pytest.raises(Enough):
        sort("--watch")
    opened = None
    for verb, _, rest in (command.partition(" ") for command in person.relay.commands):
        opened = rest if verb in ("SELECT", "EXAMINE") else opened
        assert verb != "STATUS" or not rest.startswith(f"{opened} ")
    assert len(person.contents(person.junk)) == 2


@pytest.mark.parametrize("view", ["All Mail", "Something in another language"])
def test_deleting_teaches_nothing_where_a_view_still_shows_the_mail(lived_in, sort, letters, wait_days, view):
    lived_in.create(view)
    sort()
    for message in (deleted := letters.many(3, "club", sender="pest@example.org")):
        lived_in.add(INBOX, message, "S")
        lived_in.add(view, message, "S")
    assert sort() == []
    for message in deleted:
        lived_in.delete(INBOX, message)
    assert sort() == []
    wait_days(4)
    assert sort() == []


def test_spam_that_is_deleted_into_all_mail_is_not_rescued(lived_in, sort, letters):
    lived_in.create("All Mail")
    sort()
    lived_in.move(lived_in.junk, lived_in.contents(lived_in.junk)[0], "All Mail")
    assert sort() == []


def test_all_mail_gives_only_its_archive_and_nothing_is_fetched_twice(lived_in, sort, run_sort, letters):
    lived_in.fill(lived_in.trash, letters.many(5, "scam", sender="pest@example.org"), "S", days_ago=20)
    lived_in.fill("All Mail", letters.many(3, "club", sender="choir@example.org"), "S", days_ago=30)
    for folder in (INBOX, lived_in.trash):
        lived_in.client.select_folder(folder)
        lived_in.client.copy(lived_in.client.search(), "All Mail")
    assert sort() == ["trained"] and run_sort.lines[0]["messages"] == {"ham": 33, "spam": 30}
    assert sum(command.count(",") + 1 for command in lived_in.relay.commands if "BODY" in command) == 63


def test_a_login_that_never_worked_leaves_no_state(person, sort, model):
    refuse(person, "^LOGIN", "NO Wrong")
    assert sort(code=77) == [] and not list(model.parent.glob("*.sort*"))
