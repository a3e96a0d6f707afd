import random
from math import nan

import pytest

from nbspam.errors import DataError
from nbspam.items import Skipped
from nbspam.tables.cells import SAMPLE_ROWS
from nbspam.tables.features import Layout, load_labelled, read_like

LAYOUT = Layout(["x", "colour", "y", "label"], 3, [0, 1, 2], [True, False, True])
KNOWN = {"a", "b", "red", "blue"}
_chance = random.Random(0)
LONG = "x,colour,y,label\n" + "".join(
    f"{_chance.gauss(0, 9):.3f},{_chance.choice(['Red', 'blue'])},{_chance.randrange(99)},{_chance.choice('ab')}\n"
    for _ in range(SAMPLE_ROWS + 200)
)


@pytest.fixture
def load(tree):
    def write_and_load(*texts):
        tree({f"t{number}": text for number, text in enumerate(texts)})
        return load_labelled([f"t{number}" for number in range(len(texts))])

    return write_and_load


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.partition("\n")[2],
        "Measurements\n\n" + LONG + "\n\n",
        LONG.replace(",", "\t").replace("\n", "\r\n"),
        LONG.replace(",", "  "),
        LONG.replace(",", ", "),
        LONG.replace(",a\n", ',"a"\n'),
    ],
    ids=["plain", "no header", "a title", "tabs", "spaces", "padded", "quoted"],
)
def test_a_long_table_gives_its_values_however_it_is_saved(load, text):
    x, colour, y, labels = map(list, zip(*(line.split(",") for line in LONG.split()[1:]), strict=True))
    expected = [list(map(float, x)), list(map(str.lower, colour)), list(map(float, y))]
    for table in (load(text).table, read_like(LAYOUT, text, "t", KNOWN)):
        assert ([column.tolist() for column in table.columns], table.labels) == (expected, labels)


@pytest.mark.parametrize(("cell", "value"), [("", nan), ("NA", nan), ("5%", 0.05), ("１", 1), ('"1,234.5"', 1234.5)])
def test_an_unusual_number_below_the_sample_is_read(load, cell, value):
    assert load(f"{LONG}{cell},red,1,a\n").table.columns[0][-1] == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize("cell", ["inf", "1e200", "many", "0x10", "#1", ".", "%", "e5"])
def test_a_word_among_numbers_is_named(load, cell):
    with pytest.raises(DataError, match=rf"row {SAMPLE_ROWS + 202}, column 1 .* is not a number"):
        load(f"{LONG}{cell},red,1,a\n")


@pytest.mark.parametrize("position", range(3))
def test_a_column_headed_label_is_the_label_wherever_it_stands(load, position):
    rows = [["x", "class", "Label"], ["1", "first", "a"], ["2", "second", "b"], ["3", "second", "a"]]
    layout, table, _ = load("".join(",".join([*row[:position], row[2], *row[position:2]]) + "\n" for row in rows))
    assert (layout.feature_names(), table.labels) == (["x", "class"], list("aba"))


def test_digests_keep_the_values_that_released_models_store(load):
    table = load("x,colour,label\n1.5,Red,a\n,蓝,b\n1.5,red,a\n0,red,b\n").table
    assert table.digests().tolist() == [
        494647585112418599,
        13465076277970647256,
        494647585112418600,
        13059100764917040382,
    ]


def test_several_files_are_one_table_and_each_row_keeps_its_source(load):
    _, table, skipped = load("x,y,label\n1,2,a\n3,4,\n5,6,b\n", "label,y,x\nb,8,7\n")
    assert [column.tolist() for column in table.columns] == [[1, 5, 7], [2, 6, 8]]
    assert (list(table.sources), table.sources[2]) == (["t0:2", "t0:4", "t1:2"], "t1:2")
    assert skipped == [Skipped("t0:3", "no label")]


@pytest.mark.parametrize("header", ["2023,2024,label", "0,1,2", "Na,Mg,kind", "how wide is it in cm,高度,种类"])
def test_a_header_with_unusual_names_is_no_class(load, header):
    layout, table, _ = load(f"{header}\n" + "1.5,2,a\n3,4.5,b\n" * 2)
    assert (layout.names, table.labels) == (header.split(","), list("abab"))


def test_joined_files_may_repeat_their_header(load):
    assert load("x,kind\n1,a\n2,b\n" * 2).table.labels == list("abab")


def test_a_row_of_data_is_not_taken_for_the_numbers_that_name_the_columns():
    layout = Layout(["0", "1", "2"], 2, [0, 1], [True, True])
    for text, first_column in (("0,1", [0]), ("1,0\n5,6", [1, 5]), ("0,1,2\n5,6,a", [5])):
        assert read_like(layout, text, "t").columns[0].tolist() == first_column


def test_a_header_in_another_order_with_a_misspelt_name_is_refused():
    with pytest.raises(DataError, match="but the model's are"):
        read_like(LAYOUT, "y,colour,ex,label\n1,red,2,a\n3,blue,4,a\n", "t")
