"""Whatever stops a run, the next one loses no message, leaves no duplicate and forgets no lesson."""

import os
import signal
import sys
from itertools import count

import pytest

import nbspam
from nbspam import cli
from nbspam.store.state import locked, state_path

# The functions after which a file or the server has changed.
EFFECTS = {"commit", "_teach", "_train", "move", "copy", "add_flags", "finish_move", "_make_folder", "create_folder"}


@pytest.fixture
def scene(new_person, run_sort, model, sample_model, junk_mail, spam, hams, fresh):
    """A mailbox with work of every kind waiting, and a function that checks that all of it gets done."""

    def prepare(kind):
        model.write_bytes(sample_model.read_bytes())
        person, rescued, missed = new_person(kind), junk_mail(), fresh(hams[0])
        person.add(person.junk, rescued)
        person.add("INBOX", missed)
        run_sort(person)
        person.move(person.junk, rescued, "INBOX")
        person.move("INBOX", missed, person.junk)
        twins = [fresh(spam)] * 2
        for twin in twins:
            person.add("INBOX", twin)

        def check():
            run_sort(person)
            assert [mail.content for mail in person.mail("INBOX")] == [rescued]
            assert person.contents(person.junk) == sorted([missed, *twins])
            assert run_sort(person) == []
            lessons = [("ham", rescued), ("spam", missed), ("spam", twins[0])]
            actions = [nbspam.learn(label, message, model=model)[0].action for label, message in lessons]
            assert actions == ["known", "known", "learned"]

        return person, check

    return prepare


def killed_run(person, model, effects):
    """Run in a child that dies after that many effects. Returns whether it did die."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0
    done = count()

    def watch(frame, event, builtin):
        name = builtin.__name__ if event == "c_return" else frame.f_code.co_name if event == "return" else None
        if name in EFFECTS and is_ours(frame) and next(done) == effects:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(watch)
        os._exit(cli.run(["sort", person.address, "-m", str(model)]))
    finally:
        os._exit(1)


def is_ours(frame):
    return frame.f_globals["__name__"].startswith(
        ("nbspam.sort", "nbspam.store.state", "nbspam.sources.mail", "nbspam.sources.imap", "imapclient")
    )


@pytest.mark.parametrize("kind", ["Maildir++", "dovecot", "no MOVE"])
def test_a_kill_after_each_effect(kind, scene, model):
    for effects in count():
        person, check = scene(kind)
        was_killed = killed_run(person, model, effects)
        check()
        if not was_killed:
            break
    assert effects > 8


@pytest.mark.parametrize("kind", ["bare", "relayed", "relayed, no MOVE"])
def test_a_cut_after_each_imap_command(kind, scene, run_sort):
    for number in count():
        person, check = scene(kind)
        relay = person.relay
        relay.commands, relay.cut_after = [], number
        run_sort(person, code=None)
        assert "internal error" not in run_sort.notices
        sent, relay.cut_after = len(relay.commands), None
        check()
        if sent <= number:
            break
    assert number > 20


@pytest.mark.parametrize("kind", ["Maildir++", "dovecot", "no MOVE"])
def test_a_rescue_after_a_kill_is_not_undone(kind, new_person, run_sort, model, sample_model, junk_mail):
    for effects in count():
        model.write_bytes(sample_model.read_bytes())
        person, message = new_person(kind), junk_mail()
        run_sort(person)
        person.add("INBOX", message)
        was_killed = killed_run(person, model, effects)
        if person.contents("Junk"):
            person.move("Junk", message, "INBOX")
            assert run_sort(person) == ["learned ham"] and len(person.contents("INBOX")) == 1
        else:
            assert run_sort(person) == ["moved spam"]
        if not was_killed:
            break


def test_a_refused_move_is_an_error_and_is_tried_again(new_person, run_sort, junk_mail):
    person = new_person("bare")
    person.create(person.junk)
    run_sort(person)
    person.add("INBOX", message := junk_mail())
    person.relay.refusal = lambda command: "NO [OVERQUOTA] Full" if command.startswith("UID COPY") else None
    assert run_sort(person, code=73) == [] and "OVERQUOTA" in run_sort.notices
    assert person.contents("INBOX") == [message]
    person.relay.refusal = lambda command: None
    assert run_sort(person) == ["moved spam"]


def test_a_message_that_makes_the_server_hang_up_holds_up_no_other(new_person, run_sort, junk_mail):
    person = new_person("dovecot")
    run_sort(person)
    for _ in range(3):
        person.add("INBOX", junk_mail())
    person.client.select_folder("INBOX")
    file = min((person.dovecot.maildir(person.user) / "cur").iterdir())
    file.chmod(0)
    assert run_sort(person) == ["moved spam"] * 2 and "cannot read" in run_sort.notices
    assert run_sort(person) == [] and not run_sort.notices
    file.chmod(0o600)
    assert run_sort(person) == ["moved spam"]


def test_two_runs_do_not_both_act(new_person, run_sort, model, junk_mail):
    person = new_person("Maildir++")
    person.add("INBOX", junk_mail())
    with locked(state_path(str(model), person.address), wait=False):
        assert run_sort(person, "--all") == [] and "another nbspam" in run_sort.notices
    assert run_sort(person, "--all") == ["moved spam"]
