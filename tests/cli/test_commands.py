import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nbspam
from nbspam import limits
from nbspam.cli import run

ESCAPES = "Subject: \x1b[31m[bold red]win[/] \x9b2J\u202e\n\n[/oops] :smile: \x1b]0;title\x07 cheap".encode()


def test_classify_prints_three_fields_and_a_source_for_paths(cli, sample_model, samples, spam):
    label, log_odds, probability = cli("classify", "-m", sample_model, stdin=spam).out.rstrip("\n").split("\t")
    assert label == "spam"
    assert float(probability) == pytest.approx(1 / (1 + math.exp(-float(log_odds))), abs=1e-5)
    path = samples / "spam" / "zh-invoice-offer.eml"
    assert cli("classify", "-m", sample_model, path).out == f"spam\t{log_odds}\t{probability}\t{path}\n"


def test_json_is_what_python_returns(cli, sample_model, spam):
    verdict = nbspam.load(sample_model).classify(spam)._asdict()
    del verdict["is_spam"]
    assert json.loads(cli("classify", "--json", "-m", sample_model, stdin=spam).out) == {"source": "-"} | verdict


def test_quiet_exits_as_bogofilter_does(cli, sample_model, spam, ham):
    for message, code in ((spam, 0), (ham, 1), (b"", 2)):
        assert cli("classify", "-q", "--min-confidence", "0.9", "-m", sample_model, stdin=message, code=code).out == ""


def test_the_model_comes_from_the_option_the_variable_or_the_data_folder(cli, table, tmp_path):
    rows = table([("spam", "cheap pills"), ("ham", "lunch today")])
    environment = {"HOME": str(tmp_path)}
    for more, arguments, expected in (
        ({}, [], ".local/share/nbspam/model.npz"),
        ({"XDG_DATA_HOME": str(tmp_path / "xdg")}, [], "xdg/nbspam/model.npz"),
        ({"NBSPAM_MODEL": str(tmp_path / "variable.npz")}, [], "variable.npz"),
        ({}, ["-m", tmp_path / "option.npz"], "option.npz"),
    ):
        cli("train", rows, *arguments, env=(environment := environment | more))
        assert (tmp_path / expected).exists()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ([], 64, "Missing command"),
        (["classfy"], 64, "classfy"),
        (["classify", "--typo"], 64, "--typo"),
        (["classify", "--min-confidence", "nan"], 64, "0 to 1"),
        (["classify", "-m", "none.npz"], 66, "no model"),
        (["classify", "none.eml"], 66, "none.eml"),
        (["classify", "-m", __file__], 65, "not an nbspam model"),
        (["classify", "-q", "--lines"], 64, "several"),
        (["train"], 64, "corpus"),
        (["eval", "--online", "--folds", "2", "."], 64, "--online"),
        (["inspect", "--text", "--token", "a"], 64, "MESSAGE"),
        (["inspect", "--plot", "a.gif"], 64, ".png"),
        (["learn", "hma"], 64, "--new-class"),
        (["export", "/proc/none/m.json"], 73, "cannot write"),
    ],
)
def test_an_error_is_one_line_and_never_a_verdict(cli, model, arguments, code, cause):
    done = cli(*arguments, stdin="one\ntwo\n", code=code, env={"NBSPAM_MODEL": str(model)})
    assert done.out == "" and done.err.count("\n") == 1 and cause in done.err


def test_a_bug_is_one_line_and_never_a_verdict(monkeypatch, capfd):
    monkeypatch.setattr("nbspam.cli.judging.open_model", lambda *_: 1 / 0)
    assert run(["classify", "-q"]) == 70
    assert capfd.readouterr().err == "nbspam: internal error: ZeroDivisionError: division by zero\n"


def test_quiet_needs_a_spam_class(cli, table, tmp_path):
    nbspam.train(table([("sport", "a great game"), ("news", "the election")]), model=tmp_path / "m.npz")
    assert "spam class" in cli("classify", "-q", "-m", tmp_path / "m.npz", stdin="game", code=64).err


def test_a_message_past_the_limit_is_refused(cli, sample_model):
    assert "64 MB" in cli("classify", "-m", sample_model, stdin=bytes(limits.MESSAGE_BYTES + 1), code=65).err


def test_one_bad_message_never_ends_a_batch(cli, sample_model, tmp_path, spam):
    (tmp_path / "a").write_bytes(b"Content-Type: message/rfc822\n\n" * 100)
    (tmp_path / "b").write_bytes(spam)
    done = cli("classify", "-m", sample_model, tmp_path, code=65)
    assert done.out.startswith("spam\t") and "nested" in done.err


def test_a_from_line_splits_standard_input_only_with_mbox(cli, sample_model):
    mbox = "From a@example.com Mon Jan  4 09:00:00 2027\nSubject: hi\n\nlunch\n\n" * 2
    assert [cli("classify", "-m", sample_model, *more, stdin=mbox).out.count("\n") for more in ([], ["--mbox"])] == [
        1,
        2,
    ]


def test_lines_are_answered_as_they_come(executable, sample_model):
    command = [executable, "classify", "--lines", "--min-confidence", "0.6", "-m", sample_model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env={}) as process:
        for line, label in (("恭喜中奖,点击领取", b"spam"), ("", b"unsure"), ("Hi, see you at the meeting", b"ham")):
            process.stdin.write(line.encode() + b"\n")
            assert process.stdout.readline().split()[0] == label


def test_workers_give_the_same_results_in_the_same_order(cli, sample_model, tmp_path):
    (tmp_path / "lines").write_text("".join(f"第{n}号 offer {n % 7} 发票\n" for n in range(6_000)), encoding="utf-8")
    one, three = (
        cli("classify", "--lines", "--json", "-m", sample_model, "-j", jobs, tmp_path / "lines").out for jobs in "13"
    )
    assert one == three and one.count("\n") == 6_000


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 130), (9, -9)])
def test_an_interrupted_batch_leaves_no_worker(executable, sample_model, tmp_path, ending, code):
    (tmp_path / "lines").write_text("some words to classify\n" * 200_000)
    command = [executable, "classify", "--lines", "-j", "2", "-m", sample_model, tmp_path / "lines"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(ending)
        # The workers share these pipes, so this returns only when the last of them has gone.
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == code


def test_one_message_loads_no_heavy_library(sample_model, spam):
    script = "import sys; from nbspam.cli import run; run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    for command in ("classify", "filter"):
        done = subprocess.run(
            [sys.executable, "-c", script, command, "-m", sample_model], input=spam, capture_output=True
        )
        assert b"spam" in done.stdout
        heavy = {"click", "numpy", "rich", "jieba", "rjieba", "email", "multiprocessing"}
        assert not heavy & set(done.stderr.decode().split())


def test_commands_are_silent_in_a_pipe_with_an_empty_environment(cli, samples, tmp_path, spam):
    for arguments in (["train", samples], ["classify"], ["eval", samples], ["inspect"], ["inspect", "-"]):
        done = cli(*arguments, "-m", tmp_path / "m.npz", stdin=spam, env={})
        assert done.out and done.err == ""


def test_train_shows_progress_on_a_terminal(executable, samples, tmp_path):
    ours, theirs = os.openpty()
    command = [executable, "train", samples, "-m", tmp_path / "m.npz"]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True, env={"TERM": "xterm"})
    assert b"Read 101 messages" in os.read(ours, 10_000)


def test_inspect_shows_the_model_a_token_and_a_verdict(cli, sample_model, spam):
    assert "Most telling tokens of spam" in cli("inspect", "-m", sample_model).out
    facts = json.loads(cli("inspect", "--json", "--token", "ＦＲＥＥ", "-m", sample_model).out)
    assert facts["token"] == "free" and facts["likelihood"]["spam"] > facts["likelihood"]["ham"]
    reasons = json.loads(cli("inspect", "--json", "-", "-m", sample_model, stdin=spam).out)
    assert reasons["bias"] + sum(token["contribution"] for token in reasons["tokens"]) == pytest.approx(
        reasons["log_odds"]
    )
    strongest = reasons["tokens"][0]
    again = json.loads(cli("inspect", "--json", "--token", strongest["token"], "-m", sample_model).out)
    assert again["likelihood"] == pytest.approx(strongest["likelihood"])


def test_text_from_mail_and_file_names_stays_text(cli, model, tmp_path):
    (path := tmp_path / os.fsdecode(b"a\tb\n\x1b[2J\xff.eml")).write_bytes(ESCAPES)
    for arguments in (["learn", "spam"], ["classify"], ["classify", "--json"], ["inspect"], ["inspect", "--text"]):
        out = cli(*arguments, path, "-m", model).out
        assert out.replace("\n", "").replace("\t", "").isprintable()
        assert arguments[0] == "inspect" or out.count("\n") == 1
    assert "[bold red]win[/]" in out and "[/oops] :smile:" in out
    assert Path(json.loads(cli("classify", "--json", path, "-m", model).out)["source"]) == path


def test_learn_prints_the_score_before_and_after(cli, model, spam):
    action, before, _, after, log_odds, source = cli("learn", "ham", "-m", model, stdin=spam).out.split()
    assert (action, before, after, source) == ("moved", "spam", "ham", "-") and float(log_odds) < 0
    assert "Corrections: 1, the last at" in cli("inspect", "-m", model).out
    assert cli("forget", "-m", model, stdin=spam).out.startswith("forgotten\tham")


def test_the_shell_completes_commands_and_options(cli):
    for words, expected in (("nbspam cl", "plain,classify"), ("nbspam train --me", "plain,--method")):
        environment = {"_NBSPAM_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert cli(env=environment).out.split() == [expected]


def test_a_table_of_numbers_is_no_fault_in_a_folder_but_is_when_named(cli, sample_model, samples):
    assert cli("classify", "-m", sample_model, samples).out.count("\n") == 100
    assert "--method gaussian" in cli("classify", "-m", sample_model, samples / "fruit.csv", code=65).err


def test_a_closed_pipe_is_not_a_verdict(executable, sample_model):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([executable, "inspect", "-m", sample_model], stdout=writer, stderr=subprocess.PIPE, env={})
    assert (done.returncode, done.stderr) == (74, b"")


@pytest.mark.parametrize("name", ["model.npz", "model.json"])
def test_inspect_counts_the_messages_that_had_a_word(cli, table, tmp_path, name):
    rows = [("spam", "zebra zebra pills"), ("spam", "zebra loans"), ("spam", "a zebra"), ("ham", "lunch today")]
    cli("train", table(rows), "-m", path := tmp_path / name)
    cli("learn", "ham", "-m", path, stdin="zebra loans")
    cli("learn", "ham", "-m", path, stdin="the zebra at the zoo")
    cli("forget", "-m", path, stdin="a zebra")
    assert json.loads(cli("inspect", "--token", "Zebra", "--json", "-m", path).out)["messages"] == {"ham": 2, "spam": 1}


@pytest.mark.parametrize(
    "mail", ["Subject: 恭喜中奖\n\n点击链接领取大奖，仅限今天。", "Subject: You won\n\nClaim your prize, now!"]
)
def test_a_short_mail_on_standard_input_is_explained_by_its_phrases_alone(cli, sample_model, mail):
    explanation = json.loads(cli("inspect", "--json", "-m", sample_model, stdin=mail).out)
    kinds = [reason["kind"] for reason in explanation["reasons"]]
    assert "text" not in kinds and kinds.count("phrase") == 2 and "subject" in kinds
    total = explanation["bias"] + sum(reason["contribution"] for reason in explanation["reasons"])
    assert total == pytest.approx(explanation["log_odds"])
