"""The catalogue has all that a mailbox's owner reads and nothing else, and what programs read never changes."""

import ast
import gettext
import inspect
import os
import re
from pathlib import Path

import click
import pytest
from babel.messages.pofile import read_po
from rich.cells import cell_len

import nbspam
from nbspam.bayes import explanation, model, weighted
from nbspam.cli import output, setup, status
from nbspam.cli.options import TRANSLATED, group
from nbspam.sort import session, teaching
from tests.support.letters import Letters
from tests.support.people import MaildirPerson

PACKAGE = Path(nbspam.__file__).parent
# The owner may meet any sentence of the first files, and the errors of the second.
ALL_SENTENCES = "cli/setup cli/status cli/sort accounts/__init__ sources/mailbox sources/connection bayes/senders"
ERRORS = "sort/* store/* sources/imap sources/maildir sources/opening corrections/lists items"
NOT_SHOWN = {"brought back", "last pass", "is watched", "said too little at", "would be "}


def templates(node):
    """The texts under a node, with {} for each value. Docstrings are left out."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from templates(child)


def trees(patterns, top=PACKAGE):
    return [ast.parse(path.read_bytes()) for pattern in patterns.split() for path in top.glob(f"{pattern}.py")]


def is_sentence(text):
    return bool(re.search(r"[A-Za-z]{2,}:? (?:[A-Za-z]{2,}|\{\})", text)) and not re.search(r"\(\?|\.com |^126 ", text)


def arguments(patterns, function):
    calls = (node for tree in trees(patterns) for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call.args[0] for call in calls if call.args and re.fullmatch(function, ast.unparse(call.func))]


def helps():
    for command in (group.get_command(None, name) for name in TRANSLATED):
        yield inspect.cleandoc(command.help)
        yield from (option.help for option in command.params if isinstance(option, click.Option))


def shown():
    texts = {text for tree in trees(ALL_SENTENCES) for text in templates(tree) if is_sentence(text)}
    texts |= {
        text
        for node in arguments(ERRORS, r"(?!Value)\w+Error|self._?report")
        for text in templates(node)
        if is_sentence(text)
    }
    literal = (node for node in arguments("cli/*", "tr") if isinstance(node, ast.Constant | ast.JoinedStr))
    texts |= {text for node in literal for text in templates(node)}
    texts |= {*status._COUNTS, "rule", "text", *status._QUOTED, *setup._USES.values(), *explanation._KINDS}
    explaining = (node for node in trees("bayes/explanation")[0].body if isinstance(node, ast.FunctionDef))
    texts |= {text for node in explaining for text in templates(node) if is_sentence(text)}
    return (
        texts | {teaching._TOO_LITTLE, session._BUSY, model.TAUGHT, weighted.UNFAMILIAR, weighted.TOO_SHORT}
    ) - NOT_SHOWN


@pytest.fixture(scope="module")
def entries():
    with open(PACKAGE / "locale/zh/LC_MESSAGES/nbspam.po", "rb") as file:
        return [entry for entry in read_po(file, abort_invalid=True) if entry.id]


@pytest.fixture(scope="module")
def catalogue(entries):
    return {entry.id: entry.string for entry in entries if not entry.pluralizable}


def test_no_entry_is_missing(catalogue, monkeypatch):
    assert sorted(shown() - catalogue.keys()) == []
    english = list(helps())
    monkeypatch.setattr(output, "_catalogue", catalogue)
    assert [text for text in english if output.tr(text) == text] == []


def test_no_entry_is_stale(entries):
    sources = trees("**/*") + trees("*", Path(click.__file__).parent)
    texts = {text for tree in sources for text in templates(tree)} | set(helps())
    assert [entry.id for entry in entries if (entry.id[0] if entry.pluralizable else entry.id) not in texts] == []


def test_each_translation_is_chinese_and_has_the_values_of_its_entry(catalogue):
    for english, chinese in catalogue.items():
        wanted = {*map(str, range(english.count("{}"))), *re.findall(r"\{(\w[^}]*)\}", english)}
        assert set(re.findall(r"\{(?:tr\[)?([^}\]]*)\]?\}", chinese)) == wanted, english
        assert re.search("[\u3001-\u9fff，：]", chinese), english


def test_no_entry_hides_another(catalogue, monkeypatch):
    monkeypatch.setattr(output, "_catalogue", catalogue)
    for english, chinese in catalogue.items():
        if values := [f"<{number}>" for number in range(english.count("{}"))]:
            assert output.tr(english.format(*values)) == chinese.format(*values, tr=values)


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("a, line 5: rescue takes true or false.", "a 第 5 行：rescue 的值应为布尔值 true 或 false。"),
        ("b answered: 2. Trying again in 4 s.", "b 返回：2. 4 秒后重试。"),
        (
            "the password of c is empty. Run nbspam setup again. Trying again in 4 s.",
            "请重新运行 nbspam setup。 4 秒后",
        ),
        ("e answered: f, line 3: g cannot log in now: " * 12, "暂时无法登录"),
        ("you allow {0}%s@d.example", "你放行了 {0}%s@d.example"),
    ],
)
def test_a_text_within_a_text_is_translated_and_a_value_stays_as_it_is(catalogue, monkeypatch, english, chinese):
    monkeypatch.setattr(output, "_catalogue", catalogue)
    assert chinese in output.tr(english)


def test_the_compiled_catalogue_is_up_to_date(catalogue):
    compiled = vars(gettext.translation("nbspam", PACKAGE / "locale", ["zh"]))["_catalog"]
    assert {key: text for key, text in compiled.items() if key and isinstance(key, str)} == catalogue, "make catalogue"


def speaking(**variables):
    return {k: v for k, v in os.environ.items() if not k.startswith(("LANG", "LC_"))} | {"PYTHONUTF8": "1"} | variables


@pytest.mark.parametrize(
    ("variables", "is_chinese"),
    [
        ({"LANG": "zh_CN.UTF-8"}, True),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_TW.UTF-8"}, True),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_HK:en"}, True),
        ({"LANG": "zh_SG.UTF-8", "LC_ALL": "C"}, False),
        ({"LANGUAGE": "en:zh_CN"}, False),
    ],
)
def test_the_language_is_the_users_first(cli, variables, is_chinese):
    text = cli("why", "--help", env=speaking(**variables)).out
    assert ("用法" in text, "发件人" in text, "Usage" in text) == (is_chinese, is_chinese, not is_chinese)


def test_the_owner_reads_chinese_and_programs_read_the_same(cli, tmp_path):
    def chinese(*arguments, **checks):
        return cli(*arguments, env=speaking(LANG="zh_CN.UTF-8"), **checks)

    person, letters = MaildirPerson(tmp_path / "Mail"), Letters()
    person.fill("INBOX", letters.many(30, "work"), "S", days_ago=10)
    person.fill("Junk", letters.many(30, "scam"), days_ago=10)
    assert "已学习 30 封正常邮件" in chinese("setup", person.address, "--no-service", stdin="\n" * 4).out
    assert chinese("block", "@host60.example").out == "blocked\t@host60.example\n"
    person.add("INBOX", letters.one("scam"))
    assert chinese("sort").out.startswith("moved\tspam\t")
    assert re.search("规则 +你屏蔽了 @host60.example", chinese("why", "host60").out)
    person.top.rename(tmp_path / "gone")
    assert "无法读取" in chinese("sort", code=66).err
    assert chinese("status", "--json").out == cli("status", "--json").out
    lines = chinese("status").out.splitlines()
    assert any(line.startswith("故障：无法读取") for line in lines)
    assert len({cell_len(line) for line in lines if re.search("最近|漏判|─", line)}) == 1
    assert chinese("classify", "-m", "none.npz", code=66).err.isascii()
