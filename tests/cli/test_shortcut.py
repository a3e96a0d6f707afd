from inspect import signature

import pytest

from nbspam.cli import shortcut
from nbspam.cli.options import group


@pytest.mark.parametrize("base", [None, "", "shared.npz"])
@pytest.mark.parametrize(
    "line",
    [
        *("classify", "classify -q --json", "classify --quiet -m a --model b", "classify --min-confidence 0.95"),
        *("filter", "filter --base c -m --help", "filter --header spamassassin --min-confidence 0.5"),
    ],
)
def test_the_shortcut_reads_options_as_click_does(line, base, monkeypatch):
    if base is not None:
        monkeypatch.setenv("NBSPAM_BASE", base)
    name, *options = line.split()
    command = shortcut(line.split())
    given = signature(command.func).bind(**command.keywords)
    given.apply_defaults()
    assert given.arguments == group.get_command(None, name).make_context(name, options).params


@pytest.mark.parametrize(
    "line",
    [
        *("", "train", "--version", "classify a", "classify -m", "classify --header spamassassin"),
        *("filter -q", "filter --help", "filter --header other", "filter --min-confidence 90"),
    ],
)
def test_all_else_is_left_to_click(line):
    assert shortcut(line.split()) is None
