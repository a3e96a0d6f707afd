"""The docs say what the product does, and the code keeps its layers."""

import ast
import os
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

from nbspam import COMMANDS
from nbspam.cli.options import group

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# tests/delivery runs the recipes on these pages with the real mail programs.
RECIPES = ("mail-systems.md", "server.md")
LAYERS = [
    *("cli", "accounts", "sort", "delivery", "evaluation", "estimator", "training", "inspection", "corrections"),
    *("store", "bayes", "mail", "sources", "tables"),
]
ONLY_IN = {"click": "cli", "rich": "cli", "matplotlib": "cli", "selectolax": "mail", "opencc": "mail", "rjieba": "mail"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture
def shell(tmp_path, samples, executable, model, spam):
    """Run a script where a reader of the docs would: beside sample_corpus/, with a trained model."""
    shutil.copytree(samples, tmp_path / "sample_corpus")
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


def package_imports(root):
    """Each module's imports, late ones and those for types included. What is imported from a module names it."""
    paths = {".".join(path.relative_to(root).with_suffix("").parts): path for path in root.glob("nbspam/**/*.py")}
    modules = {name.removesuffix(".__init__") for name in paths}

    def module_of(names):
        while names[0] == "nbspam" and ".".join(names) not in modules and names[1:]:
            names = names[:-1]
        return ".".join(names)

    return {
        name.removesuffix(".__init__"): set(map(module_of, imported_modules(path, name.rpartition(".")[0])))
        for name, path in paths.items()
    }


def layer_faults(root):
    """Yield a line for each import that points up the list of layers. What is in no layer lies below them all."""

    def depth(module):
        layer = module.split(".")[1]
        return LAYERS.index(layer) if layer in LAYERS else len(LAYERS)

    for module, imports in package_imports(root).items():
        for other in imports if module not in ("nbspam", "nbspam.__main__") else ():
            is_above = other.startswith("nbspam.") and depth(other) < depth(module)
            if is_above or ONLY_IN.get(other.partition(".")[0]) not in (None, module.split(".")[1]):
                yield f"{module} imports {other}"


def test_imports_point_down():
    assert list(layer_faults(ROOT)) == []


def test_no_modules_import_each_other_in_a_circle():
    imports = package_imports(ROOT)
    # The package's own names load on first use, and modules take only the version from it.
    del imports["nbspam"]
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize(
    ("file", "code", "faults"),
    [
        ("bayes/a.py", "from nbspam import errors, cli as commands", 1),
        ("bayes/a.py", "import nbspam.cli", 1),
        ("bayes/a.py", "def f():\n    from nbspam.cli import run", 1),
        ("bayes/__init__.py", "from ..cli import main", 1),
        ("errors.py", "from nbspam import cli", 1),
        ("bayes/a.py", "import click.testing", 1),
        ("bayes/a.py", "from . import cli\nfrom nbspam import errors", 0),
    ],
)
def test_the_guard_of_the_layers_sees_every_form_of_import(tmp_path, file, code, faults):
    for name, text in (("cli/__init__.py", ""), ("bayes/__init__.py", ""), (file, code)):
        path = tmp_path / "nbspam" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert len(list(layer_faults(tmp_path))) == faults
