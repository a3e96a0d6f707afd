import pytest

from nbspam.mail.message import (
    Envelope,
    envelope,
    fails_authentication,
    filed_log_odds,
    read,
    replies_to,
    sender_address,
)


def mail(*fields, body="hi"):
    return read("\n".join([*fields, "Subject: a", "", body]).encode())


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Ann@Example.com", ""),
        ("<ann@example.com>", ""),
        ("Ann Lee\n <ann@example.com>", "Ann Lee"),
        ('"Lee, Ann" <ann@example.com>', "Lee, Ann"),
        ("Lee, Ann <ann@example.com>", "Lee Ann"),
        ("ann@example.com (Ann)", "Ann"),
        ("=?utf-8?B?5Y+R56Wo?= <ann@example.com>", "发票"),
        ('"=?gbk?B?t6LGsQ==?=" <ann@example.com>', "发票"),
        ("发票 <ann@example.com>", "发票"),
        ("boss@bank.example <ann@example.com>", "boss@bank.example"),
        ('"<boss@bank.example>" <ann@example.com>', "<boss@bank.example>"),
        ('"\\" <boss@bank.example>" <ann@example.com>', '" <boss@bank.example>'),
        ("ann@example.com (a (b) <boss@bank.example>)", "a (b) <boss@bank.example>"),
        ("<ann@example.com> (<boss@bank.example>)", ""),
        ("=?utf-8?Q?<boss@bank.example>,?= <ann@example.com>", "<boss@bank.example>,"),
    ],
)
def test_the_sender_is_told_from_the_name(written, name):
    message = mail(f"From: {written}")
    assert (sender_address(message), message.sender_name) == ("ann@example.com", name)


@pytest.mark.parametrize(
    "written", ["", "Ann", '"boss@bank.example"', "a@b.example, c@d.example", "a@b.c\nFrom: d@e.f"]
)
def test_no_one_address_is_no_sender(written):
    assert sender_address(mail(f"From: {written}")) == ""


def test_the_envelope():
    message = mail(
        "From: a@example.com",
        'To: "Lee, Bo" <B@example.org>, team: c@example.org, b@example.org;',
        "Cc: d@example.org",
        "Message-ID: <Id@example.com> (added)",
        "Date: Thu, 1 Jan 1970 09:00:10 +0900",
    )
    recipients = ["b@example.org", "c@example.org", "d@example.org"]
    assert envelope(message) == Envelope("a@example.com", recipients, "Id@example.com", 10)
    assert envelope(read("text")) == Envelope("", [], "", None)


@pytest.mark.parametrize("date", ["soon", "1 Jan 99999999999999 00:00 +0000"])
def test_a_bad_date_is_none(date):
    assert envelope(mail(f"Date: {date}")).date is None


def test_replies():
    assert replies_to(mail("In-Reply-To: <2@a> from Ann", "References: <1@a>\n <2@a>")) == ["2@a", "1@a"]


@pytest.mark.parametrize(
    ("result", "fails"), [("spf=pass;\n DMARC=fail (p=none)", True), ("spf=fail; dmarc=pass", False)]
)
def test_dmarc(result, fails):
    assert fails_authentication(mail(f"Authentication-Results: mx.example.org; {result}")) is fails


@pytest.mark.parametrize(
    ("stamp", "log_odds"),
    [("spam; probability=0.9309; log-odds=2.60", 2.6), ("ham; log-odds=-4.00", None), ("unsure; error=limit", None)],
)
def test_only_a_spam_stamp_has_filed_log_odds(stamp, log_odds):
    assert filed_log_odds(mail(f"X-Nbspam: {stamp}")) == log_odds
    assert filed_log_odds(read(f"X-Nbspam: {stamp}\nplain text".encode())) == log_odds
    assert filed_log_odds(mail(body=f"X-Nbspam: {stamp}")) is None


def test_layout_tells_how_a_mail_is_built():
    message = mail(
        "From: a@shop.example.com.cn",
        "Return-Path: <b@bounce.example.com.cn>",
        "Reply-To: c@other.com.cn",
        "Content-Type: text/html",
        body='<p hidden>abc def ghi</p><a href="http://example.com.cn/"><img><img><img></a><a href="http://x.net">',
    )
    assert message.layout == "hidden:8 images:2 links:2 links:mixed return-path:same-domain reply-to:other-domain"
    assert message.attributes == "href"
    assert mail("From: a@b.org", body="see http://www.b.org/x").layout.endswith("links:1 links:same-domain")
    assert read(b"text").layout == ""
