"""The docs say what the product does, and the code keeps its layers."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nbspam.cli import COMMANDS
from nbspam.cli.group import group

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
# tests/delivery runs the recipes on these pages with the real mail programs.
RECIPES = ("mail-systems.md", "server.md")
LAYERS = ["cli", "report", "delivery", "evaluate", "api", "gaussian", "training", "model", "text", "sources"]
ONLY_IN = {"click": "cli", "rich": "report", "matplotlib": "report", "lxml": "text", "opencc": "text", "rjieba": "text"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture
def shell(tmp_path, samples, executable, model, spam):
    """Run a script where a reader of the docs would: beside sample_corpus/, with a trained model."""
    (tmp_path / "sample_corpus").symlink_to(samples)
    (tmp_path / "message.eml").write_bytes(spam)
    environment = os.environ | {"PATH": f"{Path(executable).parent}:{os.environ['PATH']}", "NBSPAM_MODEL": str(model)}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr.decode()

    return run


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in RECIPES and blocks(p, "sh")], ids=lambda p: p.name)
def test_the_commands_in_the_docs_run_as_printed(shell, page):
    shell("sh", "-ec", "".join(blocks(page, "sh")))


def test_the_python_example_runs_as_printed(shell):
    (example,) = blocks(ROOT / "docs" / "python.md", "python")
    shell(sys.executable, "-c", example)


def test_both_readmes_give_the_same_commands():
    assert blocks(ROOT / "README.md", "sh") == blocks(ROOT / "README.zh.md", "sh")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    everywhere, *sections = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8").split("\n## ")
    (own,) = [section for section in sections if section.startswith(f"{name}\n")]
    options = {flag for option in group.get_command(None, name).params for flag in option.opts if flag.startswith("-")}
    assert options <= set(re.findall(r"`(--?[a-z-]+)", everywhere + own))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(cli, name):
    assert re.search(rf"Examples?:\n +nbspam {name}\b", cli(name, "--help").out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target if target else page).read_text(encoding="utf-8"))
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    for path in (ROOT / "nbspam" / layer).glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        for package, part, *_ in (f"{module}.".split(".") for module in modules):
            assert ONLY_IN.get(package, layer) == layer, path
            assert package != "nbspam" or part not in LAYERS[: LAYERS.index(layer)], path
