from inspect import signature

import pytest

from nbspam.cli.group import group
from nbspam.cli.shortcut import shortcut


@pytest.mark.parametrize("base", [None, "", "shared.npz"])
@pytest.mark.parametrize(
    "line",
    ["classify", "filter", "classify -q --json", "classify --quiet -m a --model b", "filter --base c -m --help"],
)
def test_the_shortcut_reads_options_as_click_does(line, base, monkeypatch):
    if base is not None:
        monkeypatch.setenv("NBSPAM_BASE", base)
    name, *options = line.split()
    command = shortcut(line.split())
    given = signature(command.func).bind(**command.keywords)
    given.apply_defaults()
    assert given.arguments == group.get_command(None, name).make_context(name, options).params


@pytest.mark.parametrize("line", ["", "train", "classify a", "classify -m", "filter -q", "filter --help", "--version"])
def test_all_else_is_left_to_click(line):
    assert shortcut(line.split()) is None
