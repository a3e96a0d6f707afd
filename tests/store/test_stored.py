"""Models as released versions wrote them. They must open, whole, in every later version: never regenerate them."""

import shutil
from pathlib import Path

import pytest

import nbspam

STORED = Path(__file__).with_name("stored")
PROBE = (STORED / "probe.eml").read_bytes()


@pytest.mark.parametrize(
    ("name", "message", "log_odds"),
    [
        ("1-weighted.npz", PROBE, 4.2561),
        ("1-taught.json", PROBE, 6.9078),
        ("1-multinomial.json", PROBE, 4.4833),
        ("1-gaussian.npz", "150,7.2", 2.9599),
    ],
    ids=["weighted", "taught", "multinomial", "gaussian"],
)
def test_a_stored_model_gives_the_verdict_that_it_gave(name, message, log_odds):
    assert nbspam.load(STORED / name).classify(message).log_odds == pytest.approx(log_odds, abs=1e-4)


def test_a_message_that_a_stored_model_was_taught_has_the_same_digest_and_tokens(tmp_path, counted):
    path = shutil.copy(STORED / "1-taught.json", tmp_path)
    assert "markup:link:shop.example" in counted(path)[1]
    assert nbspam.forget(PROBE, model=path)[0].action == "forgotten"
    assert not [name for name in counted(path)[1] if not name.isascii() or name.startswith(("markup", "route"))]
