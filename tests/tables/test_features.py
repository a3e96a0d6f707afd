import random

import pytest

from nbspam.errors import DataError
from nbspam.items import Skipped
from nbspam.tables import features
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


@pytest.fixture
def outcomes(load):
    """All that comes of training on a text and of classifying it, errors included."""

    def outcome(read):
        try:
            table = read()
        except DataError as error:
            return str(error)
        return [list(map(repr, column.tolist())) for column in table.columns], table.labels, list(table.sources)

    return lambda text: (outcome(lambda: load(text).table), outcome(lambda: read_like(LAYOUT, text, "t", KNOWN)))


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
def test_a_long_regular_table_is_read_in_bulk_with_the_same_result(outcomes, monkeypatch, text):
    with monkeypatch.context() as patch:
        patch.setattr(features, "parse_regular", lambda *_: None)
        expected = outcomes(text)
    monkeypatch.delattr(features, "_cell_by_cell")
    assert outcomes(text) == expected
    assert [len(labels) for _, labels, _ in expected] == [SAMPLE_ROWS + 200] * 2


@pytest.mark.parametrize(
    "late",
    [
        *(f"{x},red,1,a\n" for x in ("", "NA", "inf", "1e200", "many", "5%", '"1,5"', "１", "0x10", "#1")),
        *(f"1,red,1,{label}\n" for label in ("", "?", "Total", "7", '"a,b"', '"a""b"', 'a"', '"a\nb"', "a,", "a,b")),
        *("\n1,red,1,a\n", ",,,\n1,red,1,a\n", "1,red,1\n", LONG[:40].rpartition("\n")[0]),
    ],
)
@pytest.mark.parametrize("top", [LONG, LONG.partition("\n")[2]], ids=["header", "no header"])
def test_an_oddity_below_the_sample_is_treated_as_in_a_short_table(outcomes, monkeypatch, top, late):
    text = top + late
    found = outcomes(text)
    monkeypatch.setattr(features, "parse_regular", lambda *_: None)
    assert found == outcomes(text)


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
    for text, first_column in (("0,1", [0]), ("1,0\n5,6", [1, 5]), ("0,1\n5,6\n0,1", [5, 0])):
        assert read_like(layout, text, "t").columns[0].tolist() == first_column


def test_a_header_in_another_order_with_a_misspelt_name_is_refused():
    with pytest.raises(DataError, match="but the model's are"):
        read_like(LAYOUT, "y,colour,ex,label\n1,red,2,a\n3,blue,4,a\n", "t")
