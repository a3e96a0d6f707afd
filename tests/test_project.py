"""The docs say what the product does, and the code keeps its layers."""

import ast
import os
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import nbspam
from nbspam.cli import COMMANDS
from nbspam.cli.group import group

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# tests/delivery runs the recipes on these pages with the real mail programs.
RECIPES = ("mail-systems.md", "server.md")
LAYERS = [
    *("cli", "report", "sorting", "delivery", "evaluation", "api", "store"),
    *("methods", "model", "text", "sources"),
]
ENTRY_POINTS = ("__init__.py", "__main__.py")
VERBS = {name for name in nbspam.__all__ if getattr(getattr(nbspam, name), "__module__", "").startswith("nbspam.api")}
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


def test_the_python_examples_run_as_printed(shell):
    examples = blocks(ROOT / "docs" / "python.md", "python")
    assert examples
    shell(sys.executable, "-c", "".join(examples))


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


def imported_modules(path, package):
    """Yield the full name of all that a file imports, split at the dots."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)


def layer_faults(root):
    """Yield a line for each import that points up the list of layers, and each file in a folder that it lacks."""
    for path in sorted((root / "nbspam").rglob("*.py")):
        file = path.relative_to(root)
        # The modules beside the folders, such as errors.py, serve every layer, so they lie below all of them.
        layer = file.parts[1] if len(file.parts) > 2 else None
        if layer and layer not in LAYERS:
            yield f"{file} is in no layer"
        elif layer or file.name not in ENTRY_POINTS:
            above = LAYERS[: LAYERS.index(layer)] if layer else LAYERS
            for names in imported_modules(path, ".".join(file.parent.parts)):
                # What `nbspam` itself offers, such as `nbspam.train`, comes from the api layer.
                part = "api" if names[1:] and names[1] in VERBS else "".join(names[1:2])
                if (names[0] == "nbspam" and part in above) or ONLY_IN.get(names[0], layer) != layer:
                    yield f"{file} imports {'.'.join(names)}"


def test_imports_point_down():
    assert list(layer_faults(ROOT)) == []


@pytest.mark.parametrize(
    ("file", "code", "faults"),
    [
        ("model/a.py", "from nbspam import cli", 1),
        ("model/a.py", "from nbspam import errors, cli as commands", 1),
        ("model/a.py", "from nbspam import train", 1),
        ("model/a.py", "import nbspam.cli", 1),
        ("model/a.py", "def f():\n    from nbspam.cli.group import group", 1),
        ("model/a.py", "from .. import cli", 1),
        ("model/__init__.py", "from ..cli import main", 1),
        ("sources/tables/a.py", "from nbspam.text import html", 1),
        ("sources/tables/a.py", "from ...text import html", 1),
        ("errors.py", "from nbspam.sources import item", 1),
        ("model/a.py", "import click.testing", 1),
        ("unlisted/a.py", "", 1),
        ("model/a.py", "import nbspam.text\nfrom . import cli\nfrom nbspam import errors", 0),
    ],
)
def test_the_guard_of_the_layers_sees_every_form_of_import(tmp_path, file, code, faults):
    path = tmp_path / "nbspam" / file
    path.parent.mkdir(parents=True)
    path.write_text(code)
    assert len(list(layer_faults(tmp_path))) == faults
