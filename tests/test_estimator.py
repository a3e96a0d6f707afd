import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn.exceptions
import sklearn.pipeline
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nbspam
from nbspam import Classifier

TEXTS = [f"lunch at noon on day {n}" for n in range(12)] + [f"cheap pills, offer {n}" for n in range(12)]
NEW = ["lunch at noon", "cheap pills"]


def labelled(ham, spam):
    return [ham] * 12 + [spam] * 12


def test_it_makes_the_model_that_train_makes(samples, sample_model, tmp_path, spam):
    paths = sorted(samples.glob("*/*.eml"))
    fitted = Classifier().fit(paths, [path.parent.name for path in paths])
    fitted.save(tmp_path / "saved.npz")
    assert (tmp_path / "saved.npz").read_bytes() == sample_model.read_bytes()
    verdict = nbspam.load(sample_model).classify(spam)
    assert fitted.decision_function([spam]) == pytest.approx([verdict.log_odds])
    assert fitted.predict_proba([spam])[0] == pytest.approx([1 - verdict.probability, verdict.probability])
    assert fitted.explain(spam).log_odds == pytest.approx(verdict.log_odds)


@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    "labels", [("ham", "Spam"), (0, 1), (False, True), (10, 2), (-1.0, 1.0), ("正常", "垃圾"), (b"a", b"b")], ids=repr
)
def test_labels_come_back_as_they_were_given(labels, container):
    fitted = Classifier().fit(container(TEXTS), container(labelled(*labels)))
    predicted = fitted.predict(container(NEW)).tolist()
    assert predicted == list(labels) and list(map(type, predicted)) == list(map(type, labels))
    assert fitted.classes_[fitted.predict_proba(NEW).argmax(axis=1)].tolist() == predicted
    assert fitted.classes_[(fitted.decision_function(NEW) > 0).astype(int)].tolist() == predicted


def test_it_works_in_scikit_learns_tools():
    labels = labelled(0, 1)
    pipeline = make_pipeline(FunctionTransformer(lambda texts: [text.upper() for text in texts]), Classifier())
    assert cross_val_score(pipeline, TEXTS, labels, cv=3, scoring="roc_auc").tolist() == [1, 1, 1]
    search = GridSearchCV(Classifier(method="multinomial"), {"alpha": [1e6, 0.1]}, cv=3, scoring="neg_log_loss")
    assert search.fit(TEXTS, labels).best_params_ == {"alpha": 0.1}
    assert repr(clone(search.best_estimator_)) == "Classifier(method='multinomial', alpha=0.1)"


@pytest.mark.parametrize("method", ["weighted", "bernoulli"])
def test_it_pickles_and_so_does_a_loaded_model(method, sample_model, spam):
    fitted = Classifier(method).fit([*TEXTS, "代开发票"], [*labelled(0, 1), 1])
    messages = [*NEW, "发票"]
    assert (pickle.loads(pickle.dumps(fitted)).predict_proba(messages) == fitted.predict_proba(messages)).all()
    model = nbspam.load(sample_model)
    assert pickle.loads(pickle.dumps(model)).classify(spam) == model.classify(spam)


@pytest.mark.parametrize("method", ["weighted", "multinomial"])
def test_partial_fit_starts_from_nothing_and_takes_new_classes(method):
    fitted = Classifier(method).partial_fit(TEXTS[:12], ["ham"] * 12, classes=["ham", "spam"])
    assert fitted.predict(NEW).tolist() == ["ham", "ham"]
    fitted.partial_fit(TEXTS[12:], ["spam"] * 12)
    fitted.partial_fit([f"the match ended {n} to nil" for n in range(12)], ["sport"] * 12)
    assert fitted.predict([*NEW, "the match ended"]).tolist() == ["ham", "spam", "sport"]
    assert fitted.decision_function(NEW).shape == (2, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Classifier().predict(NEW), "not fitted"),
        (lambda: Classifier().fit("one text", [0]), "in a list"),
        (lambda: Classifier().fit(TEXTS, [0, 1]), "one label for each"),
        (lambda: Classifier().fit(np.array([TEXTS]).T, labelled(0, 1)), "not a table"),
        (lambda: Classifier().fit([*TEXTS[1:], None], labelled(0, 1)), "NoneType"),
        (lambda: Classifier().fit(TEXTS, labelled(0, float("nan"))), "missing"),
        (lambda: Classifier().fit(["ham"] * 60, range(60)), "messages come first"),
        (lambda: Classifier(alpha=2).fit(TEXTS, labelled(0, 1)), "does not apply"),
    ],
)
def test_a_mistake_names_its_cause(call, cause):
    with pytest.raises(nbspam.NbspamError, match=cause):
        call()


def test_scikit_learn_is_not_needed():
    script = f"import sys; sys.modules['sklearn'] = None; import nbspam; nbspam.Classifier().fit({NEW}, [0, 1])"
    subprocess.run([sys.executable, "-c", f"{script}.predict({NEW})"], check=True)


def test_of_two_labels_in_one_call_the_later_wins():
    for labels in (["spam", "ham"], ["ham", "spam"]):
        fitted = nbspam.Classifier().fit(["cheap pills", "lunch today"], ["spam", "ham"])
        assert fitted.partial_fit(["see you"] * 2, labels).model_.sizes[labels[1]] == 2


def test_saving_keeps_the_corrections_of_the_model_that_is_there(model, cli):
    nbspam.learn("ham", "cheap pills for the cat", model=model)
    cli("allow", "@vet.example", "-m", model)
    with pytest.raises(nbspam.NbspamError, match="fresh=True"):
        nbspam.Classifier().fit(["a", "b"], ["x", "y"]).save(model)
    fitted = nbspam.Classifier().fit(["cheap pills", "lunch today"], ["spam", "ham"])
    fitted.save(model)
    assert [event.label for event in nbspam.history(model)] == ["allow", "ham"]
    assert nbspam.load(model).classify("cheap pills for the cat", 0.99).label == "ham"
    assert not nbspam.history(fitted.save(model, fresh=True))


def test_scikit_learn_gets_its_own_error_and_can_route_metadata():
    with pytest.raises(sklearn.exceptions.NotFittedError):
        nbspam.Classifier().predict(["a"])
    texts, labels = ["cheap pills", "lunch today"], ["spam", "ham"]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = sklearn.pipeline.make_pipeline(nbspam.Classifier()).fit(texts, labels)
        assert pipeline.score(texts, labels) == 1
        assert pipeline.score(texts, ["spam", "spam"], sample_weight=[3, 1]) == 0.75
