import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam import limits
from nbspam.errors import LimitError
from nbspam.mail.message import read, read_any

SUBJECT = "會議安排"
BODY = "各位同事,明天下午三點在會議室討論預算,請準時參加。 Bring your laptop"


def mail(body, *fields, subject=None):
    subject = subject or b"=?utf-8?B?%b?=" % base64.b64encode(SUBJECT.encode())
    return b"\n".join([b"From: a@example.com", b"Subject: " + subject, *map(str.encode, fields), b"", body])


def text(charset, label=None, kind="plain", body=BODY):
    return mail(body.encode(charset), f"Content-Type: text/{kind}; charset={label or charset}")


def multipart(kind, *parts, end=b"--b--\n"):
    return mail(
        b"preamble\n" + b"".join(b"--b\n%b\n" % part for part in parts) + end,
        f"Content-Type: multipart/{kind}; boundary=b",
    )


UTF8 = "Content-Type: text/plain; charset=utf-8"
PLAIN_PART = f"{UTF8}\n\n{BODY}".encode()
HTML_PART = f"Content-Type: text/html; charset=utf-8\n\n<p>{BODY}</p>".encode()
GBK_SUBJECT = SUBJECT.encode("gbk")

FORMS = {
    "base64": mail(base64.encodebytes(BODY.encode()), UTF8, "Content-Transfer-Encoding: BASE64"),
    "base64 without padding": mail(
        base64.b64encode(BODY.encode() + b" ").rstrip(b"="), "Content-Transfer-Encoding: base64"
    ),
    "plain text called base64": mail(BODY.encode(), UTF8, "Content-Transfer-Encoding: base64"),
    "quoted-printable": mail(quopri.encodestring(BODY.encode()), UTF8, "Content-Transfer-Encoding: quoted-printable"),
    "gbk called gb2312": text("gbk", "gb2312"),
    "gbk called utf-8": text("gbk", "utf-8"),
    "gbk called big5": text("gbk", "big5"),
    "big5": text("big5"),
    "big5 with no label": mail(BODY.encode("big5")),
    "utf-8 called gb2312": text("utf-8", "gb2312"),
    "utf-8 called us-ascii": text("utf-8", "us-ascii"),
    "a label that is a Python codec": text("gbk", "zlib"),
    "utf-16": text("utf-16"),
    "utf-16be": text("utf-16be"),
    "utf-7": text("utf-7"),
    "a raw subject": mail(BODY.encode("gbk"), subject=GBK_SUBJECT),
    "a split character": mail(
        BODY.encode(),
        subject=b"=?gbk?B?%b?=\n =?GBK?b?%b?=" % (base64.b64encode(GBK_SUBJECT[:3]), base64.b64encode(GBK_SUBJECT[3:])),
    ),
    "crlf": text("utf-8").replace(b"\n", b"\r\n"),
    "cr": text("utf-8").replace(b"\n", b"\r"),
    "a byte order mark": b"\xef\xbb\xbf" + text("utf-8"),
    "saved whole as utf-16": text("utf-8").decode().encode("utf-16"),
    "a From line": b"From a@example.com Mon Jan  4 09:00:00 2027\n" + text("utf-8"),
    "a bad fold": mail(BODY.encode("big5"), "X-Note: one", "two", "Content-Type: text/plain; charset=big5"),
    "flowed": mail(BODY.replace("會議室", "會 \n議室").encode(), UTF8 + "; format=flowed; delsp=yes"),
    "invisible characters": text("utf-8", body="\u200b".join(BODY)),
    "full-width letters": text("utf-8", body=BODY.replace("Bring", "Ｂｒｉｎｇ").replace(",", "，")),
    "html with a meta charset": mail(f"<meta charset=big5>{BODY}".encode("big5"), "Content-Type: text/html"),
    "html with entities": text("ascii", kind="html", body=BODY.encode("ascii", "xmlcharrefreplace").decode()),
    "alternatives": multipart("alternative", PLAIN_PART, HTML_PART),
    "an empty last alternative": multipart("alternative", PLAIN_PART, b"Content-Type: text/html\n\n<p>"),
    "an invitation": multipart("alternative", PLAIN_PART, HTML_PART, b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR"),
    "a commented encoding": mail(quopri.encodestring(BODY.encode()), "Content-Transfer-Encoding: Quoted-Printable (x)"),
    "big-endian utf-16 with no mark": text("utf-16be", "utf-16"),
    "an attachment": multipart("mixed", PLAIN_PART, b"Content-Type: image/png\n\nnot words"),
    "a boundary as RFC 2231 writes it": multipart("mixed", PLAIN_PART).replace(
        b"boundary=b", b"boundary*=utf-8'en'%62"
    ),
    "no closing boundary": multipart("mixed", PLAIN_PART, end=b""),
    "no boundary at all": mail(BODY.encode(), "Content-Type: multipart/mixed; boundary=gone"),
    "a forward": multipart("mixed", b"Content-Type: message/rfc822\n\n" + PLAIN_PART),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_mail_says_the_same(form):
    message = read(FORMS[form])
    assert (message.subject, message.body) == (SUBJECT, BODY)


@pytest.mark.parametrize(
    ("words", "charset", "label"),
    [
        ("会議は明日です。よろしくお願いします", "iso-2022-jp", "iso-2022-jp"),
        ("Grüße aus dem Café, très cher", "cp1252", "iso-8859-1"),
        ("Grüße aus dem Café, très cher", "cp1252", "utf-8"),
        ("Привет из офиса", "koi8-r", "koi8-r"),
        ("谢谢", "gbk", "gbk"),
        *((word, "latin-1", "iso-8859-1") for word in ("créé", "ÉÉ", "ação", "Größe", "þýðð", "«é»", "»»»»»»»»")),
        ("tensión", "latin-1", "us-ascii"),
        *(("회의는 내일", "cp949", label) for label in ("cp949", "MS949", "uhc", "ks_c_5601-1987", "x-windows-949")),
        *(("会議は明日髙", "cp932", label) for label in ("cp932", "ms932", "Windows-31J", "shift_jis")),
        *(("ประชุม", "cp874", label) for label in ("cp874", "ms874", "windows-874", "tis-620")),
        *(("會議", "big5", label) for label in ("cp950", "ms950", "big5")),
        *(("代开发票", "gbk", label) for label in ("cp936", "ms936", "euc-cn", "x-gbk")),
        ("회의는 내일", "iso2022_kr", "ISO-2022-KR"),
        ("代开发票", "hz", "hz-gb-2312"),
        ("代开发票", "utf-7", "unicode-1-1-utf-7"),
        ("Grüße", "cp850", "ibm850"),
        ("créé", "latin-1", "latin-1"),
        ("no mail reader knows EBCDIC", "ascii", "cp037"),
        ("代开发票", "gbk", "unknown"),
        ("As ações não são informações úteis, está bem", "cp1252", "unknown"),
    ],
)
def test_other_charsets_are_read(words, charset, label):
    assert read(text(charset, label, body=words)).body == words


def test_one_broken_byte_costs_one_character():
    assert read(text("gbk") + b"\xff").body == BODY + "\ufffd"


def test_a_footer_after_base64_is_text():
    raw = mail(base64.encodebytes(BODY.encode()) + b"-- \nList footer\n", UTF8, "Content-Transfer-Encoding: base64")
    assert read(raw).body == BODY + " -- List footer"


@pytest.mark.parametrize(
    "field",
    [
        "Content-Disposition: attachment; filename*=utf-8''%E5%8F%91%E7%A5%A8_1.pdf",
        "Content-Disposition: attachment; filename*0*=utf-8''%E5%8F; filename*1*=%91%E7%A5%A8_1.pdf",
        'Content-Disposition: attachment; filename="=?gbk?B?t6LGsV8xLnBkZg==?="',
        'Content-Disposition: attachment; filename="发票_1.pdf"',
    ],
)
def test_attachment_names_are_read(field):
    assert read(multipart("mixed", f"Content-Type: application/pdf\n{field}\n\nx".encode())).attachments == "发票_1.pdf"


@pytest.mark.parametrize(
    "line", ["通知: 明天放假", "Note: lunch is at noon", "Date: Friday", "To: all staff", "From now on"]
)
def test_a_first_line_with_a_colon_is_text(line):
    assert read(f"{line}\n\nsecond".encode()).body == f"{line} second"


def test_an_alternative_that_is_not_shown_is_kept_apart():
    message = read(multipart("alternative", b"\ninnocent words", HTML_PART))
    assert message.body == BODY
    assert message.doubtful == "innocent words"


def test_text_and_bytes_are_one_message():
    assert read_any(f"Subject: {SUBJECT}\n\n{BODY}") == read(f"Subject: {SUBJECT}\n\n{BODY}".encode())


@pytest.mark.parametrize(
    "field",
    [
        "X-Spam-Status: Yes",
        "X-Rspamd-Score: 9",
        "X-Bogosity: Spam",
        "X-Nbspam: spam",
        "Status: RO",
        "X-Status: A",
        "X-Keywords: $Junk",
        "X-UIDL: 17",
        "X-Mozilla-Status: 0001",
        "Lines: 3",
        "Content-Length: 9",
        "Date: Mon, 4 Jan 2027 09:00:00 +0000",
    ],
)
def test_verdicts_flags_and_dates_are_not_learned(field):
    assert read(mail(b"hi", field)).headers == read(mail(b"hi")).headers


@pytest.mark.parametrize(
    "field",
    [
        "Received: from a by b; Mon, {0} Jan 2027 09:00:0{0} +0000",
        "Received: from a by b Mon, {0} Jan 202{0} 09:00:00",
        "Message-ID: <{0}@a>",
        "DKIM-Signature: b={0}",
        "ARC-Seal: b={0}",
    ],
)
def test_identifiers_and_routes_count_without_what_changes(field):
    first, second = (read(mail(b"hi", field.format(number))).headers for number in (1, 2))
    assert first == second != read(mail(b"hi")).headers


def nested(depth):
    return b"".join(b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n" % (n, n) for n in range(depth)) + b"\nhi"


def test_mail_at_the_limits_is_read():
    assert read(nested(limits.MIME_DEPTH)).body == "hi"
    assert read(multipart("mixed", *[b"\nhi"] * limits.MIME_PARTS)).body.count("hi") == limits.MIME_PARTS


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: nested(limits.MIME_DEPTH + 1), "nested"),
        (lambda: multipart("mixed", *[b"\nhi"] * (limits.MIME_PARTS + 1)), "parts"),
        (lambda: mail(b"hi", "X-Long: " + "a" * limits.HEADER_BYTES), "headers"),
        (lambda: multipart("mixed", *[b"X-Long: " + b"a" * 2**20 + b"\n\nhi"] * 3), "headers"),
        (lambda: bytes(limits.MESSAGE_BYTES + 1), "64 MB"),
    ],
)
def test_mail_past_a_limit_is_refused(build, cause):
    with pytest.raises(LimitError, match=cause):
        read(build())


def test_a_long_line_with_a_colon_is_still_text():
    assert read(b"Note: " + b"a " * limits.HEADER_BYTES).body.startswith("Note: a a")


@pytest.mark.parametrize("padding", [" ", "\n", "\u200b", "\u3000", "\xa0"])
def test_padding_hides_nothing(padding):
    assert read(text("utf-8", body=padding * 2 * limits.TEXT_CHARACTERS + BODY)).body == BODY


@given(st.sampled_from(list(FORMS.values())), st.integers(0, 400), st.integers(0, 20), st.binary(max_size=20))
def test_any_damage_still_reads_as_one_line_of_text(raw, at, length, junk):
    message = read(raw[:at] + junk + raw[at + length :])
    assert not set(message.subject + message.body) & set("\0\x1b\r\n")


def test_mbox_quoting_does_not_make_another_message():
    assert read(mail(b"hi\n>From here")) == read(mail(b"hi\nFrom here"))


@pytest.mark.parametrize(
    ("damage", "rest"), [(b"\0", ""), ("好".encode()[:2], "\ufffd")], ids=["a zero byte", "cut short"]
)
def test_a_little_damage_leaves_a_short_text_utf8(damage, rest):
    assert read("你好".encode() + damage).body == "你好" + rest


def test_html_may_name_its_own_charset_where_the_label_is_unknown():
    assert read(text("koi8-r", "russian", "html", "<meta charset=koi8-r>Привет")).body == "Привет"
