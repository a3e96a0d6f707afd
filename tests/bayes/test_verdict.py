import math

import pytest

import nbspam
from nbspam.bayes.explanation import explain_message
from nbspam.bayes.verdict import decide
from nbspam.errors import DataError
from nbspam.labels import name_classes, spam_class
from nbspam.mail.message import read


def logs(*shares):
    return [math.log(share) for share in shares]


def test_a_tie_is_not_spam():
    assert decide([0.0, 0.0], ["ham", "spam"], 1).label == "ham"
    assert decide([0.0, 0.0], ["spam", "work"], 0).label == "work"


def test_with_more_classes_the_numbers_are_for_spam_against_the_rest():
    verdict = decide(logs(5, 2, 3), ["a", "spam", "z"], 1)
    assert (verdict.label, verdict.probability, verdict.log_odds) == (
        "a",
        pytest.approx(0.2),
        pytest.approx(math.log(1 / 4)),
    )
    assert list(verdict.log_posteriors.values()) == pytest.approx(logs(0.5, 0.2, 0.3))


def test_with_no_spam_class_the_numbers_are_for_the_winner():
    assert decide(logs(1, 3, 6), ["a", "b", "c"], None).probability == pytest.approx(0.6)


def test_below_the_confidence_the_label_is_unsure():
    verdicts = [decide(logs(2, 8), ["ham", "spam"], 1, confidence) for confidence in (0.79, 0.81)]
    assert [(verdict.label, verdict.is_spam) for verdict in verdicts] == [("spam", True), ("unsure", False)]


def test_huge_scores_do_not_overflow():
    assert decide([0.0, -1e6], ["ham", "spam"], 1)[:3] == ("ham", -1e6, 0)


@pytest.mark.parametrize(
    ("labels", "classes", "spam"),
    [
        (["HAM", "Spam"], ["ham", "spam"], "spam"),
        (["Work", "Junk"], ["Junk", "Work"], "Junk"),
        (["work", "WORK", "junk", "垃圾邮件", "SPAM"], ["spam", "work"], "spam"),
        (["正常", "垃圾短信"], ["垃圾短信", "正常"], "垃圾短信"),
        (["0", "1"], ["0", "1"], "1"),
        (["0.0", "1.0"], ["0.0", "1.0"], "1.0"),
        (["ham", "垃圾邮件".encode("gbk").decode(errors="surrogateescape")], ["ham", "垃圾邮件"], "垃圾邮件"),
        (["0", "1", "2"], ["0", "1", "2"], None),
    ],
)
def test_labels_become_classes(labels, classes, spam):
    assert sorted(set(name_classes(labels).values())) == classes
    assert spam_class(classes, None) == (spam and classes.index(spam))


def test_no_class_can_be_called_unsure():
    with pytest.raises(DataError, match="unsure"):
        name_classes(["ham", "Unsure"])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "multinomial", "unseen": "smooth"},
        {"method": "mixed", "smoothing": "katz"},
        {"method": "mixed", "unseen": "smooth"},
        {"method": "bernoulli", "unseen": "smooth"},
    ],
    ids=str,
)
def test_cold_warm_and_explained_verdicts_agree(samples, table, tmp_path, options, classes):
    messages = [(path.parent.name, read(path.read_bytes())) for path in sorted(samples.glob("*/en-*.eml"))]
    rows = [(label if number % 5 or classes == 2 else "other", m.body) for number, (label, m) in enumerate(messages)]
    nbspam.train(table(rows[::2]), model=tmp_path / "m.npz", **options)
    unseen = [message for _, message in messages[1::4]]
    cold, warm = nbspam.load(tmp_path / "m.npz"), nbspam.load(tmp_path / "m.npz")
    warm.warm()
    verdicts = [cold.judge([message])[0] for message in unseen]
    assert warm.judge(unseen) == verdicts
    for message, verdict in zip(unseen, verdicts, strict=True):
        explanation = explain_message(message, cold.scores([message])[0], cold)
        assert explanation.bias + sum(clue.contribution for clue in explanation.tokens) == pytest.approx(
            verdict.log_odds, abs=1e-9
        )
        assert explanation.label == verdict.label


@pytest.mark.parametrize(
    ("odds", "label"), [(0.01, "ham"), (8.9, "ham"), (9.1, "unsure"), (98, "unsure"), (100, "spam")]
)
def test_the_default_bars_give_three_outcomes(odds, label):
    verdict = decide([0, math.log(odds)], ["ham", "spam"], 1, None)
    assert (verdict.label, verdict.is_spam) == (label, label == "spam")
