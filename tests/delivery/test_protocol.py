"""What the server answers, asked directly and through spamc."""

import os
import re
import socket

import pytest

import nbspam
from nbspam import limits
from nbspam.delivery.protocol import RequestReader

TELL_SPAM = ("Message-class: spam", "Set: local")
TELL_HAM = ("Message-class: ham", "Set: local")


@pytest.fixture
def spamc(program, run, server):
    def ask(*options, to=server, **more):
        return run(program("spamc"), "-F", os.devnull, "-l", "-U", to.address, *options, **more).stdout

    return ask


def test_ping_is_answered_with_pong(server):
    with server.send(b"PING SPAMC/1.5\r\n\r\n") as client:
        assert client.recv(100) == b"SPAMD/1.5 0 PONG\r\n"


def test_check_gives_the_verdict_alone(server, spam, ham):
    assert re.fullmatch(r"True ; \d+\.\d / 5\.0", server.ask("CHECK", spam).fields["Spam"])
    code, fields, body = server.ask("CHECK", ham)
    assert (code, list(fields), body) == (0, ["Spam"], b"")
    assert re.fullmatch(r"False ; -?\d+\.\d / 5\.0", fields["Spam"])


def test_symbols_name_the_verdict(server, spam, ham):
    names = [server.ask("SYMBOLS", message).body for message in (spam, ham, b"Subject: a\n" + b"X: x\n" * 2**19)]
    assert names == [b"NBSPAM_SPAM", b"NBSPAM_HAM", b"NBSPAM_UNSURE"]


def test_a_report_is_the_header_and_names_no_token(server, spam, ham):
    report = rb"X-Nbspam: %b; probability=[\d.]+; log-odds=[-\d.]+\n"
    assert re.fullmatch(report % b"ham", server.ask("REPORT", ham).body)
    assert re.fullmatch(report % b"spam", server.ask("REPORT_IFSPAM", spam).body)
    assert server.ask("REPORT_IFSPAM", ham).body == b""


def test_process_writes_what_filter_writes(server, cli, model, spam):
    forged = b"x-spam-status: No\nX-Spam-Level: ***\nX-Nbspam: ham\n" + spam
    assert server.ask("PROCESS", forged).body == cli("filter", "-m", model, "--header=spamassassin", stdin=spam).stdout


def test_headers_is_process_without_the_body(server, spam):
    assert server.ask("HEADERS", spam).body + spam.partition(b"\n\n")[2] == server.ask("PROCESS", spam).body


def test_exims_version_gets_no_content_length(server, spam):
    assert list(server.ask("REPORT", spam, version="1.2").fields) == ["Spam"]


def test_the_user_is_ignored_without_personal_models(server, spam):
    assert server.ask("PROCESS", spam, "User: ../somebody") == server.ask("PROCESS", spam)


def test_a_request_without_a_length_ends_at_the_half_close(server, spam):
    client = server.send(b"PROCESS SPAMC/1.5\r\n\r\n" + spam)
    client.shutdown(socket.SHUT_WR)
    assert client.reply() == server.ask("PROCESS", spam)


def test_a_request_may_arrive_byte_by_byte(server, spam):
    reader = RequestReader()
    *early, last = (reader.feed(bytes([byte])) for byte in server.request("CHECK", spam))
    assert not any(early) and last.message == spam


def test_a_message_that_cannot_be_classified_comes_back_unsure(server):
    message = b"From: a@example.com\n" + b"To: b@example.com\n" * (limits.HEADER_BYTES // 10) + b"\nbody"
    _, fields, body = server.ask("PROCESS", message)
    assert fields["Spam"] == "False ; 0.0 / 5.0"
    assert body.startswith(b"X-Nbspam: unsure; error=limit\n") and body.endswith(message)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"GET / HTTP/1.1\r\n\r\n",
        b"SHOUT SPAMC/1.5\r\n\r\n",
        b"\xff\0\n",
        b"PROCESS SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
        b"PROCESS SPAMC/1.5\r\nContent-length: 9\r\n\r\nshort",
        b"PROCESS SPAMC/1.5\r\nContent-length: 1\r\n\r\nlong",
        b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\n\r\n",
        pytest.param(b"PROCESS SPAMC/1.5\r\nUser: " + b"a" * 10_000, id="endless header"),
    ],
)
def test_a_bad_request_is_refused_and_the_next_is_served(server, spam, data):
    client = server.send(data)
    client.shutdown(socket.SHUT_WR)
    assert client.refusal() == os.EX_PROTOCOL
    assert server.ask("CHECK", spam).code == 0


def test_tell_is_refused_by_default(serve, model, ham):
    before = model.read_bytes()
    assert serve().ask("TELL", ham, *TELL_SPAM).code == os.EX_NOPERM
    assert model.read_bytes() == before


def test_tell_teaches_once_and_forgets_once(serve, ham):
    server = serve("--allow-tell")
    assert [server.ask("TELL", ham, *TELL_SPAM).fields for _ in range(2)] == [{"DidSet": "local"}, {}]
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_SPAM"
    assert [server.ask("TELL", ham, "Remove: local").fields for _ in range(2)] == [{"DidRemove": "local"}, {}]
    assert server.ask("SYMBOLS", ham).body != b"NBSPAM_SPAM"


def test_a_tell_that_is_unclear_changes_nothing(serve, model, ham):
    server, before = serve("--allow-tell"), model.read_bytes()
    for fields in [(), ("Set: local",), ("Set: local", "Message-class: eggs"), (*TELL_SPAM, "Remove: local")]:
        assert server.ask("TELL", ham, *fields).code == os.EX_PROTOCOL
    assert model.read_bytes() == before


def test_tell_ham_means_the_other_class_of_the_newest_model(serve, model, spam, ham, tmp_path):
    server, other = serve("--allow-tell"), tmp_path / "other.npz"
    nbspam.learn("Junk", spam, b"more junk", model=other)
    nbspam.learn("Inbox", ham, model=other)
    other.replace(model)
    assert server.ask("TELL", spam, *TELL_HAM).fields == {"DidSet": "local"}
    assert nbspam.load(model).classify(spam).label == "Inbox"


def test_a_server_that_allows_tell_starts_from_nothing(serve, model, spam, ham):
    model.unlink()
    server = serve("--allow-tell")
    assert server.ask("REPORT", spam).body == b"X-Nbspam: unsure; error=no-model\n"
    server.ask("TELL", ham, *TELL_HAM)
    server.ask("TELL", spam, *TELL_SPAM)
    assert server.ask("SYMBOLS", spam).body == b"NBSPAM_SPAM"


def test_spamc_understands_each_verb(spamc, server, spam, ham):
    assert spamc("-K").startswith(b"SPAMD/1.5 0")
    assert re.fullmatch(rb"[\d.]+/5\.0\n", spamc("-c", stdin=spam, code=1))
    assert re.fullmatch(rb"-[\d.]+/5\.0\n", spamc("-c", stdin=ham))
    assert spamc("-y", stdin=spam) == b"NBSPAM_SPAM"
    assert b"X-Nbspam: ham;" in spamc("-R", stdin=ham)
    assert b"X-Nbspam: spam;" in spamc("-r", stdin=spam)
    assert spamc("-x", "-r", stdin=ham) == b""
    assert spamc(stdin=spam) == server.ask("PROCESS", spam).body


@pytest.mark.parametrize(
    "start", [b"To: a\n\n", b"To: a\r\n\r\n", b"To: a\n\r\n", b"To: a\r\n\n", b"To: a\nCc: b\r\n\r\n", b"\n", b"\r\n"]
)
def test_spamc_puts_headers_and_body_together_whatever_the_line_ends(spamc, start):
    message = start + b"first\n\nsecond\r\n\r\nthird\n"
    assert spamc("-x", "--headers", stdin=message) == spamc("-x", stdin=message)


def test_spamc_skips_mail_over_500_kb_by_default(spamc, ham):
    large = ham + b"more\n" * 110_000
    assert spamc(stdin=large) == large


def test_spamc_passes_on_mail_that_the_server_refuses(spamc, serve, ham):
    large = ham + b"more\n" * 90_000
    assert spamc(to=serve(patch="limits.MESSAGE_BYTES = 1_000"), stdin=large) == large


def test_spamc_teaches_only_where_tell_is_allowed(spamc, serve, ham):
    spamc("-L", "spam", stdin=ham, code=os.EX_IOERR)
    server = serve("--allow-tell")
    assert b"successfully" in spamc("-L", "spam", to=server, stdin=ham)
    assert b"already" in spamc("-L", "spam", to=server, stdin=ham)
    assert b"successfully" in spamc("-L", "forget", to=server, stdin=ham)
