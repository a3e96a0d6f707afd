import base64
import binascii
import struct

import pytest
from asn1crypto import cms
from compressed_rtf import compress

from nbspam.mail.message import read


def part(media_type, data):
    return read(b"Content-Type: %b\nContent-Transfer-Encoding: base64\n\n%b" % (media_type, base64.encodebytes(data)))


def calendar(*lines):
    return b"\r\n".join([b"BEGIN:VCALENDAR", b"BEGIN:VEVENT", b"UID:1", *lines, b"END:VEVENT", b"END:VCALENDAR"])


@pytest.mark.parametrize("media_type", [b"text/calendar", b"application/ics", b"application/octet-stream; name=a.ics"])
def test_a_calendar_gives_its_words_and_no_syntax(media_type):
    data = calendar(
        b'SUMMARY;ALTREP="cid:a":Lunch', b"DESCRIPTION:One\\, two\\nthree \xe5\x8f\r\n \x91\xe7\xa5\xa8", b"bad"
    )
    assert part(media_type, data).body == "Lunch One, two three 发票"


def test_a_calendar_may_describe_an_event_in_html_alone():
    assert part(b"text/calendar", calendar(b"X-ALT-DESC;FMTTYPE=text/html:<p>Lunch</p>")).body == "Lunch"


def test_text_that_is_called_a_calendar_is_still_read():
    assert part(b"text/calendar", b"Claim your prize").body == "Claim your prize"


ENTITY = b"Content-Type: text/html; charset=gbk\r\n\r\n<p>" + "会议改期".encode("gbk")


def signed(entity):
    content = {"content_type": "data", "content": entity}
    data = {"version": "v1", "digest_algorithms": [], "encap_content_info": content, "signer_infos": []}
    return cms.ContentInfo({"content_type": "signed_data", "content": data}).dump()


def streamed(entity):
    """With indefinite lengths, and the content in chunks."""
    chunks = b"".join(b"\x04%c%b" % (len(entity[at : at + 9]), entity[at : at + 9]) for at in range(0, len(entity), 9))
    kinds = [cms.ContentType(name).dump() for name in ("signed_data", "data")]
    opening = b"\x30\x80%b\xa0\x80\x30\x80\x02\x01\x01\x31\x00\x30\x80%b\xa0\x80\x24\x80" % tuple(kinds)
    return opening + chunks + bytes(6) + b"\x31\x00" + bytes(6)


@pytest.mark.parametrize("sign", [signed, streamed])
@pytest.mark.parametrize("media_type", [b"application/pkcs7-mime; name=smime.p7m", b"application/x-pkcs7-mime"])
def test_signed_mail_gives_its_content(sign, media_type):
    assert part(media_type, sign(ENTITY)).body == "会议改期"


def winmail(*attributes):
    """Each attribute is its level, its id and its data."""
    code_page = (1, 0x69007, struct.pack("<II", 936, 0))
    records = (
        struct.pack("<BII", level, name, len(data)) + data + bytes(2) for level, name, data in (code_page, *attributes)
    )
    return struct.pack("<IH", 0x223E9F78, 1) + b"".join(records)


def binary_property(name, data):
    return 1, 0x69003, struct.pack("<IHHII", 1, 0x102, name, 1, len(data)) + data + bytes(-len(data) % 4)


@pytest.mark.parametrize(
    "body",
    [
        (1, 0x2800C, "会议 moved\0".encode("gbk")),
        binary_property(0x1013, "<p>会议 <b>moved".encode()),
        binary_property(0x1009, compress(rb"{\rtf1\ansi\ansicpg936 \'bb\'e1\'d2\'e9 {\b moved}}")),
    ],
    ids=["plain", "html", "rtf"],
)
@pytest.mark.parametrize("media_type", [b"application/ms-tnef", b"application/octet-stream; name=winmail.dat"])
def test_winmail_gives_its_body(body, media_type):
    assert part(media_type, winmail(body)).body == "会议 moved"


def test_winmail_gives_its_files():
    file = (2, 0x69002, bytes(14)), (2, 0x18010, "会议记录.txt\0".encode("gbk")), (2, 0x6800F, b"the notes")
    message = part(b"application/ms-tnef", winmail(*file))
    assert (message.attachments, message.body) == ("会议记录.txt", "the notes")


@pytest.mark.parametrize(
    "data",
    [
        b"junk",
        signed(ENTITY)[:-9],
        winmail((1, 0x69003, struct.pack("<II", 2**32 - 1, 0)[:4] + struct.pack("<HHI", 3, 1, 0))),
        winmail((1, 0x69003, struct.pack("<IHHI", 1, 0x1003, 1, 2**32 - 1))),
    ],
    ids=["junk", "cut short", "endless properties", "endless values"],
)
@pytest.mark.parametrize("media_type", [b"application/ms-tnef", b"application/pkcs7-mime"])
def test_a_damaged_file_is_only_an_attachment(media_type, data, capsys):
    message = part(media_type + b"; name=a", data)
    assert (message.attachments, message.body, capsys.readouterr().err) == ("a", "", "")


def uuencoded(name, data):
    lines = (binascii.b2a_uu(data[at : at + 45], backtick=True) for at in range(0, len(data), 45))
    return b"begin 644 %b\n%b`\nend\n" % (name, b"".join(lines))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_uuencoded_files_are_attachments(line_end):
    files = (
        uuencoded(b"a.bin", bytes(range(200))) + uuencoded(b"run.log", b"ok " * 20) + uuencoded(b"b.htm", b"<p>page")
    )
    message = read((b"Subject: a\n\nbefore\n%bafter" % files).replace(b"\n", line_end))
    assert (message.attachments, message.body) == ("a.bin run.log b.htm", "before after " + "ok " * 20 + "page")


def test_uuencode_as_a_transfer_encoding():
    assert read(b"Subject: a\nContent-Transfer-Encoding: x-uuencode\n\n" + uuencoded(b"a", b"words")).body == "words"


def test_capitals_after_a_begin_line_are_text():
    assert read(b"Subject: a\n\nbegin 644 a\nMAKE MONEY FAST\nend").body == "begin 644 a MAKE MONEY FAST end"


def test_one_bad_line_does_not_void_a_calendar():
    assert part(b"text/calendar", calendar(b'LOCATION;A="b;;=:Hall', b"SUMMARY:Lunch")).body == "Hall Lunch"


@pytest.mark.parametrize("head", [rb"{\rtf1\ansi\ansicpg936 ", rb"{\rtf1 "])
def test_rtf_may_hold_raw_chinese_bytes(head):
    # The second byte of 誠 is a backslash.
    assert part(b"application/rtf", head + "本公司誠信代开发票".encode("gbk") + b"}").body == "本公司誠信代开发票"


def test_html_inside_rtf_is_judged_as_html():
    message = part(
        b"application/rtf",
        rb'{\rtf1\ansi\fromhtml1 {\*\htmltag64 <p style="display:none">}\htmlrtf {\htmlrtf0 salad\htmlrtf\par}'
        rb"\htmlrtf0 {\*\htmltag72 </p>}{\*\htmltag241 <style>b\{color:white\}</style>}{\*\htmltag84 <b>}more"
        rb"{\*\htmltag92 </b>}seen {\*\htmltag84 &amp;}\htmlrtf &\htmlrtf0  heard}",
    )
    assert (message.body, message.doubtful.split()) == ("seen & heard", ["salad", "more"])


@pytest.mark.parametrize("media_type", [b"image/svg+xml; name=a.svg", b"application/octet-stream; name=a.svg"])
def test_a_drawing_gives_its_text_and_links(media_type):
    message = part(media_type, b'<svg><title/><a xlink:href="http://a.example"><text>one</text><text>two</text></a>')
    assert message.body == "one two" and "link:a.example" in message.markup.split()
