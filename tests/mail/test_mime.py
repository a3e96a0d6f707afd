"""The structure of a mail, and the order and standing of its parts."""

import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbspam import limits
from nbspam.mail.message import read
from nbspam.mail.spelling import normalize

WORDS = st.sampled_from(
    ["lunch", "créé", "发票", "会议", "a=b", "--", "x" * 90, "(a)", "'b'", ";", "=41", "%20", '"q"']
)
PHRASES = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)


@st.composite
def leaves(draw):
    part = EmailMessage()
    name = draw(st.none() | PHRASES.map("f {}.bin".format))
    if draw(st.booleans()):
        text = "\n".join(draw(st.lists(PHRASES, min_size=1, max_size=3)))
        charset = draw(st.sampled_from(["utf-8", "gb18030"]))
        part.set_content(
            text, charset=charset, cte=draw(st.sampled_from(["8bit", "base64", "quoted-printable"])), filename=name
        )
    else:
        part.set_content(draw(st.binary(max_size=80)), "image", "png", filename=name)
    return part


@st.composite
def containers(draw, inner):
    outer = EmailMessage()
    if draw(st.booleans()):
        outer.set_content(draw(inner))
        return outer
    outer.make_mixed()
    parts = draw(st.lists(inner, min_size=1, max_size=3))
    for part in parts:
        outer.attach(part)
    # An outer boundary is the start of each inner one.
    outer.set_boundary(draw(st.sampled_from(["b", "=_a b", "(x):?"])) + "0" * (50 - len(list(outer.walk()))))
    outer.preamble, outer.epilogue = draw(st.none() | st.just("before")), draw(st.none() | st.just("after"))
    return outer


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.recursive(leaves(), containers, max_leaves=6), PHRASES, st.sampled_from(["\n", "\r\n"]))
def test_well_formed_mail_reads_as_in_the_standard_library(mail, subject, line_end):
    del mail["Subject"]
    mail["Subject"] = subject
    raw = mail.as_bytes(policy=email.policy.default.clone(linesep=line_end))
    theirs, ours = email.message_from_bytes(raw, policy=email.policy.default), read(raw)
    parts = list(theirs.walk())
    texts = [part.get_content() for part in parts if part.get_content_maintype() == "text"]
    assert ours.subject == normalize(theirs["Subject"])
    assert sorted(ours.body.split()) == sorted(normalize(" ".join(texts)).split())
    assert ours.attachments == normalize(" ".join(part.get_filename("") for part in parts))
    assert set(ours.markup.split()) == {"type:" + part.get_content_type() for part in parts}


def multipart(subtype, *parts, boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n\n{body}--{boundary}--\n'


def parsed(mail):
    return read(mail.encode())


FILE = "Content-Disposition: attachment; filename=a.txt\n\n"
HTML = "Content-Type: text/html\n\n"


@pytest.mark.parametrize(
    ("mail", "body"),
    [
        (multipart("mixed", "\none", boundary="a b").replace('"a b"', '"a\r\n b"'), "one"),
        (multipart("mixed", "\none --b--\n --b\n--bc\ntwo"), "one --b-- --b --bc two"),
        (multipart("mixed", "\none", "\ntwo").replace("\n--b", "\n  --b"), "one two"),
        (multipart("mixed", "\none").replace('"b"', "b (a comment)"), "one"),
        (
            "Content-Type: message/rfc822\n\nFrom a Mon Jan 4\nSubject: one\nContent-Transfer-Encoding: base64\n\ndHdv",
            "one two",
        ),
        ("Content-Transfer-Encoding: quoted-printable\nSubject: a\n\n=E5=8F= \t\r\n=91=E7=A5=A8", "发票"),
        (
            "Content-Type: text/plain; format=flowed; DelSp=Yes\n\n>> o \n>> n \n>>e \n> two  \n> three",
            ">> one > two three",
        ),
        (multipart("mixed", FILE + "file", "Content-Type: message/rfc822\n\n\nmail", "\nbody"), "body file mail"),
        (multipart("mixed", multipart("mixed", "\nbody", FILE + "file", boundary="c"), "\nfooter"), "body footer file"),
        (multipart("mixed", "\nbody", "Content-Type: application/octet-stream; name=A.HTM\n\n<p>page"), "body page"),
    ],
    ids=[
        "folded boundary",
        "boundary in a line",
        "indented boundary",
        "commented boundary",
        "forward from an mbox",
        "padded quoted-printable",
        "quoted flowed text",
        "attachments last",
        "nested attachments last",
        "type by name",
    ],
)
def test_what_shows_is_read_in_order(mail, body):
    assert parsed(mail).body == body


@pytest.mark.parametrize(
    "parameter", ["name=张三的 report 2.pdf", "name=张三的 report 2.pdf; size=3", "name=张三的 report\n 2.pdf size=3"]
)
def test_a_file_name_needs_no_quotes(parameter):
    assert parsed(f"Content-Type: application/pdf; {parameter}\n\nx").attachments == "张三的 report 2.pdf"


@pytest.mark.parametrize(
    ("mail", "body"),
    [
        (multipart("alternative", "\nsalad", HTML + "seen"), "seen"),
        (multipart("alternative", HTML + "salad", "\nseen"), "seen"),
        (multipart("alternative", "\nsalad", HTML + "<img src=pitch.png>"), ""),
        (multipart("alternative", HTML + "<img alt=salad>", "\nseen"), "seen"),
        (multipart("alternative", multipart("mixed", FILE + "salad", boundary="c"), "\nseen"), "seen"),
        (multipart("related", HTML + "seen", "\nsalad"), "seen"),
        (multipart("related; start=<2>", HTML + "salad", "Content-ID: <2>\n" + HTML + "seen"), "seen"),
    ],
)
def test_a_part_that_is_not_shown_is_doubtful(mail, body):
    message = parsed(mail)
    assert (message.body, message.doubtful) == (body, "salad")


@pytest.mark.parametrize(("subtype", "first"), [("mixed", FILE), ("alternative", "\n")])
def test_no_other_part_uses_up_the_room_of_the_body(subtype, first, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1_000)
    assert parsed(multipart(subtype, first + "salad " * 1_000, "\nseen")).body.startswith("seen")


def test_a_wrapped_link_in_plain_text_gives_its_real_host():
    assert (
        parsed("Subject: a\n\nSee https://scan.example/?url=http%3A%2F%2Freal.example%2F").markup == "link:real.example"
    )
