import pytest

import nbspam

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
