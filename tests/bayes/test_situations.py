"""The default method on a real mailbox's troubles, with made-up mail of two overlapping vocabularies."""

import json
import random
from statistics import mean

import pytest

import nbspam
from nbspam.items import Item
from nbspam.training import train_items


class Writer(random.Random):
    def text(self, label, words=60):
        kinds = self.choices(["both", label, "ham", "spam"], [10, 5, 1, 1], k=words)
        return " ".join(f"{kind}{int(self.paretovariate(0.35)) % 900}" for kind in kinds)

    def mail(self, label, head="", body=None):
        subject = self.text(label, 3)
        sender = f"p{self.randrange(40)}.{self.randrange(10**6)}@example.org"
        return f"{head}From: {sender}\nSubject: {subject}\n\n{body or self.text(label)}".encode()

    def plain_spam(self):
        return self.mail("spam", body=self.text("spam").replace("ham", "spam"))

    def mails(self, label, count, head=""):
        return [Item(f"{label} {n}", self.mail(label, head), label) for n in range(count)]


@pytest.fixture
def writer():
    return Writer(0)


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.npz")


@pytest.fixture
def clean(writer, path):
    train_items(writer.mails("ham", 200) + writer.mails("spam", 200), path)
    return path


def filed(path, mails):
    contents = [getattr(mail, "content", mail) for mail in mails]
    return mean(verdict.is_spam for verdict in nbspam.load(path).classify_many(contents, 0.9))


def assert_sound(path, writer, head=""):
    assert filed(path, writer.mails("spam", 100, head)) >= 0.95 and filed(path, writer.mails("ham", 100, head)) == 0


def test_misfiled_mail_is_named_and_does_no_harm(writer, path):
    misfiled = [Item(f"stray {n}", writer.plain_spam(), "ham") for n in range(15)]
    trained = train_items(writer.mails("ham", 300) + writer.mails("spam", 150) + misfiled, path)
    assert len(trained.misfiled) >= 13 and all(suspect.source.startswith("stray") for suspect in trained.misfiled)
    assert_sound(path, writer)


def test_train_and_eval_tell_the_user_of_misfiled_and_overruled_mail(cli, writer, path, tmp_path):
    for item in writer.mails("ham", 100) + writer.mails("spam", 100):
        (tmp_path / "corpus" / item.label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "corpus" / item.label / item.source).write_bytes(item.content)
    (stray := tmp_path / "corpus" / "ham" / "stray").write_bytes(writer.plain_spam())
    for command in ("train", "eval"):
        assert "stray: filed as ham, looks like spam: p" in cli(command, stray.parents[1], "-m", path).out
        listed = json.loads(cli(command, stray.parents[1], "-m", path, "--json").out)["misfiled"]
        assert [suspect["source"] for suspect in listed] == [str(stray)]
    nbspam.learn("spam", stray, model=path)
    assert "stray: filed as ham, taught as spam" in cli("train", stray.parents[1], "-m", path).out


@pytest.mark.parametrize(("hams", "spams"), [(20, 600), (600, 20)])
def test_lopsided_classes_lose_no_ham_and_still_catch_spam(writer, path, hams, spams):
    train_items(writer.mails("ham", hams) + writer.mails("spam", spams), path)
    assert filed(path, writer.mails("spam", 100)) >= 0.7 and filed(path, writer.mails("ham", 100)) == 0


@pytest.mark.parametrize(
    ("usual", "on_filed_spam", "giveaway"),
    [
        ("", "X-Acme-Result: bulk\n", "header:x-acme-result"),
        ("Received: from mx.home.example\n", "Received: from relay.old.example\n", "route:received"),
    ],
)
def test_what_marks_only_the_filed_spam_is_set_aside(writer, path, usual, on_filed_spam, giveaway):
    trained = train_items(writer.mails("ham", 200, usual) + writer.mails("spam", 200, on_filed_spam), path)
    assert trained.giveaways == [giveaway]
    assert_sound(path, writer, usual)


def test_an_unlisted_subject_tag_is_set_aside_with_the_starts_that_it_displaces(writer, path, counted):
    ham, spam, new_spam = writer.mails("ham", 200), writer.mails("spam", 200), writer.mails("spam", 1_000)
    train_items(ham + spam, path)
    caught_when_clean = filed(path, new_spam)
    tagged = [item._replace(content=item.content.replace(b"Subject: ", b"Subject: [Dubious] ")) for item in spam]
    assert "subject:dubious" in train_items(ham + tagged, path).giveaways
    assert not [name for name in counted(path)[1] if name == "dubious" or ":^" in name]
    assert filed(path, new_spam) >= caught_when_clean - 0.05 and filed(path, writer.mails("ham", 100)) == 0


def test_ham_in_an_unknown_language_is_not_filed(writer, clean):
    bodies = (" ".join(f"слово{writer.randrange(999)}" for _ in range(80)) + " spam5 spam7 spam9" for _ in range(50))
    mails = [f"Subject: spam2 привет\n\n{body}".encode() for body in bodies]
    assert filed(clean, mails) == 0
    reasons = (reason for mail in mails for reason in nbspam.load(clean).explain(mail).reasons)
    assert any("unlike any good mail" in reason.text for reason in reasons)


@pytest.mark.parametrize(
    "layout",
    [
        "<div hidden>{padding}</div>{pitch}",
        '{pitch}<p style="opacity:0">{padding}</p>',
    ],
)
def test_hidden_padding_hides_no_pitch_and_the_explanation_adds_up(writer, clean, layout):
    def mails(label):
        bodies = (layout.format(pitch=writer.text(label, 120), padding=writer.text("ham", 900)) for _ in range(30))
        return [writer.mail(label, "Content-Type: text/html\n", body) for body in bodies]

    padded = mails("spam")
    assert filed(clean, padded) >= 0.7 and filed(clean, mails("ham")) == 0
    explanation = nbspam.load(clean).explain(padded[0])
    for terms in (explanation.tokens, explanation.reasons):
        assert explanation.bias + sum(term.contribution for term in terms) == pytest.approx(explanation.log_odds)
    assert explanation.log_odds == pytest.approx(nbspam.load(clean).classify(padded[0]).log_odds)


def test_near_copies_of_one_spam_count_as_a_few(writer, clean):
    mail = writer.mail("spam")
    before = nbspam.load(clean).counts.weights[1]
    nbspam.learn("spam", *(mail + b" ref%d" % number for number in range(1_000)), model=clean)
    assert nbspam.load(clean).counts.weights[1] < 1.5 * before
    assert_sound(clean, writer)


def test_mail_that_nbspam_filed_in_doubt_is_not_learned_until_someone_confirms_it(writer, path):
    doubtful, certain = (writer.mail("ham", f"X-Nbspam: spam; log-odds={odds}\n") for odds in (2.6, 12))
    corpus = (
        writer.mails("ham", 50) + writer.mails("spam", 50) + [Item("a", doubtful, "spam"), Item("b", certain, "spam")]
    )
    assert [(skip.source, skip.reason) for skip in train_items(corpus, path).skipped] == [
        ("a", "filed by nbspam and not confirmed")
    ]
    assert nbspam.learn("spam", doubtful, model=path)[0].action == "learned"


@pytest.mark.parametrize("taught_again", [0, 40])
def test_ham_stays_safe_when_much_spam_is_taught_to_a_small_model(writer, path, taught_again):
    """The trained ham's held-out scores date from when little spam was known, and must be brought up to date."""
    train_items(writer.mails("ham", 40) + (trained := writer.mails("spam", 40)), path)
    nbspam.learn("spam", *(item.content for item in trained[:taught_again] + writer.mails("spam", 600)), model=path)
    ham = [writer.mail("ham", body=writer.text("ham", 25)) for _ in range(500)]
    assert filed(path, ham) == 0 and mean(verdict.log_odds for verdict in nbspam.load(path).classify_many(ham)) < -3.2


def test_one_wrong_correction_weighs_well_under_a_whole_message(writer, clean):
    nbspam.learn("ham", *(writer.mail("ham") for _ in range(3)), model=clean)
    before = nbspam.load(clean).counts.weights[0]
    nbspam.learn("ham", writer.mail("spam", body=writer.text("spam", 8)), model=clean)
    assert 0 < nbspam.load(clean).counts.weights[0] - before <= 350


def test_the_text_carries_a_verdict_when_new_mail_comes_by_another_route(writer, path):
    def mails(label):
        routes = (f"Received: from {label}{writer.randrange(3)}.example by {label}{n % 4}\n" for n in range(200))
        return [Item(label, writer.mail(label, route), label) for route in routes]

    train_items(mails("ham") + mails("spam"), path)
    assert filed(path, writer.mails("spam", 200)) >= 0.9 and filed(path, writer.mails("ham", 200)) == 0


def test_a_reply_with_one_spammy_passage_is_not_lifted(writer, clean):
    bodies = (f"{writer.text('ham', 400)} {writer.text('spam', 40)}" for _ in range(30))
    assert filed(clean, [writer.mail("ham", body=body) for body in bodies]) == 0


def test_the_model_is_less_sure_where_it_knows_its_ham_from_few_senders(writer, path):
    """Each of five firms has words of its own, which a stranger's mail lacks."""

    def mail(firm, sender):
        own = " ".join(f"firm{firm}x{writer.randrange(30)}" for _ in range(40))
        return f"From: {sender}\nSubject: hello\n\n{writer.text('both', 30)} {own}".encode()

    def odds(sender_of):
        ham = [Item("ham", mail(n % 5, sender_of(n)), "ham") for n in range(200)]
        spam = [Item("spam", mail(n, f"s@spam{n}.example") + b" offer", "spam") for n in range(5, 205)]
        train_items(ham + spam, path)
        strangers = [mail(1_000, f"a@new{n}.example") for n in range(50)]
        model = nbspam.load(path)
        model.scorer._familiar = []
        return mean(verdict.log_odds for verdict in model.classify_many(strangers))

    assert odds(lambda n: f"p{n}@firm{n % 5}.example") < odds(lambda n: f"p{n}@gmail.com") - 1


@pytest.mark.parametrize("text", ["收到", "Subject: Re:\n\n好的", "From: a@b.example\nSubject: 发票\n\n请查收"])
def test_a_message_of_next_to_no_words_stays_in_the_inbox(samples, path, text):
    ham, spam = (sorted(samples.glob(pattern)) for pattern in ("ham/en-*", "spam/*"))
    train_items([Item(str(file), file.read_bytes(), file.parent.name) for file in ham + spam], path)
    assert nbspam.load(path).classify(text, None).label == "ham"
