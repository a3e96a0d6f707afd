import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from nbspam.tables.cells import load_table, split_table

TABLE = "宽度,高度,水果种类\n1.5,2,苹果\n,3,梨子\n2.5,,\n4,5,苹果\n"


def rows(data):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "table")).write_bytes(data.encode() if isinstance(data, str) else data)
        return split_table(load_table(str(path))).rows


def cells(data):
    return [[cell.strip() for cell in row.cells] for row in rows(data)]


@pytest.mark.parametrize(
    "saved",
    [
        *(TABLE.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(TABLE.replace("\n", end) for end in ("\r\n", "\r", ",,\n", "\n,,\n", "\n \n")),
        *(TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "gbk")),
        *(top + TABLE for top in ("sep=,\n", "Fruit\n", "Fruit,,\n,,\n", "Fruit\nSaved by,Ann\n\n")),
        TABLE.rstrip(),
        gzip.compress(TABLE.encode(), mtime=0),
    ],
)
def test_the_way_a_table_is_saved_changes_no_cell(saved):
    assert cells(saved) == [line.split(",") for line in TABLE.split()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("trousers", [["trousers"]]),
        ("1\n2\n", [["1"], ["2"]]),
        ("6,130,8", [["6", "130", "8"]]),
        ("1,5;2,5", [["1,5", "2,5"]]),
        ("1,5;2;a\n3;4,5;b\n", [["1,5", "2", "a"], ["3", "4,5", "b"]]),
        ("1,,\n2,3,a\n4,5,b\n", [["1", "", ""], ["2", "3", "a"], ["4", "5", "b"]]),
        ("hi\nbye\nyes, please\nno, thanks\n", [["hi"], ["bye"], ["yes, please"], ["no, thanks"]]),
    ],
)
def test_small_and_sparse_tables_keep_every_cell(text, expected):
    assert cells(text) == expected


def test_a_row_has_the_number_of_the_line_where_it_starts():
    assert [row.line for row in rows(b'sep=,\na,"b\nc"\n\nd,e\n')] == [2, 5]
