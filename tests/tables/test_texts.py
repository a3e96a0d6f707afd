import csv
import io
import random

import pytest

from nbspam.errors import DataError, UsageError
from nbspam.items import Item, Skipped
from nbspam.tables.texts import read_table

ROWS = [
    ("spam", "代开正规发票, 点数优惠"),
    ("ham", "明天上午讨论项目进度"),
    ("spam", 'Click "here"; win a prize'),
    ("ham", "Minutes of the meeting attached"),
]


def read(text, **columns):
    return [(item.label, item.content) for item in read_table(text, "t", **columns) if isinstance(item, Item)]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [None, ("label", "text"), ("标签", "内容"), ("v1", "v2"), ("Verdict", "Wording")])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("has_ids", [False, True])
def test_header_order_and_ids_change_no_row(separator, header, order, has_ids):
    rows = [(str(number),) * has_ids + row[::order] for number, row in enumerate(ROWS)]
    top = [("id",) * has_ids + header[::order]] if header else []
    assert read(saved(top + rows, delimiter=separator)) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        [("spam", "win")],
        [("spam", "message"), ("ham", "text")],
        [("a", "b"), ("c", "d")],
        [("y", "hello"), ("n", "bye")],
        [("sms", "see you"), ("mail", "dear sir")],
        [("Sports", "A great game"), ("Not sports", "The election was over"), ("Sports", "Very clean match")],
        [("news", "A close vote"), *[("Sports", "It was a great game"), ("Tech", "A new phone is out")] * 2],
        [("boy", "trousers")] * 6 + [("girl", "trousers"), ("girl", "skirt")] * 2,
        [("1", "win now"), ("0", "hello")],
        [("spam", "a, b, c"), ("ham", "d, e, f")],
        [("spam", "a\tb"), ("ham", "c")],
        [("spam", "win\tnow"), ("ham", "hello\tthere")],
        [("spam", '"win now'), ("ham", "hello"), ("ham", 'a 12"')],
        [("spam", '"win'), ("ham", 'hello"')],
        [("spam", '"Win" now'), ("ham", '"hello"')],
        [("spam", "call 0800"), ("ham", "645")],
    ],
)
def test_label_tab_text_is_always_read_as_written(rows):
    assert read("".join(f"{label}\t{text}\n" for label, text in rows)) == rows


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_a_spreadsheet_writes_is_read_back(separator, quoting):
    chance = random.Random(1)
    pieces = ["win", "发票", ", ", "; ", '"', "\n", "\n\n", " ", "a,b"]
    for _ in range(100):
        count = chance.randint(2, 8)
        rows = [(("spam", "ham")[n % 2], "".join(["a", *chance.choices(pieces, k=6), "z"])) for n in range(count)]
        assert read(saved(rows, delimiter=separator, quoting=quoting)) == rows


def test_unquoted_commas_stay_in_the_text():
    rows = [("spam", "win, now, today"), ("ham", "hello")]
    assert read("spam,win, now, today\nham,hello\n") == rows
    assert read("text,label\nwin, now, today,spam\nhello,ham\n") == rows
    assert read("v1,v2,,,\nspam,win, now, today,\nham,hello,,,\n") == rows


def test_an_unclosed_quote_in_a_csv_swallows_no_rows():
    assert read('spam,"win now\nham,hello\nham,"a, b"\n') == [("spam", '"win now'), ("ham", "hello"), ("ham", "a, b")]


def test_notes_above_and_a_repeated_header_are_not_rows():
    table = saved([("label", "text"), *ROWS])
    assert read("Saved by,Ann\nDate,2024-01-01\n" + table + table) == ROWS * 2


def test_a_column_named_spam_holds_the_label():
    assert read("text,spam\nwin a prize,1\nsee you,0\n") == [("1", "win a prize"), ("0", "see you")]


def test_a_subject_column_is_read_with_the_body():
    assert read("Message ID,Subject,Message,Spam/Ham\n0,Hi,see you,ham\n") == [("ham", "Hi\nsee you")]


def test_rows_that_lack_a_label_or_a_text_are_reported_by_line():
    items = read_table("spam\twin\nham\thello\n\tstray\nham\t\nno tab here\n", "t")
    assert items[2:] == [Skipped("t:3", "no label"), Skipped("t:4", "empty"), Skipped("t:5", "no label")]


def test_a_guessed_header_is_reported():
    assert read_table(saved([("Verdict", "Wording"), *ROWS]), "t")[0] == Skipped("t:1", "taken as a header")


def test_ambiguous_columns_are_named_and_the_options_settle_them():
    table = saved([("mood", "topic", "words")] + [("ab"[n % 2], "cd"[n // 2], row[1]) for n, row in enumerate(ROWS)])
    with pytest.raises(DataError, match=r"1 'mood', 2 'topic'.*--label-column"):
        read(table)
    assert [label for label, _ in read(table, label_column="Topic")] == list("ccdd")
    assert [label for label, _ in read(table, label_column="1", text_column="3")] == list("abab")
    with pytest.raises(UsageError, match="3 'words'"):
        read(table, text_column="body")


@pytest.mark.parametrize("header", ["", "width,height,fruit\n", "x,y,label\n"])
@pytest.mark.parametrize("classes", [("apple", "pear"), ("0", "1")])
@pytest.mark.parametrize("count", [4, 30])
def test_a_table_of_numbers_points_to_the_gaussian_method(header, classes, count):
    with pytest.raises(DataError, match="--method gaussian"):
        read(header + "".join(f"{n}.5,{n % 3},{classes[n % 2]}\n" for n in range(count)))
