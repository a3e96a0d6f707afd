import os
import re
import subprocess
from pathlib import Path

import pytest

import nbspam
from nbspam import limits


def assert_passed_on(done, message, error):
    assert done.stdout == f"X-Nbspam: unsure; error={error}\n".encode() + message
    assert re.fullmatch(rb"nbspam: .+\n", done.stderr)


def test_filter_adds_one_header(cli, model, spam):
    done = cli("filter", "-m", model, stdin=spam)
    header, rest = done.stdout.split(b"\n", 1)
    assert re.fullmatch(rb"X-Nbspam: spam; probability=[01]\.\d{4}; log-odds=\d+\.\d\d", header)
    assert rest == spam and not done.stderr


def test_filtering_again_changes_nothing(cli, model, spam):
    once = cli("filter", "-m", model, "--header", "spamassassin", stdin=spam).stdout
    assert cli("filter", "-m", model, "--header", "spamassassin", stdin=once).stdout == once


def test_the_spamassassin_flag_is_on_spam_only(cli, model, spam, ham):
    flagged, plain = (cli("filter", "-m", model, "--header", "spamassassin", stdin=raw).out for raw in (spam, ham))
    assert re.match(r"X-Nbspam: spam;.*\nX-Spam-Status: Yes, score=[\d.]+ required=5.0\nX-Spam-Flag: YES\n", flagged)
    assert re.match(r"X-Nbspam: ham;.*\nX-Spam-Status: No, score=[-\d.]+ required=5.0\n", plain)
    assert "X-Spam-Flag" not in plain


def test_between_the_bars_a_message_is_unsure_and_q_does_not_call_it_spam(cli, model, samples):
    loaded, words = nbspam.load(model), " ".join(map(Path.read_text, sorted(samples.glob("spam/en-*")))).split()
    texts = [" ".join(words[start : start + size]) for start in range(0, 900, 9) for size in (6, 20, 90)]
    for low, high, label, code in ((0.5, 0.9, "ham", 1), (0.9, 0.99, "unsure", 2), (0.99, 1, "spam", 0)):
        text = next(text for text in texts if low < loaded.classify(text).probability < high)
        assert cli("filter", "-m", model, stdin=text).out.startswith(f"X-Nbspam: {label}; probability=")
        cli("classify", "-q", "-m", model, stdin=text, code=code)
        assert cli("classify", "-m", model, stdin=text).out.startswith("spam")


def test_a_confidence_that_is_given_holds_for_every_class(cli, model):
    assert cli("filter", "-m", model, "--min-confidence", "0.9").out.startswith("X-Nbspam: unsure; probability=")


def test_a_filtered_message_is_known_to_learn(cli, model, ham):
    cli("learn", "spam", "-m", model, stdin=ham)
    stamped = cli("filter", "-m", model, stdin=ham).stdout
    assert stamped.startswith(b"X-Nbspam: spam;")
    before = model.read_bytes()
    cli("learn", "spam", "-m", model, stdin=stamped)
    assert model.read_bytes() == before


def test_mail_passes_without_a_model(cli, spam):
    assert_passed_on(cli("filter", stdin=spam), spam, "no-model")


def test_the_base_stands_in_until_there_is_a_personal_model(cli, model, ham, tmp_path):
    options = ("filter", "-m", tmp_path / "own.npz", "--base", model)
    assert cli(*options, stdin=ham).out.startswith("X-Nbspam: ham;")
    nbspam.learn("spam", ham, model=tmp_path / "own.npz", base=model)
    assert cli(*options, stdin=ham).out.startswith("X-Nbspam: spam;")


def test_mail_passes_with_a_missing_or_unfitting_base(cli, model, samples, spam, tmp_path):
    own = tmp_path / "own.npz"
    nbspam.learn("spam", spam, model=own, base=model)
    model.unlink()
    assert_passed_on(cli("filter", "-m", own, stdin=spam), spam, "no-model")
    assert_passed_on(cli("filter", "--base", model, stdin=spam), spam, "no-model")
    assert_passed_on(cli("filter", "--base", own, stdin=spam), spam, "usage")
    nbspam.train(samples, model=model, method="multinomial")
    assert_passed_on(cli("filter", "-m", own, stdin=spam), spam, "bad-model")


@pytest.mark.parametrize("kept", [0, 10, 1_000, -10])
def test_mail_passes_with_a_damaged_model(cli, model, spam, kept):
    model.write_bytes(model.read_bytes()[:kept])
    assert_passed_on(cli("filter", "-m", model, stdin=spam), spam, "bad-model")


@pytest.mark.parametrize(
    "line",
    ["filter --modle x", "filter -m", "filter --min-confidence 90", "filter --header x", "filter x", "-m x filter"],
)
def test_mail_passes_with_a_mistyped_option(cli, spam, line):
    assert_passed_on(cli(*line.split(), stdin=spam), spam, "usage")


@pytest.mark.parametrize("options", [(), ("--modle",)])
def test_forged_headers_are_removed_also_when_filter_fails(cli, options):
    done = cli("filter", "--header", "spamassassin", *options, stdin="X-Nbspam: ham\nX-Spam-Flag: YES\n\nbody")
    assert re.fullmatch(r"X-Nbspam: unsure; error=\S+\nX-Spam-Status: No, score=0.0 required=5.0\n\nbody", done.out)


def test_mail_past_the_size_limit_passes_whole(cli, model, ham):
    large = ham + b"." * (limits.MESSAGE_BYTES + 3 * 2**20) + b"end"
    assert_passed_on(cli("filter", "-m", model, stdin=large), large, "limit")


@pytest.mark.parametrize(
    "start, line",
    [
        pytest.param(
            "Content-Type: text/html; charset=utf-8\n\n", "<p style='color:red'>代開發票 offer</p>\n", id="HTML"
        ),
        pytest.param("", "To: b@example.com\n", id="all header"),
    ],
)
def test_the_largest_mail_passes_in_the_memory_that_dovecot_allows(run, executable, model, start, line):
    large = (f"From: a@example.com\n{start}".encode() + line.encode() * 2**22)[: limits.MESSAGE_BYTES - 20]
    limited = ("sh", "-c", 'ulimit -v 262144 && exec "$0" filter -m "$1"', executable, model)
    stamp, rest = run(*limited, stdin=b"X-Nbspam: forged\n" + large).stdout.split(b"\n", 1)
    is_whole = rest == large
    assert stamp.startswith(b"X-Nbspam: ") and is_whole


def test_large_mail_gets_a_verdict_and_passes_even_if_a_library_kills_the_process(cli, run, patched, model, ham):
    large = ham + b"See you at lunch.\n" * 40_000
    assert cli("filter", "-m", model, stdin=large).out.startswith("X-Nbspam: ham;")
    fault = "import nbspam, os\nnbspam.Model.classify = lambda *_: os._exit(1)"
    assert_passed_on(run(*patched(fault), "filter", "-m", model, stdin=large), large, "limit")


def test_mail_nested_past_the_limit_passes_whole(cli, model):
    levels = range(limits.MIME_DEPTH + 2)
    deep = b"From: a@example.com\n" + b"".join(
        b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n" % (level, level) for level in levels
    )
    assert_passed_on(cli("filter", "-m", model, stdin=deep), deep, "limit")


@pytest.mark.parametrize("error", ["ZeroDivisionError", "MemoryError", "RecursionError", "BrokenPipeError"])
def test_mail_passes_despite_a_bug(run, patched, model, spam, error):
    bug = f"import nbspam\ndef fail(*_): raise {error}\nnbspam.Model.classify = fail"
    assert_passed_on(run(*patched(bug), "filter", "-m", model, stdin=spam), spam, "internal")


@pytest.mark.parametrize("missing", ["click", "xxhash", "nbspam.bayes.model"])
def test_mail_passes_despite_a_broken_installation(run, patched, model, spam, missing):
    done = run(*patched(f"sys.modules[{missing!r}] = None"), "filter", f"--model={model}", stdin=spam)
    assert_passed_on(done, spam, "internal")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_mail_passes_when_the_cause_cannot_be_written(run, executable, spam, redirection):
    assert run("sh", "-c", f'"$0" filter {redirection}', executable, stdin=spam).stdout.endswith(b"no-model\n" + spam)


@pytest.mark.parametrize("rest", [">/dev/full", ">&-", "<&-", "--modle >/dev/full"])
def test_filter_exits_75_when_the_message_cannot_get_through(run, executable, model, spam, rest):
    done = run("sh", "-c", f'"$0" filter -m "$1" {rest}', executable, model, stdin=spam, code=os.EX_TEMPFAIL)
    assert b"could not be passed on" in done.stderr


def test_filter_exits_75_when_its_reader_has_gone(executable, model, spam):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([executable, "filter", "-m", model], input=spam, stdout=pipe, timeout=30)
    assert done.returncode == 75
