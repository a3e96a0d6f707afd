"""With --users, each user has a personal model, and can change no other."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbspam
from nbspam import limits
from nbspam.delivery.service import Users, file_name
from nbspam.store.loading import open_base

TELL_SPAM = ("Message-class: spam", "Set: local")
NAMES = st.lists(st.sampled_from([*"aA/.%~-éÉ\0", "%41", "e\u0301", "\udce9", "a" * 190]), min_size=1).map("".join)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "users"


@pytest.fixture
def shared(serve, folder):
    return serve("--users", folder, "--allow-tell")


def tell(server, user, message):
    assert server.ask("TELL", message, f"User: {user}", *TELL_SPAM).fields == {"DidSet": "local"}


def report(server, user, message):
    return server.ask("REPORT", message, f"User: {user}").body


def is_spam(server, user, message):
    return report(server, user, message).startswith(b"X-Nbspam: spam;")


@pytest.mark.parametrize("name", ["alice", "alice@example.com", "a.b-c_d+e@example.com"])
def test_an_ordinary_name_is_the_name_of_its_file(name):
    assert file_name(name) == f"{name}.npz"


@given(st.sets(NAMES, min_size=2))
def test_names_give_plain_short_files_that_differ_even_if_case_is_ignored(names):
    files = {file_name(name).lower() for name in names}
    assert len(files) == len(names)
    for file in files:
        assert file.isascii() and file.isprintable() and "/" not in file and file[0] not in ".-"
        assert len(f".{file}.bak.draft") <= 255


def test_tell_changes_the_verdicts_of_one_user_alone(shared, folder, model, ham):
    base, before = model.read_bytes(), report(shared, "bob", ham)
    tell(shared, "alice", ham)
    assert is_spam(shared, "alice", ham)
    assert report(shared, "bob", ham) == shared.ask("REPORT", ham).body == before
    assert model.read_bytes() == base and sorted(os.listdir(folder)) == [".counts", "alice.npz"]
    assert shared.ask("TELL", ham, "User: alice", "Remove: local").fields == {"DidRemove": "local"}
    assert report(shared, "alice", ham) == before


def test_odd_names_stay_apart_and_in_the_folder(shared, folder, tmp_path, ham):
    names = ["../model", f"{tmp_path}/model", "..", "Alice", "alice", "à", "Å", "a\u00a0", "a", "a" * 999, "a" * 1_000]
    for name in names:
        assert not is_spam(shared, name, ham)
        tell(shared, name, ham)
    assert len(list(folder.glob("*.npz"))) == len(names)
    assert sorted(os.listdir(tmp_path)) == ["model.npz", "nbspam.sock", "users"]
    assert not is_spam(shared, "bob", ham)


def test_tell_needs_permission_and_a_user(serve, shared, folder, model, ham, tmp_path):
    base, closed = model.read_bytes(), serve("--users", folder, "--socket", tmp_path / "closed.sock")
    assert closed.ask("TELL", ham, "User: alice", *TELL_SPAM).code == os.EX_NOPERM
    assert shared.ask("TELL", ham, *TELL_SPAM).code == shared.ask("TELL", ham, "User:", *TELL_SPAM).code == os.EX_NOPERM
    assert model.read_bytes() == base and not folder.exists()


def test_a_user_with_the_name_of_the_base_cannot_change_it(serve, model, ham):
    base, server = model.read_bytes(), serve("--users", model.parent, "--allow-tell")
    assert server.ask("TELL", ham, "User: model", *TELL_SPAM).code == os.EX_USAGE
    assert model.read_bytes() == base and report(server, "model", ham) == report(server, "bob", ham)


def test_an_administrators_undo_takes_effect_at_once(shared, folder, ham):
    before = report(shared, "alice@example.com", ham)
    tell(shared, "alice@example.com", ham)
    assert is_spam(shared, "alice@example.com", ham)
    (correction,) = nbspam.history(folder / "alice@example.com.npz")
    nbspam.undo(correction.id, model=folder / "alice@example.com.npz")
    assert report(shared, "alice@example.com", ham) == before


def test_a_retrained_base_takes_effect_at_once_and_corrections_stay(shared, model, samples, spam, ham):
    tell(shared, "alice", ham)
    assert is_spam(shared, "alice", spam)
    nbspam.train(spam=[samples / "ham"], ham=[samples / "spam"], model=model)
    assert not is_spam(shared, "alice", spam)
    nbspam.train(samples, model=model)
    assert is_spam(shared, "alice", spam) and is_spam(shared, "alice", ham)


def test_personal_models_rest_on_the_served_model_after_it_has_moved(serve, folder, model, spam, ham, tmp_path):
    nbspam.learn("spam", spam, model=folder / "alice.npz", base=model)
    server = serve("-m", model.rename(tmp_path / "moved.npz"), "--users", folder, "--allow-tell")
    tell(server, "alice", ham)
    assert is_spam(server, "alice", ham) and nbspam.load(folder / "alice.npz").classify(ham).is_spam


@pytest.mark.parametrize("damage", [lambda data: data[:1_000], lambda data: b"text", lambda data: data[::-1]])
def test_the_base_judges_for_a_damaged_personal_model(shared, folder, spam, ham, damage):
    tell(shared, "alice", ham)
    path = folder / "alice.npz"
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    for message in (spam, ham):
        assert shared.ask("PROCESS", message, "User: alice") == shared.ask("PROCESS", message)
    assert shared.ask("TELL", spam, "User: alice", *TELL_SPAM).code == os.EX_DATAERR
    assert path.read_bytes() == damage(sound)
    path.write_bytes(sound)
    assert is_spam(shared, "alice", ham)
    assert shared.stop().count("The base judges") == 1


def test_the_server_needs_a_base_and_a_folder(cli, model, folder):
    cli("serve", "-m", model, "--users", model, code=os.EX_USAGE)
    model.unlink()
    cli("serve", "-m", model, "--users", folder, "--allow-tell", code=os.EX_NOINPUT)


def test_only_the_most_recent_models_stay_in_memory_and_none_keeps_a_file_open(folder, model, ham, monkeypatch):
    nbspam.learn("spam", ham, model=folder / "0.npz", base=model)
    for number in range(1, 20):
        shutil.copy(folder / "0.npz", folder / f"{number}.npz")
    monkeypatch.setattr(limits, "PERSONAL_MODEL_BYTES", 2**19)
    users, base = Users(str(folder), pytest.fail), open_base(str(model))
    open_files = len(list(Path("/proc/self/fd").iterdir()))
    models = [users.model(str(number), base) for number in range(20)]
    assert len(list(Path("/proc/self/fd").iterdir())) <= open_files
    assert all(personal.base is base and personal.classify(ham).is_spam for personal in models)
    assert users.model("19", base) is models[19] and users.model("0", base) is not models[0]


def test_status_counts_each_users_mail_and_old_days_are_dropped(shared, folder, cli, ham, spam, unsure):
    (folder / ".counts").mkdir(parents=True)
    (folder / ".counts" / "2001-01-01").write_text("junked old.npz\n")
    for user, message in [("alice", ham), ("alice", spam), ("alice", unsure), ("Bob 李", spam)]:
        report(shared, user, message)
    tell(shared, "alice", ham)
    shared.ask("TELL", spam, "User: Bob 李", "Message-class: ham", "Set: local")
    lines = map(json.loads, cli("status", "--users", folder, "--json").out.splitlines())
    assert {line["account"]: line["last_7_days"] for line in lines} == {
        "alice": {"arrived": 3, "junked": 1, "unsure": 1, "rescued": 0, "missed": 1},
        "Bob 李": {"arrived": 1, "junked": 1, "unsure": 0, "rescued": 1, "missed": 0},
    }
    assert "== alice ==" in cli("status", "--users", folder).out
