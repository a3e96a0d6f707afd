import json

import pytest

import nbspam
from nbspam.errors import DataError, UsageError


def test_a_path_is_read_and_a_string_is_text(sample_model, samples, spam):
    model, path = nbspam.load(sample_model), samples / "spam" / "zh-invoice-offer.eml"
    assert model.classify(path) == model.classify(spam) != model.classify(str(path))
    with pytest.raises(UsageError, match="several messages"):
        model.classify(samples / "spam")


def test_a_batch_gets_the_verdicts_that_its_messages_get_alone(sample_model, samples):
    paths = sorted(samples.glob("*/*.eml")) * 3
    assert nbspam.load(sample_model).classify_many(paths)[-9:] == [
        nbspam.load(sample_model).classify(path) for path in paths[-9:]
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda path: nbspam.learn("spam", ["one", "two"], model=path),
        lambda path: nbspam.learn(["spam"], "one", model=path),
        lambda path: nbspam.train(["one", "two"], model=path),
        lambda path: nbspam.forget(None, model=path),
        lambda path: nbspam.load(path).classify(42),
        lambda path: nbspam.load(path).classify_many("one text"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(model, call):
    with pytest.raises(UsageError, match="this is a"):
        call(model)


def test_learn_saves_nothing_if_it_raises(model, sample_model, ham):
    with pytest.raises(DataError, match="message 2 is empty"):
        nbspam.learn("spam", ham, "", model=model)
    assert model.read_bytes() == sample_model.read_bytes()


def test_learn_takes_an_empty_file_for_no_model(tmp_path, ham):
    (path := tmp_path / "model.npz").touch()
    assert nbspam.learn("ham", ham, model=path)[0].action == "learned"


def test_evaluate_gives_what_eval_prints(cli, samples):
    assert nbspam.evaluate(samples, folds=3) == json.loads(cli("eval", "--json", "--folds", "3", samples).out)
