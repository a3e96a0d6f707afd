import base64

import pytest

from nbspam.mail.marks import without_tags
from nbspam.mail.message import FAILED, read, sender_proof

ORIGINAL = b"Received: from a.example by mx\nFrom: a@example.com\nSubject: Cheap pills\nMessage-ID: <1@a>\n\nBuy now\n"


@pytest.mark.parametrize(
    "tag",
    [
        *("***SPAM***", "*****SPAM*****", "*** SPAM ***", "* * * spam * * *", "***SPAM(5.1)***", "**SPAM** (7.20)"),
        *("[SPAM]", "[Spam?]", "[SPAM: 7.3]", "[ SPAM ]", "[** SPAM **]", "[SPAM] -", "[SPAM]:", "[SPAM] [SPAM]"),
        *("{Spam?}", "{Definitely Spam?}", "(SPAM? 08.00)", "<SPAM>", "++SPAM++", "--SPAM--", "[SPAM score=12.1]"),
        *("[?? Probable Spam]", "[!! SPAM]", "[Norton AntiSpam]", "[SUSPECTED SPAM]", "[Possible Spam]", "[K9 SPAM]"),
        *("SPAM:", "Spam:", "SPAM-LOW:", "SPAM -", "Possible spam:", "[BULK]", "[Junk Mail]", "[Phishing]"),
        *(
            "[垃圾邮件]",
            "【垃圾邮件】",
            "（疑似垃圾邮件）",
            "[垃圾郵件]",
            "***垃圾信***",
            "[广告邮件]",
            "垃圾邮件：",
            "[可疑邮件]",
        ),
    ],
)
def test_a_tagged_mail_is_the_mail(tag):
    tagged = read(ORIGINAL.replace(b"Subject: ", f"Subject: {tag} ".encode()))
    assert tagged._replace(raw_fields=()) == read(ORIGINAL)._replace(raw_fields=())


@pytest.mark.parametrize(
    ("tagged", "subject"),
    [
        ("Re: [SPAM] Lunch", "Re: Lunch"),
        ("Lunch [SPAM]", "Lunch"),
        ("Lunch ***SPAM***", "Lunch"),
        ("[SPAM]你好", "你好"),
        ("***SPAM*** *New* pills", "*New* pills"),
        ("***SPAM*** * * pills", "* * pills"),
    ],
)
def test_tags_in_other_places(tagged, subject):
    assert without_tags(tagged) == subject


@pytest.mark.parametrize(
    "subject",
    [
        "Spam is up",
        "[spam-tools] 1.2",
        "[Spambayes] a bug",
        "[Bulk Carriers] rates",
        "[垃圾分类] 通知",
        "Junk: for sale",
        "[Not spam] hi",
        "垃圾邮件太多了",
    ],
)
def test_a_subject_about_spam_stays(subject):
    assert without_tags(subject) == subject


@pytest.mark.parametrize(
    "name",
    [
        *("X-YahooFilteredBulk", "X-Apple-Action", "X-Apple-MoveToFolder", "X-ICL-Score", "X-UI-Filterresults"),
        *("X-CMAE-Score", "X-VR-STATUS", "X-CLX-Shades", "X-TM-AS-Result", "X-Message-Delivery", "X-Ham-Report"),
        *("X-OfflineIMAP", "X-TUID"),
    ],
)
def test_verdicts_of_providers_are_not_learned(name):
    assert read(f"{name}: junk\n".encode() + ORIGINAL).headers == read(ORIGINAL).headers


def wrapped(original, kind=b"message/rfc822", sender=b"a@example.com"):
    return (
        b"Received: from localhost by mx with SpamAssassin (version 4)\nFrom: %b\nSubject: [SPAM] Cheap pills\n"
        b'Content-Type: multipart/mixed; boundary="r%d"\n\n--r%d\nContent-Type: text/plain\n\nThe report\n'
        b"--r%d\nContent-Type: %b; x-spam-type=original\n%b\n--r%d--\n"
    ) % (sender, *[len(original)] * 3, kind, original, len(original))


@pytest.mark.parametrize(
    "raw",
    [
        wrapped(b"\n" + ORIGINAL),
        wrapped(b"\n" + ORIGINAL, b"text/plain"),
        wrapped(b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(ORIGINAL)),
        wrapped(b"\n" + wrapped(b"\n" + ORIGINAL)),
        b"Received: from mx by store with LMTP\n" + wrapped(b"\n" + ORIGINAL),
    ],
    ids=["attached", "as text", "encoded", "twice", "delivered"],
)
def test_the_report_of_spamassassin_is_taken_off(raw):
    assert read(raw) == read(ORIGINAL)


def test_a_forged_wrapper_cannot_vouch_for_its_sender():
    results = b"Authentication-Results: mx; dmarc=%b\n"
    outer = results % b"fail" + b"Received: from far.example by mx with ESMTP\n"
    assert sender_proof(read(outer + wrapped(b"\n" + results % b"pass" + ORIGINAL))) == FAILED


def test_a_forged_report_hides_no_pitch():
    assert read(b"Received: from far.example by mx with ESMTP\n" + wrapped(b"\n" + ORIGINAL)).doubtful == "The report"
    assert read(wrapped(b"\n" + ORIGINAL, sender=b"other@example.com")).body.startswith("The report")
