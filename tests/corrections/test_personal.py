import pytest

import nbspam
from nbspam.errors import MissingError, ModelError, UsageError, WriteError

NEW = "Subject: Hike\n\nWe meet at the east gate on Saturday at eight."


@pytest.fixture
def own(model, tmp_path):
    nbspam.learn("spam", NEW, model=tmp_path / "own.npz", base=model)
    return tmp_path / "own.npz"


def test_it_judges_as_the_base_would_with_the_same_correction_and_never_writes_it(own, model, sample_model, ham):
    assert model.read_bytes() == sample_model.read_bytes() and own.stat().st_size < model.stat().st_size / 100
    messages = [NEW, NEW.replace("eight", "nine"), ham]
    personal = nbspam.load(own).classify_many(messages)
    assert personal != nbspam.load(model).classify_many(messages)
    nbspam.learn("spam", NEW, model=model)
    assert personal == nbspam.load(model).classify_many(messages)


def test_a_retrained_base_takes_effect_and_the_corrections_stay(own, model, samples, ham):
    assert nbspam.load(own).classify(ham).label == "ham"
    nbspam.train(spam=[samples / "ham"], ham=[samples / "spam"], model=model)
    assert [verdict.label for verdict in nbspam.load(own).classify_many([ham, NEW])] == ["spam", "spam"]


def test_the_base_stands_in_while_there_is_no_personal_model(cli, model, tmp_path, spam):
    done = cli("classify", "-m", tmp_path / "own.npz", stdin=spam, env={"NBSPAM_BASE": str(model)})
    assert done.out.startswith("spam") and not (tmp_path / "own.npz").exists()


def test_a_missing_or_unfitting_base_is_named(own, model, samples):
    nbspam.train(samples, model=model, method="multinomial")
    with pytest.raises(ModelError, match="no longer fits its base"):
        nbspam.load(own)
    model.unlink()
    with pytest.raises(MissingError, match="the base of"):
        nbspam.load(own)


def test_a_personal_model_is_no_base_and_is_not_trained_over(own, samples, tmp_path):
    with pytest.raises(UsageError, match="cannot be a base"):
        nbspam.learn("ham", NEW, model=tmp_path / "other.npz", base=own)
    with pytest.raises(WriteError, match="personal model"):
        nbspam.train(samples, model=own)


def test_export_does_not_replace_the_base(own, model, sample_model):
    with pytest.raises(WriteError, match="is the base"):
        nbspam.export(model, model=own)
    assert model.read_bytes() == sample_model.read_bytes()


def test_it_takes_up_the_calibration_of_a_base_that_has_grown_by_learning(own, model):
    nbspam.learn("ham", *(f"Notes of meeting {number}" for number in range(20)), model=own)
    assert nbspam.load(own).counts.parameters != nbspam.load(model).counts.parameters
    nbspam.learn("spam", *(f"Cheap pills, offer {number}" for number in range(50)), model=model)
    assert nbspam.load(own).counts.parameters == nbspam.load(model).counts.parameters


def test_a_base_that_has_moved_is_named_once(own, model, ham):
    moved = model.rename(model.with_name("moved.npz"))
    assert nbspam.load(own, base=moved).classify(ham).label == "ham"
    nbspam.learn("ham", ham, model=own, base=moved)
    assert nbspam.load(own).classify(NEW).label == "spam"


def test_learn_says_when_it_cannot_use_the_base(cli, model, sample_model, ham):
    assert "a model of its own" in cli("learn", "ham", "-m", model, "--base", sample_model, stdin=ham).err
