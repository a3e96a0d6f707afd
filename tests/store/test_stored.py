"""Models as released versions wrote them. They must open, whole, in every later version: never regenerate them."""

import shutil
from pathlib import Path

import pytest

import nbspam
from nbspam.inspection import summarise
from nbspam.mail.message import Message
from nbspam.store.format1 import aliases_of

STORED = Path(__file__).with_name("stored")
PROBE, RAFFLE = ((STORED / name).read_bytes() for name in ("probe.eml", "raffle.eml"))
# Its verdict depends on the name of its attachment, and on where the reading of its text stops.
LONG = (STORED / "long.eml").read_bytes()
FORGOTTEN = "lunch after the meeting"


@pytest.mark.parametrize(
    ("name", "message", "log_odds"),
    [
        ("1-weighted.npz", PROBE, 4.2561),
        ("1-taught.json", PROBE, 6.9078),
        ("1-multinomial.json", PROBE, 4.4833),
        ("1-gaussian.npz", "150,7.2", 2.9599),
        ("1-corrected.npz", LONG, -1.0056),
        ("2-corrected.npz", LONG, -1.1035),
        ("2-corrected.json", LONG, -1.1035),
        ("2-gaussian.npz", "160,8.5", 27.0962),
        ("3-corrected.npz", LONG, -1.1438),
        ("3-corrected.json", LONG, -1.1438),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stored_model_gives_the_verdict_that_it_gave(name, message, log_odds):
    assert nbspam.load(STORED / name).classify(message).log_odds == pytest.approx(log_odds, abs=1e-4)


def test_a_message_that_a_stored_model_was_taught_has_the_same_digest_and_tokens(tmp_path, counted):
    path = shutil.copy(STORED / "1-taught.json", tmp_path)
    assert "markup:link:shop.example" in counted(path)[1]
    assert nbspam.forget(PROBE, model=path)[0].action == "forgotten"
    assert not [name for name in counted(path)[1] if not name.isascii() or name.startswith(("markup", "route"))]


@pytest.mark.parametrize("name", ["2-corrected.npz", "2-corrected.json", "3-corrected.npz", "3-corrected.json"])
def test_stored_corrections_are_known_and_can_be_undone(name, tmp_path):
    path = shutil.copy(STORED / name, tmp_path)
    assert nbspam.learn("ham", RAFFLE, model=path)[0].action == "known"
    assert nbspam.forget(FORGOTTEN, model=path)[0].action == "unknown"
    nbspam.undo(*(event.id for event in nbspam.history(path)), model=path)
    assert nbspam.load(path).classify(RAFFLE).label == "spam" and not nbspam.history(path)


@pytest.fixture
def corrected(tmp_path):
    """Trained on corpus.tsv, taught that RAFFLE is ham, and made to forget one row."""
    return Path(shutil.copy(STORED / "1-corrected.npz", tmp_path))


def test_format_1_is_left_as_it_is_until_it_changes(corrected, counted):
    stored, before = corrected.read_bytes(), counted(corrected)
    assert nbspam.learn("ham", b"Received: by a.example\n" + RAFFLE, model=corrected)[0].action == "known"
    assert nbspam.forget(FORGOTTEN, model=corrected)[0].action == "unknown"
    summary = summarise(nbspam.load(corrected))
    assert (summary.format_version, summary.would_gain_from_training) == (1, True) and corrected.read_bytes() == stored

    nbspam.learn("spam", "qqq", model=corrected)
    assert summarise(nbspam.load(corrected)).format_version == 3
    nbspam.undo(nbspam.history(corrected)[0].id, model=corrected)
    assert counted(corrected) == before


@pytest.mark.parametrize("name", ["copy.npz", "copy.json"])
def test_corrections_of_format_1_survive_export_and_training(corrected, name):
    nbspam.export(copy := corrected.with_name(name), model=corrected)
    assert nbspam.load(copy).classify(LONG) == nbspam.load(corrected).classify(LONG)
    assert nbspam.train(STORED / "corpus.tsv", model=copy).messages == {"ham": 3, "spam": 3}
    assert [(event.label, event.subject) for event in nbspam.history(copy)] == [(None, ""), ("ham", "Your prize")]
    assert nbspam.learn("ham", RAFFLE, model=copy)[0].action == "known"
    assert nbspam.forget(FORGOTTEN, model=copy)[0].action == "unknown"
    assert not summarise(nbspam.load(copy)).would_gain_from_training


def test_a_correction_of_format_1_is_not_undone_from_under_a_later_one(corrected, counted):
    nbspam.learn("spam", RAFFLE, model=corrected)
    ids = [event.id for event in nbspam.history(corrected) if event.label]
    with pytest.raises(nbspam.NbspamError, match=ids[0]):
        nbspam.undo(ids[1], model=corrected)
    nbspam.undo(*ids, model=corrected)
    assert "raffle" not in counted(corrected)[1]


def test_a_correction_of_format_1_is_not_taken_for_another_mail_by_the_same_route(tmp_path):
    path = shutil.copy(STORED / "1-taught.json", tmp_path)
    assert nbspam.forget(PROBE.partition(b"\n\n")[0] + b"\n\nAnother body", model=path)[0].action == "unknown"


def test_mail_with_a_queue_id_is_known_again_although_its_charset_and_attachments_read_otherwise():
    then = Message("(堡绊) 500", "脚荤诀", "a.txt", headers="from: a@b.example\nreceived: by mx.example id 4f2a")
    now = then._replace(subject="(광고) 500", body="신사업", attachments="a.txt b.diff")
    assert set(aliases_of(then)) & set(aliases_of(now))
    assert not set(aliases_of(then)) & set(aliases_of(now._replace(headers=now.headers.replace("4f2a", "4f2b"))))


@pytest.mark.parametrize("name", ["2-contacts.npz", "2-contacts.json"])
def test_format_2_keeps_its_contacts_and_a_copy_of_itself(name, tmp_path):
    """It wrote to ann, bob and eve. Eve's spam was in the corpus, bob's was junked, and the shop's was rescued."""
    path = Path(shutil.copy(STORED / name, tmp_path))

    def trusted():
        model, senders = nbspam.load(path), ("ann", "bob", "eve", "shop")
        mails = (f"From: {sender}@example.net\nSubject: win\n\nwin a cash prize now" for sender in senders)
        return [verdict.log_odds < -6.9 for verdict in model.classify_many(mails)]

    assert trusted() == [True, False, False, False]
    for text in ("qqq", "rrr"):
        nbspam.learn("spam", text, model=path)
    assert trusted() == [True, False, False, True] and len(nbspam.history(path)) == 4
    assert Path(f"{path}.format2.bak").read_bytes() == (STORED / name).read_bytes()


@pytest.mark.parametrize("name", ["3-corrected.npz", "3-corrected.json"])
def test_format_3_keeps_the_senders_that_it_allows_and_blocks(name):
    model = nbspam.load(STORED / name)
    assert model.classify("From: ann@example.net\nSubject: win\n\nwin a cash prize now").log_odds < -6.9
    assert model.classify("From: eve@bad.example\nSubject: lunch\n\nlunch after the meeting").log_odds > 6.9
