import random
import shutil

import numpy as np
import pytest

import nbspam
from nbspam.bayes.arrays import KeyIndex, find_keys
from nbspam.bayes.counting import Ledger
from nbspam.bayes.vocabulary import as_text, lines_where, take_lines
from nbspam.inspection import summarise
from nbspam.mail.message import read
from nbspam.mail.tokens import keys_of


def test_new_mail_gets_the_right_label(sample_model):
    model = nbspam.load(sample_model)
    assert model.classify("本公司可代开各类发票,点数优惠,欢迎来电").label == "spam"
    assert model.classify("本公司可代開各類發票,點數優惠,歡迎來電").label == "spam"
    assert model.classify("You have won a cash prize! Click now to claim your money").label == "spam"
    assert model.classify("明天上午我们开会讨论一下项目的问题,你有时间吗").label == "ham"
    assert model.classify("Hi, can we move the meeting to Thursday morning? Thanks").label == "ham"


def test_the_order_of_the_files_and_the_number_of_workers_change_no_byte(samples, sample_model, tmp_path, monkeypatch):
    paths = sorted(samples.glob("*/*.eml"))
    random.Random(0).shuffle(paths)
    for number, path in enumerate(paths):
        (tmp_path / "corpus" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "corpus" / path.parent.name / f"{number}.eml")
    monkeypatch.setattr("nbspam.items._CHUNK_MESSAGES", 7)
    monkeypatch.setattr("nbspam.bayes.vocabulary._MOST_ENTRIES_IN_MEMORY", 10_000)
    nbspam.train(tmp_path / "corpus", model=tmp_path / "shuffled.npz", jobs=2)
    assert (tmp_path / "shuffled.npz").read_bytes() == sample_model.read_bytes()


def test_a_message_of_which_only_the_length_is_known_is_unsure(table, tmp_path):
    rows = [("ham", f"see you at {n} then") for n in range(500)] + [("spam", f"cheap pills {n} " * 9) for n in range(5)]
    nbspam.train(table(rows), model=tmp_path / "m.npz")
    model = nbspam.load(tmp_path / "m.npz")
    assert model.classify("see you at noon", 0.9).label == "ham"
    assert model.classify("ж" * 17, 0.9).label == model.classify("", 0.9).label == "unsure"


def test_a_hard_message_weighs_more(table, tmp_path):
    rows = [("ham", f"lunch at noon {n}") for n in range(30)] + [("spam", f"cheap pills now {n}") for n in range(30)]
    nbspam.train(table([*rows, ("ham", "lunch at noon, then pills now for the dog")]), model=tmp_path / "m.npz")
    ledger = Ledger.of(nbspam.load(tmp_path / "m.npz").data.trained, ["ham", "spam"])
    assert ledger.digests[ledger.weights.argmax()] == read("lunch at noon, then pills now for the dog").identity
    assert ledger.weights.max() > 3 * np.median(ledger.weights)


def test_labels_that_are_noise_give_no_confidence_even_with_copies(table, tmp_path):
    chance = random.Random(0)
    texts = [" ".join(f"w{chance.randrange(300)}" for _ in range(20)) for _ in range(400)]
    nbspam.train(table([(chance.choice(["spam", "ham"]), text) for text in texts[:300]] * 3), model=tmp_path / "m.npz")
    model = nbspam.load(tmp_path / "m.npz")
    assert {model.classify(text, 0.9).label for text in texts[300:]} == {"unsure"}


def test_the_bound_drops_the_least_useful_tokens(samples, tmp_path, spam, ham):
    nbspam.train(samples, model=tmp_path / "m.npz", max_tokens=500)
    model = nbspam.load(tmp_path / "m.npz")
    assert 400 < summarise(model).tokens <= 500
    assert [model.classify(raw).label for raw in (spam, ham)] == ["spam", "ham"]


def test_a_huge_corpus_keeps_its_commonest_tokens(table, tmp_path, monkeypatch, counted):
    monkeypatch.setattr("nbspam.bayes.vocabulary._FEWEST_KEPT", 4)
    monkeypatch.setattr("nbspam.bayes.vocabulary._MOST_KEYS_IN_RANGE", 300)
    rows = [(label, f"{label}word {label}{n}") for label in ("spam", "ham") for n in range(500)]
    nbspam.train(table(rows), model=tmp_path / "m.npz", method="multinomial", max_tokens=20)
    assert {"spamword", "hamword"} <= set(counted(tmp_path / "m.npz")[1])


@pytest.mark.parametrize("size", [0, 1, 1_000])
def test_the_key_index_finds_what_a_search_finds(size):
    keys = np.append(np.random.default_rng(0).integers(0, 2**64, 2_000, np.uint64), np.array([0, 2**64 - 1], np.uint64))
    table = np.sort(keys[:size])
    assert KeyIndex(table).find(keys).tolist() == find_keys(table, keys).tolist()


@pytest.mark.parametrize("lines", [[], [3, 1, 1, 0], [*range(50), 99, *range(50, 90)]])
def test_lines_are_taken_in_the_order_given(lines):
    words = [b"x" * (n % 5) + b"%d" % n for n in range(100)]
    assert take_lines(as_text(words), np.array(lines, int)).tobytes().split() == [words[n] for n in lines]


@pytest.mark.parametrize("block", [1, 7, 2**18])
def test_lines_are_kept_wherever_the_blocks_end(monkeypatch, block):
    monkeypatch.setattr("nbspam.bayes.vocabulary._BLOCK_BYTES", block)
    words = [b"x" * (n % 11) + b"%d" % n for n in range(100)]
    assert lines_where(as_text(words), np.arange(100) % 3 == 0).tobytes().split() == words[::3]


def test_the_same_words_in_another_order_score_differently(table, tmp_path):
    nbspam.train(table([("hero", "武松打死老虎"), ("beast", "老虎打死武松")]), model=tmp_path / "m.npz")
    model = nbspam.load(tmp_path / "m.npz")
    assert [model.classify(text).label for text in ("武松打死老虎", "老虎打死武松")] == ["hero", "beast"]


def test_short_tokens_of_different_families_have_different_keys():
    tokens = [chr(code).encode() for code in range(0x20, 0x6000)]
    assert len({key for family in range(12) for key in keys_of(tokens, family)}) == 12 * len(tokens)
