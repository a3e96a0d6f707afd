import pytest

import nbspam
from nbspam.corrections.learning import Lesson, teach
from nbspam.items import Item
from nbspam.mail.message import read, sender_proof

SENT = b"From: me@example.org\nTo: Ann <Ann@example.net>, me@example.org\nMessage-ID: <1@example.org>\n\nSee you soon."
PITCH = "Subject: You have won\n\nYou have won a cash prize! Click now to claim your money."


@pytest.fixture
def path(samples, tmp_path):
    (sent := tmp_path / "ham" / "Sent").mkdir(parents=True)
    (sent / "1.eml").write_bytes(SENT)
    nbspam.train(samples, ham=[sent.parent], model=tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize(
    ("head", "label"),
    [
        ("From: ann@example.net", "ham"),
        ("From: bob@example.net\nIn-Reply-To: <1@example.org>", "ham"),
        ("From: bob@example.net", "spam"),
        ("From: me@example.org", "spam"),
        ('From: "ann@example.net" <bob@example.net>', "spam"),
        ("From: ann@example.net\nAuthentication-Results: mx.example.org; dmarc=fail", "spam"),
        ("From: ann@example.net\nAuthentication-Results: mx.example.org; spf=fail; dmarc=none", "spam"),
        ("From: ann@example.net\nAuthentication-Results: mx; spf=pass smtp.mailfrom=a@evil.example", "spam"),
        ("From: ann@example.net\nAuthentication-Results: mx; spf=none; dkim=none (not dmarc=fail)", "ham"),
    ],
)
def test_only_people_that_the_user_writes_to_are_safe(path, head, label):
    assert nbspam.load(path).classify(f"{head}\n{PITCH}").label == label


def test_inspect_shows_it_and_junking_their_mail_ends_it_until_that_is_undone(cli, path):
    mail = f"From: ann@example.net\n{PITCH}"
    assert "someone you write to" in cli("inspect", "-", "-m", path, stdin=mail).out
    nbspam.learn("spam", f"{mail} Today only.", model=path)
    assert nbspam.load(path).classify(mail).label == "spam"
    nbspam.undo(since="1h", model=path)
    assert nbspam.load(path).classify(mail).label == "ham"


SIGNED = "Authentication-Results: mx.example.org; dkim=pass header.d=mail.shop.example\n"
UNSIGNED = "Authentication-Results: mx.example.org; dkim=none; spf=none; dmarc=none\n"
LETTER = "Subject: Minutes\n\nHi, here are the minutes of the meeting. See you at lunch on Thursday."


def mail(number, text=PITCH, head="", sender="no-reply@shop.example"):
    return f"{head}From: {sender}\nMessage-ID: <{number}@shop.example>\n{text}"


def reason(path, message):
    """The sender's record that settles the verdict, if any."""
    model = nbspam.load(path)
    rules = [reason.text for reason in model.explain(message).reasons if reason.kind == "rule"]
    found = next((text for text in rules if "you" in text), None)
    assert not found or model.classify(message, None).is_spam == ("junked" in found or "block" in found)
    return found


def observe(path, label, *mails, **facts):
    items = [Item("-", raw.encode(), **facts) for raw in mails]
    teach([Lesson(item, read(item.content), label, is_correction=False) for item in items], str(path))


@pytest.mark.parametrize(
    ("fields", "proof"),
    [
        ([], ""),
        (["mx; dmarc=pass header.from=shop.example"], "passed"),
        (["spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=b.shop.example; dkim=none"], "passed"),
        (["mx;\n dkim=pass header.i=@shop.example; spf=softfail"], "passed"),
        (["mx; dkim=pass header.d=relay.example; dmarc=none"], "@relay.example"),
        (["mx; dkim=pass header.d=relay.example; spf=softfail"], "failed"),
        (["mx; dkim=none", "mx; dmarc=pass"], ""),
        (["mx; dkim=none", "mx; spf=fail"], "failed"),
        (["mx; spf=fail", "mx; dmarc=pass"], "failed"),
        (["mx; bimi=none", "mx; dmarc=pass", "mx; spf=softfail"], ""),
        (['mx; spf=none (a (b); dmarc=pass) smtp.mailfrom="; dmarc=pass"@evil.example'], ""),
    ],
)
def test_the_proof_is_what_the_receiving_server_verified(fields, proof):
    head = "".join(f"Authentication-Results: {field}\n" for field in fields)
    assert sender_proof(read(mail(1, head=head).encode())) == proof


@pytest.mark.parametrize("head", ["", SIGNED])
@pytest.mark.parametrize("name", ["own.npz", "own.json", "model.npz"])
def test_a_rescue_protects_until_a_junking_and_two_of_those_block(model, samples, head, name):
    path = model.with_name(name)
    steps = [("ham", "rescued"), ("spam", None), ("spam", "junked twice"), ("ham", "rescued"), ("spam", None)]
    for number, (label, expected) in enumerate(steps):
        nbspam.learn(label, mail(number, head=head), model=path, base=None if path == model else model)
        found = reason(path, mail(99, LETTER if expected == "junked twice" else PITCH, head))
        assert expected in found if expected else found is None
    nbspam.undo(nbspam.history(path)[0].id, model=path)
    nbspam.train(samples, model=model)
    assert "rescued" in reason(path, mail(99, head=head))


def test_a_forgery_gets_no_trust_and_junking_it_costs_the_real_sender_nothing(model):
    nbspam.learn("ham", mail(0, head=SIGNED), model=model)
    assert reason(model, mail(1, head=UNSIGNED)) is None
    nbspam.learn("spam", mail(1, head=UNSIGNED), mail(2, head=UNSIGNED), model=model)
    assert "rescued" in reason(model, mail(3, head=SIGNED))


def test_a_contact_whose_mail_is_known_to_be_signed_is_not_trusted_without(path):
    observe(path, "ham", mail(0, LETTER, "Authentication-Results: mx; dmarc=pass\n", "ann@example.net"))
    assert reason(path, mail(1, head=UNSIGNED, sender="ann@example.net")) is None


def test_three_kept_mails_earn_trust_which_mail_that_a_filter_junked_does_not_spoil(model):
    observe(model, "ham", mail(0, LETTER), mail(1, LETTER))
    assert reason(model, mail(9)) is None
    observe(model, "ham", mail(2, LETTER))
    observe(model, "spam", mail(3), mail(4), mail(5))
    assert "keep" in reason(model, mail(9))


def test_training_keeps_a_record_that_later_spam_ends(samples, tmp_path):
    (folder := tmp_path / "kept").mkdir()
    for number in range(3):
        (folder / f"{number}.eml").write_text(mail(number, LETTER, f"Date: {number + 1} Jan 2020 10:00 +0000\n"))
    nbspam.train(samples, ham=[folder], model=(path := tmp_path / "m.npz"))
    assert "keep" in reason(path, mail(9))
    (junked := tmp_path / "junked.eml").write_text(mail(5, head="Date: 9 Jan 2020 10:00 +0000\n"))
    nbspam.train(samples, ham=[folder], spam=[junked], model=path)
    assert reason(path, mail(9)) is None


def test_each_author_on_a_list_that_rewrites_from_has_a_record_of_their_own(model):
    def post(number, name):
        return mail(number, head="List-Post: <mailto:dev@lists.example>\n", sender=f"{name} <dev@lists.example>")

    nbspam.learn("ham", post(0, "Ann"), model=model)
    assert reason(model, post(1, "Pills")) is None
    nbspam.learn("spam", post(1, "Pills"), post(2, "Pills"), model=model)
    assert "rescued" in reason(model, post(3, "Ann")) and reason(model, post(4, "Bob")) is None


def test_a_message_id_that_junked_mail_has_cited_protects_no_more(path):
    first, second = (mail(n, head="References: <1@example.org>\n", sender=f"s{n}@pills.example") for n in range(2))
    assert "reply" in reason(path, second)
    nbspam.learn("spam", first, model=path)
    assert reason(path, second) is None


@pytest.mark.parametrize(
    ("head", "is_contact"),
    [
        ("Subject: Order", True),
        ("Auto-Submitted: no\nSubject: Stop by tomorrow", True),
        ("Auto-Submitted: auto-replied\nSubject: Away", False),
        ("Subject: Automatic reply: Offer", False),
        ("Subject: 自动回复: 发票", False),
        ("Subject: Unsubscribe", False),
        ("Subject: 退订", False),
    ],
)
def test_only_a_letter_makes_a_contact(model, head, is_contact):
    observe(model, "ham", f"From: me@example.org\nTo: no-reply@shop.example\n{head}\n\nHello", is_sent=True)
    assert bool(reason(model, mail(1))) == is_contact


def test_allow_and_block_settle_verdicts_show_in_history_and_survive_training(cli, model, samples):
    assert cli("block", "＠Shop.Example", "-m", model).out == "blocked\t@shop.example\n"
    cli("allow", "Ann <ann@mail.shop.example>", "-m", model)
    nbspam.train(samples, model=model)
    ann, bob = (mail(1, text, sender=f"{n}@mail.shop.example") for n, text in (("ann", PITCH), ("bob", LETTER)))
    assert (reason(model, ann), reason(model, bob)) == ("you allow ann@mail.shop.example", "you block @shop.example")
    assert reason(model, "Authentication-Results: mx; dmarc=fail\n" + ann) is None
    assert cli("filter", "-m", model, stdin=bob).out.startswith("X-Nbspam: spam;")
    assert [cli(name, "-m", model).out for name in ("allow", "block")] == ["ann@mail.shop.example\n", "@shop.example\n"]
    cli("block", "--remove", "@shop.example", "-m", model)
    assert reason(model, bob) is None
    assert [event.label for event in nbspam.history(model)] == ["unlist", "allow", "block"]
    nbspam.undo(nbspam.history(model)[0].id, model=model)
    assert reason(model, bob)


def test_a_personal_list_changes_nobody_elses_verdicts(cli, model, tmp_path):
    cli("allow", "@shop.example", "-m", own := tmp_path / "own.json", "--base", model)
    assert reason(own, mail(1)) and not reason(model, mail(1))


@pytest.mark.parametrize(
    "entry", ["shop.example", "ann", "a@b", "a b@c.example", "@", "a@b.example,c@d.example", "@.com"]
)
def test_a_malformed_entry_changes_nothing(cli, model, sample_model, entry):
    assert "Write ann@example.org or" in cli("allow", "ok@example.org", entry, "-m", model, code=64).err
    assert model.read_bytes() == sample_model.read_bytes()


def test_junking_a_forgery_that_brings_its_own_proof_costs_a_contact_nothing(path):
    nbspam.learn("spam", mail(0, head="Authentication-Results: mx; dmarc=pass\n", sender="ann@example.net"), model=path)
    assert "write to" in reason(path, mail(1, sender="ann@example.net"))


def test_junking_once_more_in_a_personal_model_leaves_a_block_and_a_rescue_lifts_it(model, tmp_path):
    nbspam.learn("spam", mail(0), mail(1), model=model)
    nbspam.learn("spam", mail(2), model=(own := tmp_path / "own.npz"), base=model)
    assert "junked twice" in reason(own, mail(9, LETTER))
    nbspam.learn("ham", mail(3), model=own)
    assert "rescued" in reason(own, mail(9)) and "junked twice" in reason(model, mail(9))


def test_a_contact_whose_provider_signs_for_them_is_trusted_once_such_mail_is_kept(path):
    head = "Authentication-Results: mx; dkim=pass header.d=provider.example\n"
    assert reason(path, mail(1, head=head, sender="ann@example.net")) is None
    observe(path, "ham", mail(0, LETTER, head, "ann@example.net"))
    assert "write to" in reason(path, mail(1, head=head, sender="ann@example.net"))


def test_a_sender_whose_mail_always_fails_spf_can_be_rescued(model):
    head = "Authentication-Results: mx; spf=softfail\n"
    nbspam.learn("ham", mail(0, head=head), model=model)
    assert "rescued" in reason(model, mail(1, head=head))


@pytest.mark.parametrize("sender", ["张三@例子.中国", "张三@xn--fsqu00a.xn--fiqs8s"])
def test_a_chinese_address_is_allowed_in_either_spelling(cli, model, sender):
    cli("allow", "张三@例子.中国", "-m", model)
    assert "allow" in reason(model, mail(1, sender=sender))
