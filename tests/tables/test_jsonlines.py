import gzip
import json

import pytest

from nbspam.errors import DataError
from nbspam.items import Item, Skipped
from nbspam.sources.corpus import read_corpus
from nbspam.sources.files import read_paths
from nbspam.tables.features import load_labelled
from nbspam.tables.texts import read_table, read_texts

ROWS = [("spam", '代开发票, "点数"\t优惠'), ("ham", "Minutes\nof the\u2028meeting"), ("ham", "see you at noon")]
RECORDS = [{"label": label, "text": text} for label, text in ROWS]


def lines(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def pairs(items):
    return [(item.label, item.content) for item in items]


@pytest.mark.parametrize(
    "saved",
    [
        lines(RECORDS),
        lines(RECORDS, ensure_ascii=False).encode("utf-8-sig"),
        lines(RECORDS, ensure_ascii=False).encode("utf-16"),
        lines(RECORDS, indent=2),
        lines(RECORDS).replace("\n", "\r\n\r\n"),
        lines({"id": n, "内容": text, "meta": {"a": 1}, "标签": label} for n, (label, text) in enumerate(ROWS)),
        lines([RECORDS[0], dict(reversed(RECORDS[1].items())), RECORDS[2] | {"lang": "en"}]),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        gzip.compress(lines(RECORDS).encode(), mtime=0),
    ],
)
def test_json_is_a_corpus_however_it_is_saved_or_named(tree, saved):
    tree({"data": saved})
    assert pairs(read_corpus(["data"])) == ROWS


@pytest.mark.parametrize("key", ["label", "spam", "is_spam"])
@pytest.mark.parametrize("labels", [(1, 0, 0), (True, False, False), ("1", 0, False)])
def test_numbers_and_booleans_are_labels(key, labels):
    text = lines({"text": text, key: label} for label, (_, text) in zip(labels, ROWS, strict=True))
    assert [item.label for item in read_table(text, "t")] == ["1", "0", "0"]


def test_the_options_name_the_keys():
    text = lines({"label": "x", "text": "y", "Gold": label, "raw": text} for label, text in ROWS)
    assert pairs(read_table(text, "t", "Gold", "raw")) == ROWS


def test_records_that_lack_a_label_or_a_text_are_reported_by_line():
    text = lines(RECORDS) + "\n" + lines([{"text": "a"}, {"label": None, "text": "a"}, {"label": "ham"}])
    assert read_table(text, "t")[3:] == [
        Skipped("t:5", "no label"),
        Skipped("t:6", "no label"),
        Skipped("t:7", "empty"),
    ]


@pytest.mark.parametrize(("name", "extra"), [("new.jsonl", {}), ("new.json", {"id": 7})])
def test_records_without_labels_are_texts_to_classify(tree, name, extra):
    tree({name: lines(extra | {"text": text} for _, text in ROWS)})
    assert list(read_paths([name])) == [Item(f"{name}:{n}", text) for n, (_, text) in enumerate(ROWS, 1)]


@pytest.mark.parametrize("nested", [{"data": RECORDS}, {"label": {"0": "ham"}, "text": {"0": "hello"}}, ROWS, ["a"]])
def test_rows_that_are_not_flat_objects_are_refused(nested):
    with pytest.raises(DataError, match="one flat object for each row"):
        read_table(json.dumps(nested), "t")


def test_half_an_emoji_becomes_a_character_that_can_be_written():
    assert pairs(read_texts('{"text": "win \\ud83d"}', "t")) == [("", "win \ufffd")]


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(
    "bad", ['{"label": "ham", "text": "cut', '{"label": "ham"', "{'label': 'ham'}", "# notes", "7", '{"a":' * 9999]
)
def test_a_malformed_line_is_named(bad, position):
    with pytest.raises(DataError, match=rf"t, (line|row) {position + 1} is "):
        read_table(lines(RECORDS[:position]) + bad + "\n" + lines(RECORDS[position:]), "t")


@pytest.mark.parametrize("row", ["{text}\t{label}\n", "{label}\t{text}\n"])
def test_a_table_whose_texts_are_json_is_still_a_table(row):
    rows = [("spam", '{"offer": "win"}'), ("ham", '{"note": "hello"}')]
    assert pairs(read_table("".join(row.format(label=label, text=text) for label, text in rows), "t")) == rows


def test_records_of_numbers_are_rows_of_features(tree):
    tree({"t": lines([{"x": 1.5, "y": 2, "label": "a"}, {"y": 4, "x": 3e2, "label": "b"}])})
    layout, table, _ = load_labelled(["t"])
    assert layout.feature_names() == ["x", "y"]
    assert [column.tolist() for column in table.columns] == [[1.5, 300], [2, 4]]
