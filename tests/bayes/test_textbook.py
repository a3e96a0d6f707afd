import math
import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import nbspam
from nbspam.bayes.textbook import Katz
from nbspam.errors import UsageError
from nbspam.inspection import token_facts

SPORTS = [
    ("Sports", "A great game"),
    ("Sports", "Very clean match"),
    ("Sports", "A clean but forgettable game"),
    ("Not sports", "The election was over"),
    ("Not sports", "It was a close election"),
]


@pytest.fixture
def trained(table, tmp_path):
    def train(rows, method="multinomial", **options):
        nbspam.train(table(rows), model=tmp_path / "m.npz", method=method, fresh=True, **options)
        return nbspam.load(tmp_path / "m.npz")

    return train


def test_the_sports_example(trained):
    model = trained(SPORTS)
    clues = model.explain("A very close game").tokens
    assert math.prod(clue.likelihood["Sports"] for clue in clues) == pytest.approx(4.608e-5)
    assert math.prod(clue.likelihood["Not sports"] for clue in clues) == pytest.approx(1.4294e-5, rel=1e-4)
    verdict = model.classify("A very close game")
    assert (verdict.label, verdict.probability) == ("Sports", pytest.approx(0.82864, abs=1e-5))


def test_unseen_words_can_join_the_vocabulary(trained):
    model = trained([("x", "a b c a a"), ("x", "a b b"), ("x", "b c c"), ("y", "b")], unseen="smooth")
    clues = model.explain("d a c").tokens
    assert {clue.token: clue.likelihood["x"] for clue in clues} == pytest.approx(
        {"d": 1 / 15, "a": 5 / 15, "c": 4 / 15}
    )
    odds = (3 * 1 * 5 * 4 / 15**3) / (1 * 1 * 1 * 1 / 5**3)
    assert model.classify("d a c").log_odds == pytest.approx(math.log(odds))
    assert token_facts(model, "D").likelihood["x"] == pytest.approx(1 / 15)


def test_bayes_rule_for_trousers(trained):
    rows = [("boy", "trousers")] * 60 + [("girl", "trousers")] * 20 + [("girl", "skirt")] * 20
    verdict = trained(rows, alpha=1e-9).classify("trousers")
    assert math.exp(verdict.log_posteriors["girl"]) == pytest.approx(0.25)


def test_bayes_rule_for_fraud(trained):
    rows = [("fraud", "中奖")] * 5 + [("fraud", "你好")] * 5 + [("other", "中奖")] * 3 + [("other", "你好")] * 187
    assert trained(rows, alpha=1e-9, spam_label="fraud").classify("中奖").probability == pytest.approx(0.625)


def generated(seed, classes, count):
    chance = random.Random(seed)
    labels = [f"c{chance.randrange(classes)}" for _ in range(count)]
    return [
        (label, " ".join(f"w{int(chance.paretovariate(0.5)) + int(label[1])}" for _ in range(chance.randint(1, 40))))
        for label in labels
    ]


@pytest.mark.parametrize("method", ["multinomial", "mixed", "bernoulli"])
@pytest.mark.parametrize(
    ("classes", "alpha", "prior"), [(2, 1.0, "empirical"), (4, 0.01, "uniform"), (2, 3, "c0=0.2,c1=0.8")]
)
def test_posteriors_match_scikit_learn(trained, method, classes, alpha, prior):
    rows, texts = generated(0, classes, 200), [text for _, text in generated(1, classes, 30)]
    model = trained(rows, method, alpha=alpha, prior=prior)
    vectorizer = CountVectorizer()
    shares = {"empirical": None, "uniform": [1 / classes] * classes}.get(prior, [0.2, 0.8])
    peer = (BernoulliNB if method == "bernoulli" else MultinomialNB)(alpha=alpha, class_prior=shares)
    peer.fit(vectorizer.fit_transform(text for _, text in rows), [label for label, _ in rows])
    features = vectorizer.transform(texts)
    ours = [list(model.classify(text).log_posteriors.values()) for text in texts]
    assert np.allclose(ours, peer.predict_log_proba(features > 0 if method == "mixed" else features), rtol=0, atol=1e-6)


def test_katz_matches_a_worked_example():
    # The class has 12 words once, 3 twice and 1 three times, so N = 21, and Good-Turing holds up to k = 2.
    # With c = 3·n3/n1 = 1/4:  d1 = (2·3/12 − c)/(1 − c) = 1/3  and  d2 = (3·1/(2·3) − c)/(1 − c) = 1/3.
    # That frees n1/N = 12/21 for the two words that it lacks, which the other class has 1 and 3 times.
    own = [1] * 12 + [2] * 3 + [3] + [0, 0]
    expected = [1 / 3] * 12 + [2 / 3] * 3 + [3] + [12 * 1 / 4, 12 * 3 / 4]
    counts = np.array([own, [0] * 16 + [1, 3]])
    assert Katz(counts).likelihoods(counts)[0] == pytest.approx(np.array(expected) / 21)


@pytest.mark.parametrize(
    "rows",
    [SPORTS, [("a", "x"), ("b", "y")], [("a", "x y"), ("b", "x")], [("a", "!"), ("b", "x")], generated(0, 3, 300)],
)
def test_katz_probabilities_sum_to_one_on_any_corpus(trained, rows):
    model = trained(rows, smoothing="katz")
    words = {word for _, text in rows for word in text.lower().split()} - {"!"}
    shares = np.array([list(token_facts(model, word).likelihood.values()) for word in words])
    assert shares.min() > 0
    assert shares.sum(axis=0) == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0},
        {"alpha": math.nan},
        {"prior": "Sports=0.5"},
        {"prior": "Sports=0.5,Chess=0.5"},
        {"prior": "often"},
        {"method": "weighted", "alpha": 2},
        {"method": "bernoulli", "smoothing": "katz"},
        {"spam_label": "Chess"},
    ],
)
def test_settings_that_cannot_work_are_refused(trained, options):
    with pytest.raises(UsageError):
        trained(SPORTS, **options)
