import json
import time

import pytest

import nbspam
from nbspam.errors import UsageError

NEW = b"From: Ann <ann@example.org>\nSubject: =?utf-8?Q?Hike=0A=1B[2J?=\n\nWe meet at the east gate on Saturday."


@pytest.fixture
def scores(samples):
    mails = [NEW, *(path.read_bytes() for path in sorted(samples.glob("*/*.eml"))[::5])]
    return lambda path: nbspam.load(path).classify_many(mails)


def test_history_lists_the_newest_first_and_text_stays_text(cli, model, spam):
    nbspam.learn("ham", spam, model=model)
    nbspam.learn("spam", NEW, model=model)
    newest, oldest = map(json.loads, cli("history", "--json", "-m", model).out.splitlines())
    assert (newest["label"], newest["sender"], oldest["label"]) == ("spam", "ann@example.org", "ham")
    lines = [line.split("\t") for line in cli("history", "-m", model).out.splitlines()]
    assert [fields[0] for fields in lines] == [newest["id"], oldest["id"]]
    assert all(len(fields) == 7 and "".join(fields).isprintable() for fields in lines)


@pytest.mark.parametrize("personal", [False, True])
@pytest.mark.parametrize("is_trained", [False, True])
def test_undo_restores_every_score_also_after_a_move(model, tmp_path, spam, scores, is_trained, personal):
    path, base = (tmp_path / "own.npz", model) if personal else (model, None)
    steps = [scores(model)]
    for label in ("ham", "spam"):
        nbspam.learn(label, spam if is_trained else NEW, model=path, base=base)
        steps.append(scores(path))
    assert steps[0] != steps[1] != steps[2]
    for event, before in zip(nbspam.history(path), steps[1::-1], strict=True):
        assert nbspam.undo(event.id, model=path) == [event]
        assert scores(path) == before


def test_undoing_an_old_correction_leaves_the_model_that_never_had_it(model, sample_model, tmp_path, spam, scores):
    nbspam.export(other := tmp_path / "other.npz", model=sample_model)
    nbspam.learn("ham", spam, model=model)
    for path in (model, other):
        nbspam.learn("spam", NEW, model=path)
    nbspam.undo(nbspam.history(model)[-1].id, model=model)
    assert scores(model) == scores(other)


def test_undo_since_takes_back_only_what_is_newer(cli, model, spam, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("nbspam.corrections.learning.time", lambda: 1_700_000_000.0)
        nbspam.learn("ham", spam, model=model)
    nbspam.learn("spam", NEW, model=model)
    assert cli("undo", "--since", "2h", "-m", model).out.count("undone") == 1
    assert [event.label for event in nbspam.history(model)] == ["ham"]
    assert len(nbspam.undo(since="2023-01-01", model=model)) == 1


def test_a_wrong_id_or_time_undoes_nothing(model):
    nbspam.learn("spam", NEW, model=model)
    (event,) = nbspam.history(model)
    for ids, since in (([event.id, "123"], None), ([], "soon"), ([], None), ([event.id], "2h")):
        with pytest.raises(UsageError):
            nbspam.undo(*ids, since=since, model=model)
    assert nbspam.history(model) == [event]


def test_a_correction_made_while_the_clock_was_ahead_makes_nothing_recent(model, monkeypatch):
    for number, days in enumerate((365, -30, -20)):
        with monkeypatch.context() as patch:
            patch.setattr("nbspam.corrections.learning.time", lambda days=days: time.time() + days * 86_400)
            nbspam.learn("spam", f"offer {number}", model=model)
    nbspam.learn("spam", "the latest offer", model=model)
    assert [event.subject for event in nbspam.undo(since="1h", model=model)] == ["the latest offer"]


def test_history_shows_the_overruled_verdict_and_only_what_is_recent(cli, model, ham):
    before = nbspam.load(model).classify(ham)
    nbspam.learn("spam", ham, model=model)
    assert cli("history", "-m", model, "--since", "1h").out.split("\t")[5:] == ["ham", f"{before.log_odds:.4f}\n"]
    assert cli("history", "-m", model, "--since", "2999-01-01").out == ""
