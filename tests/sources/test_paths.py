import gzip
import os
import threading

import pytest

from nbspam import limits
from nbspam.errors import DataError, LimitError, MissingError
from nbspam.items import Item
from nbspam.sources.files import read_paths

MAIL = b"Subject: hello\n\nSee you at noon.\n"
ENTRY = b"From ann@example.org Mon Jan  1 10:00:00 2024\n" + MAIL + b"\n"


def outline(*paths, **options):
    """The source of each message, and the source and reason of each skip."""
    items = (item._replace(source=item.source.replace("\\", "/")) for item in read_paths(paths, **options))
    return [item.source if isinstance(item, Item) else item[:2] for item in items]


def test_nested_folders_are_read_in_order_without_their_clutter(tree):
    clutter = [".DS_Store", "Thumbs.db", "Inbox.msf", "a.eml~", ".git/config", "__MACOSX/a.eml", "README.md"]
    tree({f"m/{name}": MAIL for name in ["b/c.eml", "a.eml", *clutter]})
    assert outline("m") == ["m/a.eml", "m/b/c.eml"]


def test_mh_messages_come_in_numeric_order(tree):
    tree({f"m/{name}": MAIL for name in ["10", "2", ",3", ".mh_sequences"]})
    assert outline("m") == [("m/,3", "flagged as deleted"), "m/2", "m/10"]


def test_a_maildir_gives_cur_and_new_with_their_arrival(tree):
    names = ["cur/1700000002.a:2,S", "cur/1700000003.b:2,ST", "new/1700000001.c", "tmp/1700000004.d", "dovecot.list"]
    tree({f"m/{name}": MAIL for name in names})
    seen, trashed, new = read_paths(["m"])
    assert (seen.arrival, trashed.reason, new.arrival) == (1700000002, "flagged as deleted", 1700000001)


def test_mboxes_are_found_by_content_and_numbered(tree):
    tree({"m/Inbox": ENTRY * 2, "m/Inbox.sbd/Work.gz": gzip.compress(ENTRY * 2), "m/one": ENTRY, "m/one.mbox": ENTRY})
    work = "m/Inbox.sbd/Work.gz"
    assert outline("m") == ["m/Inbox:1", "m/Inbox:2", f"{work}:1", f"{work}:2", "m/one", "m/one.mbox:1"]


def test_an_eml_is_one_message_whatever_it_quotes(tree):
    tree({"a.eml": ENTRY * 2})
    assert list(read_paths(["a.eml"])) == [Item("a.eml", ENTRY * 2)]


def test_large_gzipped_and_apple_files_give_their_message(tree):
    large = MAIL * 10_000
    tree({"m/a": large, "m/b.eml.gz": gzip.compress(MAIL), "m/c.emlx": b"%d  \n%s<plist/>" % (len(MAIL), MAIL)})
    assert [item.content for item in read_paths(["m"])] == [large, MAIL, MAIL]


def test_a_missing_path_raises_before_anything_is_read(tree):
    tree({"a.eml": MAIL})
    with pytest.raises(MissingError, match="gone"):
        read_paths(["a.eml", "gone"])


def test_bad_files_are_reported_and_the_batch_goes_on(tree, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2**17)
    large = b"x" * 2**18
    tree({"m/a": large, "m/b.gz": gzip.compress(large), "m/c.gz": b"\x1f\x8bno", "m/d.zip": b"PK\3\4", "m/z": MAIL})
    os.symlink("gone", "m/e")
    *faults, last = read_paths(["m"])
    assert all(map(isinstance, [fault.error for fault in faults], [LimitError] * 2 + [DataError] * 2 + [MissingError]))
    assert (len(faults), last.content) == (5, MAIL)


def test_loops_pipes_and_empty_files_in_a_folder_are_harmless(tree):
    tree({"m/a": MAIL, "m/b": b"\n", "outside": MAIL})
    os.symlink("..", "m/up")
    os.symlink(".", "m/self")
    os.mkfifo("m/pipe")
    assert outline("m") == ["m/a", ("m/b", "empty"), ("m/pipe", "not a regular file")]


def test_a_pipe_that_is_named_is_read(tree):
    os.mkfifo("pipe")
    writer = threading.Thread(target=tree, args=[{"pipe": MAIL}], daemon=True)
    writer.start()
    assert list(read_paths(["pipe"])) == [Item("pipe", MAIL)]


@pytest.mark.parametrize(
    "table",
    [
        'label,text\nspam,"win, now"\nham,"hi, Ann"\n',
        'id,text\n1,"win, now"\n2,"hi, Ann"\n',
        'text\n"win, now"\n"hi, Ann"\n',
        "win, now\nhi, Ann\n",
    ],
)
def test_a_table_gives_its_texts_with_or_without_labels(tree, table):
    tree({"t.CSV": table})
    assert [item.content for item in read_paths(["t.CSV"])] == ["win, now", "hi, Ann"]


def test_a_table_of_both_classes_is_never_learned_as_one(tree):
    tree({"t.tsv": "spam\twin\nham\thello\n"})
    [skipped] = read_paths(["t.tsv"], label="spam")
    assert "labels of its own" in str(skipped.error)
