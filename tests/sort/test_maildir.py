"""What only a Maildir has, and what needs no second kind of mailbox."""

import os
import subprocess
import sys

import pytest

import nbspam
from nbspam.bayes import verdict
from nbspam.bayes.corpus import UNCONFIRMED
from nbspam.mail import message as mail
from nbspam.sources import maildir
from tests.support.dovecot import PASSWORD
from tests.support.programs import program

INBOX = "INBOX"
MBSYNC = """
IMAPStore far
Host 127.0.0.1
Port {port}
User {user}
Pass {password}
SSLType None
AuthMechs LOGIN

MaildirStore near
Path {top}/
Inbox {top}/INBOX
SubFolders Verbatim

Channel all
Far :far:
Near :near:
Patterns *
Create Both
Expunge Both
CopyArrivalDate yes
MaxSize 20k
SyncState *
"""


@pytest.fixture
def local(new_person):
    return new_person("Maildir++")


@pytest.fixture
def synchronised(new_person, tmp_path):
    """An account, its Maildir, and a function that runs mbsync on them."""
    far, near = new_person("no SPECIAL-USE"), new_person("mbsync")
    config = tmp_path / "mbsyncrc"
    config.write_text(MBSYNC.format(port=far.dovecot.port, user=far.user, password=PASSWORD, top=near.top))

    def synchronise():
        done = subprocess.run([program("mbsync", "isync"), "-c", config, "-a"], capture_output=True, timeout=60)
        assert done.returncode == 0 and b"rror" not in done.stderr, done.stderr

    return far, near, synchronise


def test_mbsync_carries_moves_both_ways(synchronised, run_sort, junk_mail, good_mail):
    (far, near, synchronise), spam, ham = synchronised, junk_mail(), good_mail()
    # Its UID in Junk is the one that the spam has in the inbox.
    far.add("Junk", junk_mail())
    synchronise()
    run_sort(near)
    for message in (spam, ham):
        far.add(INBOX, message, days_ago=1)
    date = far.find(INBOX, spam).date
    synchronise()
    assert run_sort(near) == ["moved spam"]
    synchronise()
    assert run_sort(near) == [] and far.contents(INBOX) == [ham] and len(far.contents("Junk")) == 2
    assert far.mail("Junk")[-1].date == date
    far.move("Junk", far.mail("Junk")[-1].content, INBOX)
    synchronise()
    assert run_sort(near) == ["learned ham"]


def test_mbsyncs_placeholder_never_takes_the_place_of_the_message(synchronised, run_sort, junk_mail):
    far, near, synchronise = synchronised
    run_sort(near)
    far.add(INBOX, large := junk_mail() + b"win\n" * 2**13)
    synchronise()
    assert b"[placeholder]" in near.contents(INBOX)[0]
    run_sort(near, "--min-confidence", "0.6")
    synchronise()
    assert far.contents(INBOX) == [large]


def test_a_moved_name_loses_only_the_synchronisers_fields(local, run_sort, junk_mail):
    (local.top / "cur" / "1700000000_1.7.host,U=12,FMD5=7e33429f656f1e6e9d79b29c3f82c57e,S=9:2,FSa").write_bytes(
        junk_mail()
    )
    run_sort(local, "--all")
    (moved,) = (local.top / ".Junk" / "cur").iterdir()
    assert moved.name.startswith("1700000000_1.7.host") and moved.name.partition(",")[2] == "S=9:2,FSa"


def test_odd_files_hold_up_nothing(local, run_sort, junk_mail):
    run_sort(local)
    new = local.top / "new"
    os.mkfifo(new / "pipe")
    (new / "folder").mkdir()
    (new / "link").symlink_to("nowhere")
    (new / "empty").touch()
    (new / os.fsdecode(b"\xff\n")).write_bytes(junk_mail())
    assert run_sort(local) == ["moved spam"] and run_sort(local) == []


def test_text_from_mail_cannot_break_a_line(local, cli, model, junk_mail):
    local.add(INBOX, junk_mail().replace(b"Subject: ", b"Subject: =?utf-8?q?=1B[2J=0A=09?= "))
    (line,) = cli("sort", local.address, "--all", "-m", model).out.splitlines()
    assert line.count("\t") == 7 and "\\x1b[2J" in line


@pytest.mark.parametrize("name", ["INBOX", "Trash", "../outside"])
def test_some_folders_cannot_be_junk(local, run_sort, junk_mail, name):
    local.create("Trash")
    local.add(INBOX, junk_mail())
    assert run_sort(local, "--all", "--junk", name, code=64) == [] and len(local.mail(INBOX)) == 1
    assert run_sort(local, "--all") == ["moved spam"]


@pytest.mark.parametrize("kind", ["Maildir++", "mbsync"])
def test_one_folder_of_a_mailbox_is_refused(person, run_sort):
    person.address = str(person.path(INBOX if person.side_by_side else "Junk"))
    assert run_sort(person, code=64) == [] and f"Give all of it: {person.top}" in run_sort.notices


def test_a_change_within_one_tick_of_the_clock_is_not_missed(local, run_sort, junk_mail, monkeypatch):
    times = maildir._change_times(local.address)
    monkeypatch.setattr(maildir, "_change_times", lambda path: times)
    monkeypatch.setattr(maildir, "_FINE_TICK", 3600)
    run_sort(local)
    local.add(INBOX, junk_mail())
    assert run_sort(local) == ["moved spam"]


def test_a_run_with_nothing_new_lists_no_mail_and_loads_no_model(local, run_sort, model, good_mail, wait_days):
    local.add(INBOX, good_mail())
    wait_days(1 / 24)
    run_sort(local)
    script = """if True:
        import sys, time
        from nbspam import cli
        from nbspam.sources.maildir import Maildir
        later, Maildir.keys = time.time() + 3700, None
        time.time = lambda: later
        print(cli.run(sys.argv[1:]), *sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", script, "sort", local.address, "-m", model], capture_output=True)
    code, *modules = done.stdout.decode().split()
    assert code == "0" and not {"numpy", "imapclient", "nbspam.mail.message", "nbspam.store.loading"} & set(modules)


def test_training_again_leaves_out_what_nobody_confirmed(local, run_sort, cli, model, hams, spams, fresh, monkeypatch):
    for folder, messages in [(INBOX, hams[:30]), ("Odd", spams[:30])]:
        for message in messages:
            local.add(folder, message)
    run_sort(local, "--junk", "Odd")
    for bar, message in [(0, spams[0]), (1e9, spams[1])]:
        monkeypatch.setattr(verdict, "BEYOND_DOUBT", bar)
        local.add(INBOX, fresh(message))
        assert run_sort(local) == ["moved spam"]
    assert "ham 30, spam 31" in cli("train", local.address, "-m", model).out


def test_a_base_stands_in_until_there_is_a_lesson(local, run_sort, model, sample_model, junk_mail, good_mail):
    model.unlink()
    local.add(INBOX, good_mail())
    local.add(INBOX, message := junk_mail())
    assert run_sort(local, "--all", "--base", str(sample_model)) == ["moved spam"] and not model.exists()
    local.move("Junk", message, INBOX)
    assert run_sort(local, "--base", str(sample_model)) == ["learned ham"] and model.exists()


def test_a_providers_filter_confirms_nothing_in_the_inbox(local, run_sort, model, junk_mail):
    model.unlink()
    local.add("Junk", junk_mail())
    run_sort(local)
    local.add(INBOX, junk_mail())
    run_sort(local)
    local.add("Junk", junk_mail())
    assert run_sort(local) == ["refreshed spam"]


def test_a_mail_is_parsed_once_in_a_pass(local, run_sort, model, hams, spams, fresh, monkeypatch):
    parsed, read = [], mail.read
    monkeypatch.setattr(mail, "read", lambda raw: (isinstance(raw, bytes) and parsed.append(raw)) or read(raw))
    model.unlink()
    for folder, messages in [(INBOX, hams[:30]), ("Junk", spams[:30])]:
        for message in messages:
            local.add(folder, message, "S")
    assert run_sort(local) == ["trained"] and sorted(parsed) == sorted(hams[:30] + spams[:30])
    parsed.clear()
    local.move(INBOX, hams[0], "Junk")
    local.add(INBOX, new := fresh(spams[0]))
    assert run_sort(local) == ["learned spam", "moved spam"] and [parsed.count(raw) for raw in (hams[0], new)] == [1, 1]


@pytest.mark.parametrize("name", ["INBOX", "Trash", "Junk"])
def test_some_folders_cannot_be_for_unsure_mail(local, run_sort, name):
    assert run_sort(local, "--unsure", name, code=64) == [] and "another use" in run_sort.notices


def test_unsure_mail_that_a_filter_filed_teaches_by_its_move_and_not_in_training(
    local, run_sort, cli, model, hams, spams, junk_mail
):
    for folder, messages in [(INBOX, hams[:30]), ("Junk", spams[:30])]:
        for message in messages:
            local.add(folder, message, "S")
    local.create("Later")
    run_sort(local, "--unsure", "Later")
    local.add("Later", message := junk_mail(), "S")
    assert run_sort(local) == []
    assert "ham 30, spam 30" in cli("train", local.address, "-m", model).out
    assert nbspam.evaluate(local.address, model=model, folds=2)["skipped"] == {UNCONFIRMED: 1}
    local.move("Later", message, INBOX)
    assert run_sort(local) == ["learned ham"]


def test_a_mailbox_that_does_not_exist_leaves_no_state(local, run_sort, model):
    local.address += "-typo"
    for options in ([], ["--watch"]):
        assert run_sort(local, *options, code=66) == [] and not list(model.parent.glob("*.sort*"))


def test_spam_that_ends_like_a_placeholder_is_judged(local, run_sort, junk_mail):
    ending = (
        b"\nHaving a size of 3MiB, this message is over the MaxSize limit.\nFlag it and sync again (Sync mode ReNew).\n"
    )
    local.add(INBOX, junk_mail().replace(b"Subject: ", b"Subject: [placeholder] ") + ending)
    assert run_sort(local, "--all", "--min-confidence", "0.6") == ["moved spam"]


def test_a_folder_whose_name_is_half_a_character_holds_up_nothing(local, run_sort, junk_mail, good_mail):
    local.add("&2AA-", good_mail())
    local.add(INBOX, junk_mail())
    assert run_sort(local, "--all") == ["moved spam"]


def test_thunderbirds_file_keeps_its_suffix(local, run_sort, junk_mail):
    (local.top / "cur" / "1700000000.eml").write_bytes(junk_mail())
    assert run_sort(local, "--all") == ["moved spam"] and local.mail("Junk")[0].place.suffix == ".eml"


@pytest.mark.parametrize("has_junk", [True, False])
def test_dovecot_sees_a_moved_messages_keywords_in_a_subscribed_folder(new_person, run_sort, junk_mail, has_junk):
    account = new_person("no SPECIAL-USE")
    client, account.address = account.client, str(account.dovecot.maildir(account.user))
    client.create_folder("Work.Old")
    client.subscribe_folder("Work.Old")
    if has_junk:
        client.create_folder("Junk")
        client.subscribe_folder("Junk")
        client.append("Junk", junk_mail(), ["NonJunk", "$label2"])
    client.append(INBOX, message := junk_mail(), ["$label1", "$label2", "\\Flagged"])
    assert run_sort(account, "--all") == ["moved spam"]
    (flags,) = client.get_flags([account.find("Junk", message).place]).values()
    assert set(flags) - {b"\\Recent"} == {b"$label1", b"$label2", b"\\Flagged"}
    assert {name for *_, name in client.list_sub_folders()} == {"Work.Old", "Junk"}


def test_files_that_come_back_under_their_old_names_are_no_rescue(local, run_sort, junk_mail):
    run_sort(local)
    path = local.add(INBOX, message := junk_mail())
    assert run_sort(local) == ["moved spam"]
    local.delete("Junk", message)
    path.write_bytes(message)
    assert run_sort(local) == []
