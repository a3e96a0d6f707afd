import shutil

import pytest

import nbspam
from nbspam.errors import DataError, WriteError


def test_an_experiment_does_not_replace_a_live_filter(model, table, samples):
    before = model.read_bytes()
    news = table([("sport", "a great game"), ("politics", "the election")])
    with pytest.raises(WriteError, match="--fresh"):
        nbspam.train(news, model=model)
    with pytest.raises(WriteError, match="--fresh"):
        nbspam.train(
            table([("spam", 1), ("ham", 2)] * 2, "numbers.tsv"), model=model, method="gaussian", label_column="1"
        )
    assert model.read_bytes() == before
    assert list(nbspam.train(news, model=model, fresh=True).messages) == ["politics", "sport"]


def test_retraining_does_not_lose_the_spam_class(table, tmp_path):
    rows = table([("ads", "cheap pills"), ("work", "the meeting")])
    nbspam.train(rows, model=tmp_path / "m.npz", spam_label="ads")
    with pytest.raises(WriteError, match="--spam-label"):
        nbspam.train(rows, model=tmp_path / "m.npz")


def test_one_class_is_refused_with_the_way_out(samples, tmp_path):
    with pytest.raises(DataError, match=r'one class, "spam".*folder of its own'):
        nbspam.train(spam=[samples / "spam"], model=tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


def test_whatever_is_skipped_is_counted_with_its_reason(samples, tmp_path, spam, ham):
    corpus = tmp_path / "corpus"
    shutil.copytree(samples, corpus, ignore=shutil.ignore_patterns("*.csv"))
    (corpus / "spam" / "copy").write_bytes(b"Status: RO\r\n" + spam.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    (corpus / "spam" / "misfiled").write_bytes(ham)
    (corpus / "spam" / "empty").write_bytes(b"")
    (corpus / "spam" / "deep").write_bytes(b"Content-Type: message/rfc822\n\n" * 100)
    trained = nbspam.train(corpus, model=tmp_path / "m.npz")
    reasons = sorted(skip.reason for skip in trained.skipped)
    assert reasons == ["a duplicate", "empty", "past a limit", "under two labels", "under two labels"]
    assert trained.messages == {"ham": 51, "spam": 48}


def test_every_row_of_a_table_counts(table, tmp_path):
    rows = [("spam", "cheap pills")] * 3 + [("ham", "cheap pills"), ("HAM ", "lunch today")]
    assert nbspam.train(table(rows), model=tmp_path / "m.npz").messages == {"ham": 2, "spam": 3}


def test_a_stray_full_stop_makes_no_class(table, tmp_path):
    rows = table([("spam", "cheap pills"), ("Spam.", "cheap loans"), ("misc.", "lunch"), ("misc.", "dinner")])
    assert nbspam.train(rows, model=tmp_path / "m.npz").messages == {"misc.": 2, "spam": 2}
