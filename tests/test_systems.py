"""What must hold on every system, and takes other means on Windows."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nbspam
from nbspam import system
from nbspam.errors import WriteError
from nbspam.system import WINDOWS

on_windows = pytest.mark.skipif(not WINDOWS, reason="needs Windows: make test-windows")


def test_learn_and_train_work_beside_a_running_classify(cli, executable, model, samples, ham):
    command = [executable, "classify", "--lines", "-m", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for change in (["learn", "spam"], ["train", samples], ["history"]):
            process.stdin.write(b"Hi, see you at the meeting\n")
            assert process.stdout.readline().startswith(b"ham\t")
            cli(*change, "-m", model, stdin=ham)
    assert nbspam.load(model).classify(ham).label == "spam"


def test_no_correction_is_lost_and_no_reader_fails_while_several_write(cli, model, spam):
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(cli, "learn", "ham", "-m", model, stdin=f"note number {n}") for n in range(4)]
        while not all(writer.done() for writer in writers):
            assert nbspam.load(model).classify(spam).is_spam
    assert [writer.result().out[:7] for writer in writers] == ["learned"] * 4
    assert len(nbspam.history(model)) == 4


def test_a_killed_writer_leaves_the_model_whole_and_unlocked(model, ham):
    script = (
        "import sys\nfrom nbspam.store.files import replacing\n"
        "with replacing(sys.argv[1]) as draft: draft.write(b'half' * 2**20); print(flush=True); input()"
    )
    before = model.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", script, model], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        assert writer.stdout.readline()
        writer.kill()
    assert model.read_bytes() == before
    nbspam.learn("spam", ham, model=model)
    assert nbspam.load(model).classify(ham).is_spam
    assert os.listdir(model.parent) == [model.name]


@on_windows
def test_a_writer_waits_for_a_program_that_holds_the_model_or_says_that_it_failed(model, ham, monkeypatch):
    with model.open("rb") as held:
        with monkeypatch.context() as impatient, pytest.raises(WriteError):
            impatient.setattr(system, "_WRITER_SECONDS", 0.1)
            nbspam.learn("spam", ham, model=model)
        threading.Timer(2, held.close).start()
        nbspam.learn("spam", ham, model=model)
    assert len(nbspam.history(model)) == 1


@pytest.mark.parametrize("repeats", [1, 5_000], ids=["small", "large"])
def test_filter_passes_every_byte(cli, model, repeats):
    mail = b"Subject: bytes\r\n\r\n" + (b"a\r\nb\n" + bytes(range(256))) * repeats
    header, rest = cli("filter", "-m", model, stdin=mail).stdout.split(b"\r\n", 1)
    assert b"; probability=" in header and rest == mail


def test_chinese_paths_and_labels_come_out_right(cli, samples, tmp_path):
    for name, folder in (("ham", "正常"), ("spam", "垃圾邮件")):
        shutil.copytree(samples / name, tmp_path / "邮件" / folder)
    cli("train", "邮件", "-m", "模型/我的.npz", cwd=tmp_path)
    lunch = os.path.join("邮件", "正常", "en-team-lunch.eml")
    label, *_, source = cli("classify", lunch, "-m", "模型/我的.npz", cwd=tmp_path).out.split()
    assert (label, source) == ("正常", lunch)
    assert "没有.eml" in cli("classify", "没有.eml", "-m", "模型/我的.npz", cwd=tmp_path, code=66).err


def test_a_label_may_hold_what_a_file_name_cannot(cli, table, tmp_path):
    rows = table([("c:work", "lunch at noon"), ("a\\b", "cheap pills")])
    cli("train", rows, "-m", model := tmp_path / "m.npz", "--method", "multinomial")
    cli("learn", "a\\b", "-m", model, stdin="cheap watches")
    assert cli("classify", "--lines", "-m", model, stdin="watches\nlunch\n").out.split()[::3] == ["a\\b", "c:work"]


def test_wildcards_are_expanded_as_a_shell_would(tree):
    tree({"[1]/b.eml": "", "[1]/a.eml": "", "1/c.eml": ""})
    found = [os.path.join("[1]", name) for name in ("a.eml", "b.eml")]
    assert system.expanded(["x", "[1]/?.eml", "none*", ""]) == ["x", *found, "none*", ""]


@on_windows
def test_a_senders_address_cannot_add_to_a_command_that_is_suggested():
    assert system.command_line(["C:\\a b", 'x"&calc&%PATH%$(id)”@x']) == '"C:\\a b" "x?&calc&?PATH??(id)?@x"'


@on_windows
def test_a_command_expands_wildcards(cli, model, samples):
    lines = cli("classify", samples / "spam" / "zh-*.eml", "-m", model).out.splitlines()
    assert len(lines) == len(list(samples.glob("spam/zh-*.eml"))) > 1


@on_windows
def test_the_model_lies_in_the_local_application_data(samples, tmp_path):
    assert Path(nbspam.train(samples).path) == tmp_path / "home" / "nbspam" / "model.npz"


@on_windows
def test_serve_and_sorting_a_maildir_are_refused(cli, model, tmp_path):
    assert "Windows" in cli("serve", "-m", model, code=69).err
    assert "IMAP" in cli("sort", tmp_path, "-m", model, code=69).err


@on_windows
def test_a_model_is_the_same_file_as_on_linux(sample_model, root):
    if not (from_linux := root / "linux.npz").exists():
        pytest.skip("needs the model that tests/wine/run trains")
    assert sample_model.read_bytes() == from_linux.read_bytes()
