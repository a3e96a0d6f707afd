"""What the server logs, and that mail never waits for the log."""

import re

import pytest

TELL_SPAM = ("Message-class: spam", "Set: local")
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4}"


def test_each_verdict_and_correction_is_one_line(serve, ham):
    server, message = serve("--allow-tell"), b"Message-ID:\n <1@example.com>\n" + ham
    log_odds = server.ask("REPORT", message, "User: alice").body.decode().partition("log-odds=")[2].strip()
    server.ask("PING")
    server.ask("TELL", message, "User: alice", *TELL_SPAM)
    verdict, correction = server.stop().splitlines()
    facts = f'user="alice" id="<1@example.com>" size={len(message)}'
    assert re.fullmatch(rf"{TIME} REPORT {facts} label=ham log-odds={log_odds} ms=[\d.]+", verdict)
    assert re.fullmatch(rf"{TIME} TELL {facts} label=spam log-odds=[\d.]+ ms=[\d.]+ action=\w+", correction)


def test_quiet_leaves_only_faults(serve, model, ham):
    server = serve("--quiet")
    model.unlink()
    server.ask("CHECK", ham)
    assert re.fullmatch(r"nbspam: .*stays in use\.\n", server.stop())


def test_no_text_of_a_client_can_forge_a_line_or_a_field(serve):
    server = serve()
    server.ask("CHECK", b"Message-ID: <\x1b[2J\xff\xe2\x80\xa8" + b"a" * 9_000 + b">\n\n", 'User: 李" label=ham\rx\\')
    (line,) = server.stop().splitlines()
    assert line.isprintable() and len(line) < 400
    assert r' user="李\" label=ham\rx\\" id="<\x1b[2J\udcff\u2028aaa' in line


@pytest.mark.parametrize("message", [b"Message-ID:\nSubject: secret\n\n", b"To: a\n\nMessage-ID: secret\n"])
def test_neither_subject_nor_body_is_taken_for_the_id(serve, message):
    server = serve()
    server.ask("CHECK", message)
    assert ' id="" ' in server.stop()


@pytest.mark.parametrize("options", [(), ("--quiet",)], ids=["verdicts", "complaints"])
def test_a_log_that_nobody_reads_holds_up_neither_mail_nor_the_end(serve, model, options):
    model.unlink()
    server = serve("--allow-tell", *options, patch="import nbspam.delivery.log as log; log._BUFFER_BYTES = 4_096")
    for _ in range(1_500):
        assert server.ask("PROCESS", b"text").body.endswith(b"text")
    server.process.terminate()
    assert server.process.wait(30) == 0
    assert 0 < len(server.log().splitlines()) < 1_500


def test_the_log_says_how_many_lines_it_lost(serve):
    server = serve(patch="import nbspam.delivery.log as log; log._BUFFER_BYTES = 4_096")
    sent = 1_000
    for _ in range(sent):
        server.ask("CHECK", b"Message-ID: <%b>\n\n" % (b"a" * 100))
    lines = []
    while not lines or "lost-lines" not in lines[-1]:
        server.ask("CHECK", b"text")
        sent += 1
        lines.append(server.process.stderr.readline())
    assert 0 < int(lines[-1].rpartition("=")[2]) <= sent - len(lines)
