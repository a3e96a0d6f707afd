"""Little memory, and a model that changes under a running command."""

import resource
import subprocess

import pytest

import nbspam
from tests.delivery.mailhost import write_at_token_bound


def as_under_dovecot():
    resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))


def test_a_model_at_the_token_bound_is_corrected_in_256_mb(cli, sample_model, tmp_path, spam):
    write_at_token_bound(sample_model, path := tmp_path / "large.npz")
    mail = spam + "新的一行 and a new line".encode()
    for arguments, start in (
        (["learn", "ham"], "learned"),
        (["filter"], "X-Nbspam: ham;"),
        (["forget"], "forgotten"),
        (["filter"], "X-Nbspam: spam;"),
    ):
        assert cli(*arguments, "-m", path, stdin=mail, preexec_fn=as_under_dovecot).out.startswith(start)


def test_a_saved_correction_exits_0_even_if_it_cannot_be_printed(executable, model, ham):
    with open("/dev/full", "wb") as full:
        subprocess.run([executable, "learn", "spam", "-m", model], input=ham, stdout=full, check=True)
    assert len(nbspam.history(model)) == 1


@pytest.mark.parametrize("new_content", [b"", b"x" * 2**23], ids=["truncated", "copied over"])
def test_lines_are_still_answered_after_the_model_is_overwritten(executable, model, new_content):
    command = [executable, "classify", "--lines", "-m", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for line, label in (("Hi, see you at the meeting", b"ham"), ("恭喜中奖,点击领取", b"spam")):
            process.stdin.write(line.encode() + b"\n")
            assert process.stdout.readline().split()[:1] == [label]
            model.write_bytes(new_content)
