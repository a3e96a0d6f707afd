import random

import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression

import nbspam
from nbspam.bayes.arrays import Matrix
from nbspam.bayes.corpus import Reading
from nbspam.errors import DataError
from nbspam.evaluation import logistic
from nbspam.evaluation.folds import assign_folds
from nbspam.evaluation.metrics import Outcome, measure
from nbspam.evaluation.run import run as evaluate
from nbspam.mail.message import read


@pytest.fixture
def run(tmp_path):
    return lambda corpus, model=None, options=None, jobs=None, **more: evaluate(
        str(model or tmp_path / "none.npz"), Reading(jobs), corpora=[corpus], **options or {}, **more
    )


@pytest.fixture(scope="module")
def rows(samples):
    rows = [(path.parent.name, read(path.read_bytes()).body) for path in sorted(samples.glob("*/en-*.eml"))]
    random.Random(0).shuffle(rows)
    return rows


def test_figures_match_scikit_learn():
    chance = np.random.default_rng(0)
    labels = chance.integers(2, size=500)
    odds = (chance.normal(2 * labels - 1, 2)).round(1)
    figures = measure(Outcome(["ham", "spam"], 1, np.column_stack([0 * odds, odds]), labels, [""] * 500))
    assert figures.auc == pytest.approx(peer.roc_auc_score(labels, odds))
    assert figures.log_loss == pytest.approx(peer.log_loss(labels, 1 / (1 + np.exp(-odds))))
    assert figures.classes["spam"][1:] == pytest.approx(
        peer.precision_recall_fscore_support(labels, odds > 0, average="binary")[:3]
    )
    (_, lost), (missed, _) = peer.confusion_matrix(labels, odds > 0)
    assert (figures.ham_lost, figures.spam_missed) == (lost, missed)


def test_calibration_error_cutoffs_and_mistakes_by_hand():
    shares = np.array([0.95, 0.95, 0.25, 0.25])
    figures = measure(Outcome(["ham", "spam"], 1, np.log([1 - shares, shares]).T, np.array([1, 0, 0, 1]), "abcd"))
    assert figures.calibration_error == pytest.approx((0.45 + 0.25) / 2)
    assert figures.confidences == [(0.5, 1, 1, 0), (0.9, 1, 1, 2), (0.99, 0, 2, 4), (0.999, 0, 2, 4)]
    assert [mistake.source for mistake in figures.mistakes] == ["b", "d"]


def test_folds_are_stratified_and_keep_copies_together():
    digests = np.tile(np.random.default_rng(0).integers(2**63, size=100), 2)
    labels = np.tile(np.arange(100) < 20, 2).astype(int)
    folds = assign_folds(digests, labels, 5)
    assert folds[:100].tolist() == folds[100:].tolist()
    assert np.bincount(folds[labels == 1]).tolist() == [8] * 5


@pytest.mark.parametrize("options", [{}, {"method": "mixed", "unseen": "smooth"}, {"method": "bernoulli"}], ids=str)
def test_cross_validation_scores_as_a_model_of_the_other_folds_would(run, table, tmp_path, rows, options):
    outcome = run(table(rows), options=options, folds=2).outcome
    folds = assign_folds(np.array([read(text).identity for _, text in rows], np.uint64), outcome.labels, 2)
    nbspam.train(table(row for row, fold in zip(rows, folds, strict=True) if fold), model=tmp_path / "m.npz", **options)
    model = nbspam.load(tmp_path / "m.npz")
    expected = [model.classify(text).log_odds for (_, text), fold in zip(rows, folds, strict=True) if not fold]
    assert outcome.log_odds(1)[folds == 0] == pytest.approx(expected)


def test_messages_that_the_model_was_trained_on_are_left_out(run, table, tmp_path, rows):
    nbspam.train(table(rows[:20]), model=(path := tmp_path / "m.npz"))
    result = run(table(rows[15:]), path)
    assert (result.mode, result.left_out) == ("model", 5)
    assert result.outcome.log_odds(1) == pytest.approx(
        [nbspam.load(path).classify(text).log_odds for _, text in rows[20:]]
    )
    result = run(table(rows[:30]), path)
    assert result.mode == "cross-validation" and "trained on 20" in result.description


def test_a_label_that_the_model_lacks_is_named(run, table, sample_model):
    with pytest.raises(DataError, match='"hamm"'):
        run(table([("spam", "one two"), ("hamm", "three four")]), sample_model)


@pytest.mark.parametrize("method", ["weighted", "multinomial"])
def test_online_evaluation_is_classify_then_learn_in_order_of_arrival(run, tmp_path, rows, cli, method):
    for number, (_, text) in enumerate(rows[:24]):
        (tmp_path / f"{number}.txt").write_text(text)
    (tmp_path / "index").write_text("".join(f"{label} {number}.txt\n" for number, (label, _) in enumerate(rows[:24])))
    result = run(tmp_path / "index", options={"method": method}, online=True)
    cli("learn", rows[0][0], "--method", method, "-m", tmp_path / "m.npz", stdin=rows[0][1])
    learned = [nbspam.learn(label, text, model=tmp_path / "m.npz")[0].before.log_odds for label, text in rows[1:24]]
    assert "order of arrival" in result.description
    assert result.outcome.log_odds(1) == pytest.approx([0, *learned], abs=1e-4)


def test_compare_has_every_method_on_the_same_folds(run, samples):
    comparison = run(samples, compare=True).comparison
    assert {"weighted", "multinomial", "mixed", "bernoulli", "multinomial-katz", "logistic"} <= set(comparison)
    assert comparison["bernoulli"] == measure(run(samples, options={"method": "bernoulli"}).outcome)


def test_a_header_that_gives_the_label_away_is_named(run, samples, tmp_path):
    assert not run(samples).warnings
    for path in samples.glob("*/*.eml"):
        (folder := tmp_path / "corpus" / path.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / path.name).write_bytes(
            b"X-Route: via %b\n" % (b"trap" if folder.name == "spam" else b"") + path.read_bytes()
        )
    assert '"header:x-route"' in run(tmp_path / "corpus").warnings[0]


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_matches_scikit_learn(classes):
    chance = np.random.default_rng(0)
    labels = chance.integers(classes, size=2_000)
    features = chance.random((2_000, 200)) < chance.beta(4, 30, (classes, 200))[labels]
    matrix = Matrix(np.nonzero(features)[1], features.sum(axis=1, keepdims=True))
    weights = logistic.fit(matrix.take(np.arange(1_000)), labels[:1_000], classes, 200)
    ours = logistic.predict(weights, matrix.take(np.arange(1_000, 2_000))).argmax(axis=1)
    theirs = (
        LogisticRegression(max_iter=1_000, tol=1e-8).fit(features[:1_000], labels[:1_000]).predict(features[1_000:])
    )
    assert abs(np.mean(ours == labels[1_000:]) - np.mean(theirs == labels[1_000:])) <= 0.005
    assert np.mean(ours == theirs) > 0.98


def test_cross_validation_keeps_to_the_models_bound(run, samples, tmp_path):
    nbspam.train(samples, model=tmp_path / "m.npz", max_tokens=5)
    assert measure(run(samples, tmp_path / "m.npz").outcome).log_loss > 2 * measure(run(samples).outcome).log_loss
