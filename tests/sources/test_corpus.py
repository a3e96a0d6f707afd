import gzip
from os.path import normpath

import pytest

from nbspam.errors import DataError, MissingError, UsageError
from nbspam.items import Item
from nbspam.sources.corpus import read_corpus

MAIL = b"Subject: hello\n\nSee you at noon.\n"
ENTRY = b"From ann@example.org Mon Jan  1 10:00:00 2024\n" + MAIL + b"\n"


def labels(*arguments, **options):
    """The label of each message and the reason of each skip, by source."""
    items = list(read_corpus(*arguments, **options))
    found = {item.source.replace("\\", "/"): item.label if isinstance(item, Item) else item.reason for item in items}
    assert len(found) == len(items), "something was read twice"
    return found


def test_a_class_is_a_folder_or_an_mbox(tree):
    tree({"c/ham/x/a": MAIL, "c/spam.mbox.gz": gzip.compress(ENTRY), "c/Work": ENTRY, "c/Work.sbd/Old": ENTRY})
    tree({"c/Work.msf": "index", "c/README.md": "About", "c/fruit.csv": "1,2,pear\n"})
    assert labels(["c"]) == {
        "c/ham/x/a": "ham",
        "c/spam.mbox.gz:1": "spam",
        "c/Work": "Work",
        "c/Work.sbd/Old": "Work",
        "c/fruit.csv": "outside the class folders",
    }


def test_with_lines_a_class_may_be_a_text_file(tree):
    tree({"c/spam.txt": "win\nnow\n", "c/ham/a.txt": "hello\n", "c/README.txt": "About"})
    assert labels(["c"], lines=True) == {"c/spam.txt:1": "spam", "c/spam.txt:2": "spam", "c/ham/a.txt:1": "ham"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_deeper_path_wins_and_nothing_is_read_twice(tree, order):
    tree({"m/cur/1": MAIL, "m/.Junk/cur/2": MAIL})
    labelled = [("ham", "m"), ("spam", "m/.Junk"), ("ham", "m/cur")][::order]
    assert labels([], labelled) == {"m/cur/1": "ham", "m/.Junk/cur/2": "spam"}


def test_a_named_path_wins_over_its_class_folder(tree):
    tree({"c/ham/a": MAIL, "c/ham/b": MAIL, "c/bad/c": MAIL})
    found = labels(["c", "c"], [("spam", "c/ham/b"), ("spam", "c/bad")])
    assert found == {"c/ham/a": "ham", "c/ham/b": "spam", "c/bad/c": "spam"}


def test_one_path_cannot_have_two_labels(tree):
    tree({"m/a": MAIL})
    with pytest.raises(UsageError, match="both"):
        read_corpus([], [("ham", "m"), ("spam", "./m/")])


@pytest.mark.parametrize("path", ["trec", "trec/full", "trec/full/index"])
def test_a_trec_index_gives_labels_and_order(tree, path):
    tree({"trec/full/index": "spam ../data/1\r\nham ../data/0\r\nham ../data/gone\r\n"})
    tree({"trec/data/0": ENTRY * 2, "trec/data/1": MAIL})
    spam, ham, gone = read_corpus([path])
    assert (spam, ham) == (
        Item(normpath("trec/data/1"), MAIL, "spam", 1),
        Item(normpath("trec/data/0"), ENTRY * 2, "ham", 2),
    )
    assert isinstance(gone.error, MissingError)


@pytest.mark.parametrize(
    ("files", "path", "way_out"),
    [
        ({"c/train/ham/a": MAIL, "c/test/ham/a": MAIL}, "c", "such as c.train"),
        ({"c/train.tsv": "ham\thello\n"}, "c", "such as c.train.tsv"),
        ({"c/spam.txt": "win\n"}, "c", "--lines"),
        ({"Inbox": ENTRY}, "Inbox", "--spam or --ham"),
        ({"book.xlsx": b"PK\3\4"}, "book.xlsx", "as CSV"),
    ],
)
def test_what_is_no_corpus_is_refused_with_the_way_out(tree, files, path, way_out):
    tree(files)
    with pytest.raises(DataError, match=way_out):
        read_corpus([path])


def test_an_index_without_its_messages_is_not_read_as_a_table(tree):
    tree({"full/index": "spam\t../data/1\nham\t../data/2\n"})
    with pytest.raises(MissingError, match=r"data.1"):
        read_corpus(["full/index"])


def test_the_text_column_is_also_that_of_a_table_whose_class_is_named(tree):
    tree(
        {"t.csv": "".join(f'Win a big prize on day {n},Ann <a{n}@b.example>,"Call now,\nand save {n}"\n' for n in "12")}
    )
    found = [(item.label, item.content) for item in read_corpus([], [("spam", "t.csv")], text_column="3")]
    assert found == [("spam", f"Call now,\nand save {n}") for n in "12"]
