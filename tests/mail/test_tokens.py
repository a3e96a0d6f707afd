import random
import re
import warnings

import pytest

import nbspam
from nbspam.inspection import token_facts
from nbspam.mail.message import Message, read
from nbspam.mail.spelling import HAN_RUN, Segmenter, simplified
from nbspam.mail.tokens import FAMILIES, rich_tokens, textbook_tokens


@pytest.fixture(scope="module")
def new_jieba(tmp_path_factory):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import jieba

    def new():
        tokenizer = jieba.Tokenizer()
        tokenizer.tmp_dir = folder
        return tokenizer

    folder = tmp_path_factory.mktemp("jieba")
    return new


@pytest.fixture(scope="module")
def runs(samples):
    text = " ".join(read(path.read_bytes()).body for path in sorted(samples.glob("*/*.eml")))
    found = re.findall(HAN_RUN, text)
    shuffle = random.Random(0)
    return found + ["".join(shuffle.choices("".join(found), k=12)) for _ in range(200)] + ["啊" * 50, "龘靐"]


def words(text):
    return [word.decode() for word in textbook_tokens(Message(body=text), Segmenter())]


def test_both_segmenters_cut_as_jieba_does(runs, sample_model, new_jieba):
    jieba = new_jieba()
    expected = [word for run in runs for word in jieba.lcut(run, HMM=False)]
    from_the_model, bulk = nbspam.load(sample_model).segmenter, Segmenter()
    assert from_the_model.spaced(" ".join(runs)).split() == expected
    assert bulk.spaced(" ".join(runs)).split() == expected


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_a_user_dictionary_cuts_as_in_jieba_and_stays_in_the_model(runs, table, tmp_path, new_jieba, suffix):
    entries = "代开发票\n\n点数优惠 500 n\n项目 0\n"
    (tmp_path / "words.txt").write_text(entries, encoding="utf-8")
    jieba = new_jieba()
    jieba.load_userdict(str(tmp_path / "words.txt"))
    (tmp_path / "words.txt").write_text(entries, encoding="utf-16", newline="\r\n")
    path = tmp_path / f"model.{suffix}"
    nbspam.train(table([("spam", "代开发票"), ("ham", "开会")]), model=path, user_dict=tmp_path / "words.txt")
    (tmp_path / "words.txt").unlink()

    model = nbspam.load(path)
    model.warm()
    runs = [*runs, "我司代开发票点数优惠的项目"]
    cut = model.segmenter.spaced(" ".join(runs)).split()
    assert cut == [word for run in runs for word in jieba.lcut(run, HMM=False)]
    assert {"代开发票", "点数优惠"} <= set(cut)
    assert token_facts(model, "代开发票").counts["spam"] > 0


def test_words_are_case_folded_with_one_letter_words_and_no_punctuation():
    assert words("A GREAT game, isn't_it? 好的OK。Straße") == [
        "a",
        "great",
        "game",
        "isn",
        "t",
        "it",
        "好",
        "的",
        "ok",
        "strasse",
    ]


def test_traditional_characters_are_simplified_and_simplified_ones_are_left():
    assert words("代開發票,點數優惠") == words("代开发票,点数优惠")
    assert simplified("乾隆的皇后") == "乾隆的皇后"


def test_word_order_matters_to_the_default_method():
    one, other = (Message(body=text) for text in ("man bites dog", "dog bites man"))
    pair = FAMILIES.index("pair")
    assert sorted(words(one.body)) == sorted(words(other.body))
    assert rich_tokens(one, Segmenter())[pair].keys() != rich_tokens(other, Segmenter())[pair].keys()


def test_each_family_has_its_tokens():
    raw = b"Received: from mx.example; Mon\nX-Mailer: Bulk 2\nSubject: WIN\nContent-Type: text/plain\n\n$50 now"
    tokens = dict(zip(FAMILIES, map(set, rich_tokens(read(raw), Segmenter())), strict=True))
    assert tokens["word"] == {b"win", b"50", b"now"}
    assert tokens["subject"] == {b"win"}
    assert tokens["pair"] == {b"win 50", b"50 now"}
    assert tokens["verbatim"] == {b"WIN", b"$50", b"now"}
    assert tokens["shape"] == {b"AAA", b"$00"}
    assert {b"^WIN", b"now$"} <= tokens["char4"]
    assert tokens["markup"] == {b"type:text/plain"}
    assert {b"x-mailer", b"x-mailer: bulk"} <= tokens["header"]
    assert tokens["route"] == {b"received", b"received: from", b"received: mx.example"}
    assert tokens["length"] == {b"under 12"}
    assert tokens["order"] == {b"received x-mailer", b"x-mailer content-type"}


def test_a_file_in_the_working_directory_does_not_change_the_folding(cli, sample_model, tmp_path):
    (tmp_path / "t2s.json").write_text("{}")
    assert cli("inspect", "--token", "發票", "-m", sample_model, cwd=tmp_path).out.split()[0] == "发票"
