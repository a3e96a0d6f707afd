import subprocess
import time
from contextlib import contextmanager

import pytest

import nbspam
from nbspam.system import WINDOWS

PATIENCE = 25


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def watching(executable, person, model, junk_mail, *options):
    person.create(person.junk)
    person.add("INBOX", junk_mail())
    command = [executable, "sort", person.address, "-m", model, "--watch", "--all", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "moved\tspam\t" in process.stdout.readline()
            yield process
            process.terminate()
            # Windows has no SIGTERM, and simply ends the process.
            assert process.wait(PATIENCE) == (1 if WINDOWS else 0)
        finally:
            process.kill()


def test_it_files_and_learns_as_mail_comes_and_stops_on_sigterm(person, executable, model, junk_mail):
    with watching(executable, person, model, junk_mail) as process:
        person.add("INBOX", message := junk_mail())
        eventually(lambda: message in person.contents(person.junk))
        assert process.stdout.readline().startswith("moved\tspam\t")
        person.move(person.junk, message, "INBOX")
        assert process.stdout.readline().startswith("learned\tham\t")


@pytest.mark.parametrize("kind", ["bare"])
def test_it_reconnects_with_growing_pauses(person, executable, model, junk_mail):
    with watching(executable, person, model, junk_mail) as process:
        person.relay.refusal = lambda command: "NO [UNAVAILABLE] Later" if command.startswith("LOGIN") else None
        person.relay.hang_up()
        assert [process.stderr.readline()[-8:] for _ in range(2)] == ["in 1 s.\n", "in 2 s.\n"]
        person.relay.refusal = lambda command: None
        person.add("INBOX", message := junk_mail())
        eventually(lambda: message in person.contents(person.junk))


@pytest.mark.parametrize("kind", ["Maildir++", "dovecot"])
def test_a_dry_run_does_not_take_what_it_left_in_the_inbox_for_rescued(person, executable, model, junk_mail):
    with watching(executable, person, model, junk_mail, "--dry-run") as process:
        person.add("INBOX", junk_mail())
        assert process.stdout.readline().startswith("would be moved\tspam\t")
    assert len(person.contents("INBOX")) == 2


@pytest.mark.parametrize("kind", ["Maildir++"])
def test_it_follows_a_base_that_is_trained_again(person, executable, model, samples, tmp_path, junk_mail, good_mail):
    nbspam.learn("ham", b"Subject: Hello\n\nHow are you?\n", model=(personal := tmp_path / "personal.npz"), base=model)
    with watching(executable, person, personal, junk_mail) as process:
        nbspam.train(spam=[samples / "ham"], ham=[samples / "spam"], model=model, fresh=True)
        person.add("INBOX", message := good_mail())
        eventually(lambda: message in person.contents(person.junk))
        assert process.stdout.readline().startswith("moved\tspam\t")
