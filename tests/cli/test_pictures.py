import re
import sys
from statistics import mode

import pytest
from matplotlib import font_manager

import nbspam
from nbspam.cli import run


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_eval_draws_in_the_format_of_the_suffix(samples, tmp_path, suffix, start):
    assert run(["eval", str(samples), "--plot", str(path := tmp_path / f"eval.{suffix}")]) == 0
    assert path.read_bytes().startswith(start)


def test_class_names_are_drawn_as_they_are(table, tmp_path):
    names = [r"$\oops$", "_hidden", "<b>"]
    rows = table([(name, f"word{index} number {n}") for index, name in enumerate(names) for n in range(5)])
    assert run(["eval", str(rows), "--plot", str(tmp_path / "eval.svg")]) == 0
    picture = (tmp_path / "eval.svg").read_text("utf-8")
    assert picture.count("<!-- _hidden -->") == picture.count(r"<!-- $\oops$ -->") == 3


def test_chinese_labels_without_a_font_name_one_to_install(sample_model, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert run(["inspect", "-m", str(sample_model), "--plot", str(tmp_path / "tokens.svg")]) == 0
    assert "Noto Sans CJK" in capfd.readouterr().err
    assert "Most telling tokens of spam" in (tmp_path / "tokens.svg").read_text("utf-8")


def test_a_gaussian_model_is_drawn_with_its_points(samples, tmp_path):
    nbspam.train(fruit := samples / "fruit.csv", model=tmp_path / "m.npz", method="gaussian")
    assert run(["inspect", "-m", str(tmp_path / "m.npz"), "--plot", str(tmp_path / "r.svg"), "--data", str(fruit)]) == 0
    assert (tmp_path / "r.svg").read_text("utf-8").count("stroke: #ffffff") >= 60


def test_without_matplotlib_the_error_names_the_extra(samples, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run(["eval", str(samples), "--plot", "eval.png"]) == 69
    assert "[plot]" in capfd.readouterr().err


def test_evidence_of_spam_has_the_colour_of_spam_in_every_picture(sample_model, samples, tmp_path):
    def fills(*arguments):
        assert run(["inspect", *arguments, "-m", str(sample_model), "--plot", str(tmp_path / "plot.svg")]) == 0
        return re.findall(r"fill: (#(?!ffffff)\w+)", (tmp_path / "plot.svg").read_text("utf-8"))

    of_ham, of_spam = dict.fromkeys(fills())
    assert mode(fills(str(samples / "spam" / "en-lottery-win.eml"))) == of_spam
    assert mode(fills(str(samples / "ham" / "en-team-lunch.eml"))) == of_ham
