"""Coverage-guided fuzzing: tests/fuzz.py {message,model,request} [libFuzzer options]. Needs the `fuzz` extra.

A target may refuse its input with one of nbspam's own errors. Anything else is a finding.
"""

import json
import math
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nbspam"]):
    import nbspam
    import nbspam.mail.html
    import nbspam.store.loading
    from nbspam.bayes.model import TextModel
    from nbspam.delivery.protocol import Refusal, RequestReader
    from nbspam.delivery.stamp import Stamp
    from nbspam.errors import DataError, LimitError, MissingError, ModelError
    from nbspam.mail.message import envelope, kept, read
    from nbspam.mail.spelling import Segmenter, folded
    from nbspam.mail.tokens import rich_tokens
    from nbspam.store.document import checksum

SAMPLES = Path(__file__).parent.parent / "sample_corpus"
STORED = SAMPLES.with_name("tests") / "store" / "stored"
SEGMENTER = Segmenter()
# What the sample corpus lacks.
PARTS = [
    b"text/html\n\n<style>@media all{a+.b,#c[d]{font:0/0 a;color:hsl(0 0% 9%)}}</style>"
    b'<p class=b style="background:rgb(1,2,3);left:-1e3px"><a href="http://a/?url=http%3A//b.c"><img alt=a><iframe>',
    b"multipart/mixed; boundary=b\n\n--b\n\na\n--b\nContent-Type: message/rfc822; x-spam-type=original\n\n"
    b"From: b@c\nSubject: [SPAM] =?gbk?Q?=C0=AC=BB=F8?=\n\na\n--b--\n",
    b"multipart/related; boundary=b\n\n--b\nContent-Type: image/png; name*=utf-8''a\n\n0123456789\n--b\n\na\n--b--\n",
    b"text/plain; delsp=yes; charset=utf-7\n\n> a \n> b\nbegin 644 a.htm\n#86)C\n`\nend\n",
    b"text/html\n\n<base href=//a.b><style>p>b[class*='a'] ~ .\\62:not(i){clip:a;position:fixed}</style><table><b><td>"
    b"<font color=fff><p><a href=c.d/e></b><svg><text>a</svg><select><option>",
    b"application/rtf\n\n{\\rtf1\\fromhtml1 {\\*\\htmltag1 <p hidden>}\\htmlrtf a\\htmlrtf0 b}",
    b"text/calendar\n\nBEGIN:VCALENDAR\nSUMMARY;A=b:c\\n\n d\n",
    b"application/rtf\n\n{\\rtf1\\ansicpg936 \\'bb\\'e1 \\u20250?}",
]


def message(data: bytes) -> None:
    with suppress(LimitError):
        parsed = read(data)
        assert not any(b"\n" in token for family in rich_tokens(parsed, SEGMENTER) for token in family)
        stamped = read(Stamp("ham", "probability=0").onto(data, spamassassin=True))
        assert stamped._replace(raw_fields=(), unread=()) == parsed._replace(raw_fields=(), unread=())
        may_differ = {"identity": 0, "unread": ()}
        assert read(kept(data, parsed))._replace(**may_differ) == parsed._replace(**may_differ)
        envelope(parsed)
        folded(parsed.body)


def model(data: bytes) -> None:
    """A JSON model gets a matching checksum, or the fuzzer would never get past that."""
    with suppress(ValueError, TypeError, AttributeError, KeyError, RecursionError):
        document = json.loads(data)
        document.pop("checksum")
        data = json.dumps(document | {"checksum": checksum(document)}).encode()
    (scratch / "model").write_bytes(data)
    try:
        loaded = nbspam.load(scratch / "model")
    except (ModelError, MissingError):
        return
    with suppress(DataError):
        assert math.isfinite(loaded.classify("cheap pills" if isinstance(loaded, TextModel) else "1,red").log_odds)


def request(data: bytes) -> None:
    reader = RequestReader()
    with suppress(Refusal):
        cut = data[-1] % len(data) if data else 0
        whole = reader.feed(data[:cut]) or reader.feed(data[cut:]) or reader.finish()
        assert whole.verb == "PING" or whole.length in (None, len(whole.message))


def seeds(target: str) -> list[bytes]:
    if target == "message":
        return [path.read_bytes() for path in SAMPLES.glob("*/*.eml")] + [
            b"From: a <b@c>\nContent-Type: " + part for part in PARTS
        ]
    if target == "request":
        heads = (b"CHECK SPAMC/1.5\r\nContent-length: 2", b"PING SPAMC/1.5", b"TELL SPAMC/1.3\r\nSet: local")
        return [head + b"\r\n\r\nhi" for head in heads]
    (scratch / "text.tsv").write_text("spam\tcheap pills\nham\tlunch\n")
    (scratch / "rows.csv").write_text("1,red,a\n2,red,a\n5,blue,b\n7,red,b\n")
    paths = []
    for method, corpus in (("weighted", "text.tsv"), ("bernoulli", "text.tsv"), ("gaussian", "rows.csv")):
        paths += [scratch / f"{method}.{suffix}" for suffix in ("npz", "json")]
        nbspam.train(scratch / corpus, model=paths[-2], method=method)
        if method != "gaussian":
            nbspam.learn("spam", "now", model=paths[-2])
        nbspam.export(paths[-1], model=paths[-2])
    return [path.read_bytes() for path in (*paths, *STORED.glob("[0-9]-*"))]


if __name__ == "__main__":
    target = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "seeds").mkdir()
        for number, seed in enumerate(seeds(target)):
            (scratch / "seeds" / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], str(scratch / "seeds"), "-timeout=5", *sys.argv[2:]], globals()[target])
        atheris.Fuzz()
