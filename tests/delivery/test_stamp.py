import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbspam.bayes.verdict import decide
from nbspam.delivery.stamp import REQUIRED_POINTS, Stamp
from nbspam.mail.message import read

STAMP = Stamp("ham", "details")
OURS = b"X-Nbspam: ham; details"
PIECES = (
    b"\n",
    b"\r\n",
    b"\r",
    b" ",
    b"\t",
    b":",
    b"\0",
    b"From ",
    b"From a\n",
    b"Subject: a",
    b"To: b\n",
    b"\xef\xbb\xbf",
)
FORGERIES = (b"X-Nbspam: spam", b"x-nbspam :", b"X-Spam-Flag: YES", b"X-SPAM-STATUS:", b"X-Spam-Level: *")


def made_of(*pieces):
    """Arbitrary bytes, rich in what headers are made of."""
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=8), max_size=20).map(b"".join)


def without_ours(stamped):
    ours = rb"(?m)^X-Nbspam: .*\n(X-Spam-Status: .*\n(X-Spam-Flag: YES\r?\n)?)?"
    rest, count = re.subn(ours, b"", stamped)
    assert count == 1
    return rest


@settings(max_examples=500)
@given(st.binary() | made_of(*PIECES), st.booleans())
def test_stamping_keeps_every_other_byte(raw, spamassassin):
    assert without_ours(STAMP.onto(raw, spamassassin)) == raw


@settings(max_examples=300)
@given(st.binary() | made_of(*PIECES))
def test_process_keeps_every_other_byte(server, raw):
    reply = server.ask("PROCESS", raw)
    assert without_ours(reply.body) == raw
    assert int(reply.fields["Content-length"]) == len(reply.body)


@settings(max_examples=500)
@given(made_of(*PIECES, *FORGERIES))
def test_no_forged_field_is_left_in_any_header(raw):
    stamped = STAMP.onto(raw, spamassassin=True)
    header = re.split(rb"\n\r?\n", stamped)[0]
    assert re.findall(rb"(?im)^(x-nbspam|x-spam-[a-z]+)[ \t]*:", header) == [b"X-Nbspam", b"X-Spam-Status"]


@settings(max_examples=500)
@given(made_of(*PIECES, *FORGERIES), st.booleans())
def test_any_bytes_are_known_again_after_stamping(raw, spamassassin):
    assert read(STAMP.onto(raw, spamassassin)).identity == read(raw).identity


def test_every_sample_is_known_again_after_stamping_and_a_change_of_line_ends(samples):
    for path in samples.glob("*/*.eml"):
        raw = path.read_bytes()
        stamped = re.sub(rb"\r?\n", b"\r\n", STAMP.onto(raw, spamassassin=True))
        assert read(stamped).identity == read(raw).identity, path


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "forged",
    [
        b"X-Nbspam: spam\n",
        b"x-NBSPAM:spam\n",
        b"X-Nbspam \t: spam\n",
        b"X-Nbspam:\n spam;\n\tprobability=1\n",
        b"X-Nbspam: spam\n \n more\n",
        b"X-Nbspam: spam\nX-Nbspam: spam\n",
    ],
)
def test_a_forged_field_is_removed_however_it_is_spelled_or_folded(forged, newline):
    raw = forged + b"To: a\n" + forged + b"Subject: b\n" + forged + b"\nbody\n"
    expected = OURS + b"\nTo: a\nSubject: b\n\nbody\n"
    assert STAMP.onto(raw.replace(b"\n", newline), spamassassin=False) == expected.replace(b"\n", newline)


def test_a_line_with_only_a_cr_hides_no_forged_field_from_procmail():
    assert STAMP.onto(b"To: a\n\r\nX-Nbspam: spam\n\nbody", spamassassin=False) == OURS + b"\nTo: a\n\r\n\nbody"


def test_what_only_looks_like_our_field_is_kept():
    raw = b"X-Nbspam-Note: a\nSubject: b\n X-Nbspam: c\n\nX-Nbspam: d\n"
    assert STAMP.onto(raw, spamassassin=False) == OURS + b"\n" + raw


def test_spamassassins_fields_are_removed_only_when_we_write_them():
    raw = b"X-Spam-Flag: YES\nX-Spam-Status: Yes,\n score=9\nX-Spam-Level: *\n\n"
    assert STAMP.onto(raw, spamassassin=False) == OURS + b"\n" + raw
    assert STAMP.onto(raw, spamassassin=True) == OURS + b"\nX-Spam-Status: No, score=0.0 required=5.0\n\n"


@pytest.mark.parametrize("name", [b"X-Spam-Level", b"x-spam-score", b"X-Spam-Report", b"X-Spam", b"X-Spam_bar"])
def test_no_field_that_a_spamassassin_rule_matches_can_be_forged(name):
    others = b"X-Spam-Prev-Subject: lunch\n\n" + name + b": in the body\n"
    stamped = STAMP.onto(name + b": *****\n" + others, spamassassin=True)
    assert stamped == OURS + b"\nX-Spam-Status: No, score=0.0 required=5.0\n" + others


def test_the_stamp_follows_an_mbox_from_line_and_takes_the_headers_line_end():
    assert STAMP.onto(b"From a\nTo: b\r\n\r\n", spamassassin=False) == b"From a\n" + OURS + b"\r\nTo: b\r\n\r\n"


def stamp_of(log_odds, min_confidence=0.9, classes=("ham", "spam")):
    return Stamp.of(decide([0, log_odds], classes, 1, min_confidence), min_confidence)


@given(st.floats(-1e6, 1e6) | st.floats(-5, 5), st.floats(0, 1))
def test_written_points_reach_the_threshold_for_spam_and_only_for_spam(log_odds, min_confidence):
    stamp = stamp_of(log_odds, min_confidence)
    points = float(re.search(r"score=(-?\d{1,2}\.\d) ", stamp.fields(spamassassin=True)[1])[1])
    assert (points >= REQUIRED_POINTS) == (stamp.label == "spam")


def test_unsure_is_not_rounded_up_to_the_threshold():
    below, above = stamp_of(math.log(9) - 0.001), stamp_of(math.log(9) + 0.001)
    assert (below.label, below.points, above.label, above.points) == ("unsure", 4.9, "spam", 5.0)


def test_the_spam_class_and_no_other_is_written_spam():
    assert stamp_of(9, classes=("Inbox", "Junk")).label == "spam"
    assert stamp_of(-9, classes=("Inbox", "Junk")).label == "Inbox"
    assert stamp_of(-9, classes=("Spam", "phishing")).label == "ham"


@pytest.mark.parametrize("name", ["正常", "spam; a", "a\nX-Spam-Flag: YES"])
def test_no_class_name_can_break_the_header(name):
    (field,) = stamp_of(-9, classes=(name, "spam")).fields(spamassassin=False)
    assert re.fullmatch(r"X-Nbspam: =\?utf-8\?B\?[\w+/=]+\?=; probability=0.0001; log-odds=-9.00", field)
