import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbspam import limits
from nbspam.mail.message import Message, filed_log_odds, is_empty, kept, read

HEADER = b"""\
From: Ann <ann@example.com>
To: bob@example.org
Subject: Lunch on Friday
Date: Mon, 4 Jan 2027 09:00:00 +0000
Message-ID: <1@example.com>
Content-Type: multipart/mixed; boundary=b
"""
MAIL = (
    HEADER
    + b"\n--b\n\nShall we?\nFrom noon on.\n--b\nContent-Type: image/png; name=map.png\n\nQUJDREVGR0hJSktM\n--b--\n"
)

COPIES = {
    "delivered": b"Return-Path: <a@b>\nDelivered-To: c@d\nReceived: from a by b\n" + MAIL,
    "synchronised": b"X-TUID: abc\nX-OfflineIMAP: 1-2\nStatus: RO\n" + MAIL,
    "stamped": b"X-Nbspam: spam; log-odds=3.00\nX-Spam-Flag: YES\nX-Any-Filter: 9\n" + MAIL,
    "tagged": MAIL.replace(b"Subject:", b"Subject: ***SPAM***"),
    "tagged in Chinese": MAIL.replace(
        b"Subject:", b"Subject: =?gbk?B?%b?=" % base64.b64encode("[垃圾邮件]".encode("gbk"))
    ),
    "tagged and encoded anew": MAIL.replace(b"Lunch on Friday", b"=?utf-8?Q?=5BSPAM=5D_Lunch_on_Friday?="),
    "folded anew": MAIL.replace(b"Lunch on", b"Lunch\n\ton"),
    "crlf": MAIL.replace(b"\n", b"\r\n"),
    "cr": MAIL.replace(b"\n", b"\r"),
    "in an mbox": b"From ann Mon Jan  4 09:00:00 2027\n" + MAIL.replace(b"\nFrom noon", b"\n>From noon") + b"\n\n",
}
OTHERS = {
    "body": MAIL.replace(b"Shall", b"Must"),
    "attachment": MAIL.replace(b"QUJD", b"QUJE"),
    "subject": MAIL.replace(b"Lunch", b"Tea"),
    "sender": MAIL.replace(b"ann@", b"amy@"),
    "recipient": MAIL.replace(b"bob@", b"ben@"),
    "date": MAIL.replace(b"09:00", b"09:01"),
    "id": MAIL.replace(b"<1@", b"<2@"),
}


@pytest.mark.parametrize("copy", COPIES)
def test_every_copy_of_a_mail_has_its_identity(copy):
    assert read(COPIES[copy]).identity == read(MAIL).identity


@pytest.mark.parametrize("difference", OTHERS)
def test_another_mail_has_another_identity(difference):
    assert read(OTHERS[difference]).identity != read(MAIL).identity


def test_identities_never_change_because_models_store_them():
    assert (read(MAIL).identity, read("你好 world").identity) == (0x5A97353078EE2674, 0x52D26EA262C021F1)


@given(st.text(st.characters(exclude_characters=":", exclude_categories=["Cs"])))
def test_text_has_the_identity_of_its_bytes(text):
    assert read(text).identity == read(text.encode()).identity == read(text + "\r\n").identity


def test_breaks_between_words_tell_short_texts_apart():
    assert read("now here").identity == read("now\nhere").identity != read("nowhere").identity


def test_a_message_is_read_as_itself():
    message = read(MAIL)
    assert read(message) is message


def test_only_a_message_with_nothing_in_it_is_empty():
    assert is_empty(read(b" \n")) and is_empty(read(""))
    assert not is_empty(read("a")) and not is_empty(Message(doubtful="a"))


def reads_alike(first, second):
    return read(first)._replace(identity=0, unread=()) == read(second)._replace(identity=0, unread=())


def test_a_correction_keeps_the_stamp_but_no_picture():
    raw = COPIES["stamped"].replace(b"QUJD", b"QUJD" * 10_000)
    assert len(kept(raw, read(raw))) < 500
    assert reads_alike(kept(raw, read(raw)), raw)
    assert filed_log_odds(read(kept(raw, read(raw)))) == 3


@pytest.mark.parametrize(
    "raw",
    [
        b"word " * 10_000,
        b"Subject: a\n\n" + b"word " * 10_000,
        HEADER + b"\n" + b"preamble\n" * 9_000 + b"--b\n\nhi\n--b--\n" + b"epilogue\n" * 9_000,
        HEADER + b"\n" + (b"--b\n\n" + b"word " * 5_000 + b"\n") * 3,
    ],
    ids=["text", "mail", "margins", "parts"],
)
def test_what_is_past_the_limits_is_not_kept(raw, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1_000)
    monkeypatch.setattr(limits, "ENCODED_BYTES", 1_000)
    assert len(kept(raw, read(raw))) < 1_500
    assert reads_alike(kept(raw, read(raw)), raw)


TYPES = [b"text/plain", b"text/html", b"image/png", b"application/pdf; name=a.pdf", b"application/x; name=a.htm"]
LINES = st.lists(st.sampled_from([b"some words", b"<p hidden>", b"", b">From me", b"--b0 not", b"\xb7\xa2\xc6\xb1"]))
LEAVES = st.builds(
    lambda kind, lines: b"Content-Type: %b\n\n%b" % (kind, b"\n".join(lines)), st.sampled_from(TYPES), LINES
)


def multipart(subtype, parts):
    boundary = b"b%d" % sum(part.count(b"boundary") for part in parts)
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b--%b--\n" % (subtype, boundary, body, boundary)


ENTITIES = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(multipart, st.sampled_from([b"mixed", b"alternative", b"related"]), st.lists(inner))
        | inner.map(b"Content-Type: message/rfc822\n\n".__add__)
    ),
)


@settings(derandomize=True, max_examples=200)
@given(
    st.sampled_from([b"", b"From a\n", b"X-Nbspam: spam; log-odds=2\n"]),
    ENTITIES,
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
)
def test_what_is_kept_reads_as_the_mail_does(before, entity, line_end):
    raw = before + (b"Subject: hi\n" + entity).replace(b"\n", line_end)
    assert reads_alike(kept(raw, read(raw)), raw)
