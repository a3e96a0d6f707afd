import json
import math

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import nbspam
from nbspam.errors import DataError

CLEAN = "x,y,label\n1.5,10,a\n2.5,12,a\n2.25,11,a\n7.5,30,b\n8.5,33,b\n9.25,31,b\n"


@pytest.fixture
def trained(tmp_path):
    def train(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        nbspam.train(tmp_path / "t.csv", model=tmp_path / "m.npz", method="gaussian", fresh=True, **options)
        return nbspam.load(tmp_path / "m.npz")

    return train


def csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def posteriors(model, rows):
    return np.array([list(model.classify(csv([row])).log_posteriors.values()) for row in rows])


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_posteriors_match_scikit_learn(trained, load):
    values, labels = load(return_X_y=True)
    model = trained(csv([*row, label] for row, label in zip(values, labels, strict=True)))
    assert np.allclose(
        posteriors(model, values), GaussianNB().fit(values, labels).predict_log_proba(values), rtol=0, atol=1e-6
    )


def test_columns_of_words_match_scikit_learn(trained):
    chance = np.random.default_rng(0)
    labels = chance.integers(3, size=200)
    codes = (chance.integers(3, size=(200, 4)) + labels[:, None] * (chance.random((200, 4)) < 0.5)) % 4
    words = np.array(["red", "green", "蓝", "grey"])[codes]
    model = trained(csv([*row, label] for row, label in zip(words, labels, strict=True)), alpha=0.5)
    assert np.allclose(
        posteriors(model, words), CategoricalNB(alpha=0.5).fit(codes, labels).predict_log_proba(codes), atol=1e-9
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.partition("\n")[2], {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", "  "), {}),
        ("Measurements,,\n,,\n" + CLEAN + ",,\n", {}),
        ("".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())), {}),
        (csv(line.split(",")[-1:] + line.split(",")[:2] for line in CLEAN.splitlines()), {}),
    ],
    ids=["no header", "decimal commas", "utf-16", "spaces", "a title", "row numbers", "label first"],
)
def test_a_table_as_people_save_it_gives_the_same_model(trained, text, options):
    assert trained(text, **options).classify("5,20") == trained(CLEAN).classify("5,20")


def test_rows_to_classify_may_have_a_label_or_a_header_in_another_order(trained):
    model = trained(CLEAN)
    assert model.classify("5,20") == model.classify("5,20,b") == model.classify("Y,x\n20,5")


def test_an_empty_cell_is_left_out_of_the_product(trained):
    alone = trained(csv(line.split(",")[::2] for line in CLEAN.splitlines())).classify("5")
    model = trained(CLEAN)
    assert model.classify("5,").log_odds == model.classify("5,NA").log_odds == pytest.approx(alone.log_odds, rel=1e-5)
    assert trained(CLEAN + ",500,a\n").columns[0].means == model.columns[0].means


def test_a_constant_column_is_harmless(trained):
    with_constant = trained("".join(f"{'c' if line[0] == 'x' else 0.1},{line}\n" for line in CLEAN.splitlines()))
    assert with_constant.classify("1e9,5,20") == trained(CLEAN).classify("5,20")
    assert math.isfinite(trained("1,a\n1,a\n2,b\n2,b\n").classify("1.2").log_odds)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("33", "many"), r'row 6, column 2 \("y"\): "many"'),
        (CLEAN.partition("\n")[2].replace("1.5", "few"), r'row 1, column 1: "few"'),
        (CLEAN + "31.5,127,Total\n", "row 8 is a row of totals"),
        ("target,x,windy\n" + "a,1,yes\nb,2,no\n" * 3, "--label-column"),
        (CLEAN + "4,a\n", "row 8 has 2 cells"),
        ("1,234;a\n2,345;a\n7,500;b\n8,125;b\n", "decimals or thousands"),
        (csv(line.split(",")[::-1] for line in CLEAN.splitlines()[1:]), "--label-column"),
    ],
)
def test_a_table_that_cannot_be_read_for_sure_names_the_cause(trained, text, cause):
    with pytest.raises(DataError, match=cause):
        trained(text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("5", "has 1 cells"), ("5,6,a,7", "has 4 cells"), ("5,many", "column 2"), ("1,5,20", "has 3 cells")],
)
def test_a_row_that_does_not_fit_is_refused(trained, row, cause):
    with pytest.raises(DataError, match=cause):
        trained(CLEAN).classify(row)


def test_a_text_method_points_to_this_one(samples, tmp_path):
    with pytest.raises(DataError, match="--method gaussian"):
        nbspam.train(samples / "fruit.csv", model=tmp_path / "m.npz")


def test_the_commands_work_on_a_table(cli, samples, tmp_path):
    fruit, model = samples / "fruit.csv", ["-m", tmp_path / "fruit.json"]
    cli("train", "--method", "gaussian", fruit, *model)
    assert cli("classify", *model, stdin="110,6\n200,7.9\n").out.split()[::3] == ["lemon", "orange"]
    assert len(cli("classify", fruit, *model).out.splitlines()) == 60
    figures = json.loads(cli("eval", "--json", fruit, *model).out)
    assert figures["mode"] == "cross-validation" and figures["accuracy"] > 0.8
    (tmp_path / "new.csv").write_text("111,6,lemon\n201,7.9,apple\n")
    assert json.loads(cli("eval", "--json", tmp_path / "new.csv", *model).out)["accuracy"] == 0.5
    assert "variance" in cli("inspect", *model).out
    assert "weight=110.0" in cli("inspect", "-", *model, stdin="110,6").out
    assert cli("filter", *model, stdin="110,6").out.startswith("X-Nbspam: unsure; error=")


def test_a_title_is_no_row_but_a_row_with_gaps_is(trained):
    model = trained("sky,wind,label\n" + "sunny,1,play\nrainy,9,rest\nsunny,2,play\nrainy,8,rest\n")
    for first, rows in (("Weather report,", 2), ("sep=,", 2), ("sunny,", 3)):
        assert len(model.read(f"{first}\nrainy,1\nrainy,7\n", "").sources) == rows


def test_equal_rows_are_separate_observations_in_cross_validation(cli, tmp_path):
    (tmp_path / "t.csv").write_text("colour,label\n" + "red,apple\nyellow,banana\n" * 50)
    assert json.loads(cli("eval", "--json", "--method", "gaussian", tmp_path / "t.csv").out)["accuracy"] == 1
