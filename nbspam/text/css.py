"""The CSS declarations that bear on whether text can be seen, and the elements that a style sheet gives them to.

This is no CSS engine. A rule that may or may not apply can cast doubt on text, and can never clear it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from nbspam.text.allowance import Allowance
from nbspam.text.properties import meaning

Style = dict[str, Any]
"""Values by property, as `properties.meaning` gives them."""

_NOT_SYNTAX = r"""(?s)/\*.*?(?:\*/|\Z)|<!--|-->|url\([^)]*+\)?|"[^"\n]*+"?|'[^'\n]*+'?|\\(?:[0-9a-f]{1,6}\s?|.)"""
_MAY_HIDE_SYNTAX = re.compile(r"""[/<>("'\\]""")
_CACHED_CHARACTERS = 1_000
_NAME = r"[.#\[]?[\w-]++"
_SIMPLE_SELECTOR = r"(?:[.#]?[\w-]++\s++)?(?:\*|[\w-]*+(?:[.#][\w-]++)*)"
# These style a part of an element, or apply only while someone points at it.
_NOT_AT_REST = r":(?:hover|active|focus|visited|:?(?:before|after|selection|marker|placeholder|first-letter|-[wm]))"


class Declarations(NamedTuple):
    normal: Style
    important: Style


class Rule(NamedTuple):
    precedence: tuple[int, int, int, int]
    names: frozenset[str]
    """What the element must have: "p", ".class", "#id" or "[attribute"."""
    context: frozenset[str]
    """What the elements around it must have. "+" marks a name of the one just before."""
    declarations: Declarations
    is_certain: bool


def declarations(style: str) -> Declarations:
    """Those of a style attribute. Mail repeats the same few many times."""
    return (_cached_declarations if len(style) <= _CACHED_CHARACTERS else _cached_declarations.__wrapped__)(style)


@lru_cache(maxsize=2_048)
def _cached_declarations(style: str) -> Declarations:
    found = Declarations({}, {})
    for declaration in _plain(style).split(";"):
        name, _, rest = declaration.partition(":")
        value, _, priority = rest.partition("!")
        found[priority.strip() == "important"].update(meaning(name.strip(), value.strip()))
    return found


def _plain(css: str) -> str:
    """In lower case, and with no comments, escapes or strings, so that each ";" and brace is syntax."""
    css = css.lower()
    return re.sub(_NOT_SYNTAX, _plain_token, css) if _MAY_HIDE_SYNTAX.search(css) else css


def _plain_token(token: re.Match[str]) -> str:
    text = token[0]
    if text[0] in "/<-":
        return " "
    if text[0] == "u":
        return "url()"
    if text[0] == "\\" and text[1] in "0123456789abcdef":
        text = chr(min(int(text[1:], 16), 0xFF)).lower()
    return re.sub(r"[^\w -]", "", text)


class StyleSheet:
    """The rules of a page's <style> elements."""

    def __init__(self, allowance: Allowance) -> None:
        self.rules: dict[str, list[Rule]] = {}
        """Each under one of its names, or under "*"."""
        self.context_names: set[str] = set()
        self.size = 0
        """The number of rules."""
        self._allowance = allowance

    def add(self, css: str, media: str) -> None:
        if not self._allowance.spend_on_style(characters=len(css)):
            return
        for selectors, block, condition in _blocks(css, f"@media {media}".lower() if media.strip() else ""):
            found = declarations(block)
            if "prefers-color-scheme" in condition and "dark" in condition:
                found = Declarations(*map(_without_colours, found))
            if any(found) and condition.split() != ["@media", "print"]:
                always = condition.split()[1:] in ([], ["all"], ["screen"])
                for selector in re.sub(r"\([^()]*+\)", "", selectors).split(","):
                    if not self._allowance.spend_on_style(steps=1):
                        return
                    self._add_rule(selector.strip(), found, always and "(" not in selectors)

    def _add_rule(self, selector: str, found: Declarations, always: bool) -> None:
        if not selector or selector[0] == "@" or re.search(_NOT_AT_REST, selector):
            return
        is_certain = always and bool(re.fullmatch(_SIMPLE_SELECTOR, selector))
        names, context = _names(selector)
        kinds = [name[0] for name in (*names, *context)]
        self.size += 1
        rule = Rule((kinds.count("#"), kinds.count("."), len(kinds), self.size), names, context, found, is_certain)
        # In this order classes and ids come before tags, and they are the rarer.
        self.rules.setdefault(min(names, default="*"), []).append(rule)
        self.context_names |= context

    def matching(self, names: set[str], context: frozenset[str]) -> list[Rule]:
        """The rules that may apply to an element, the weakest first."""
        candidates = [rule for name in ("*", *names) for rule in self.rules.get(name, ())]
        self._allowance.spend_on_style(steps=len(candidates))
        return sorted(rule for rule in candidates if rule.names <= names and rule.context <= context)


def cascade(layers: list[Declarations]) -> Style:
    normal: Style = {}
    important: Style = {}
    for layer in layers:
        normal |= layer.normal
        important |= layer.important
    return normal | important


def _blocks(css: str, media: str) -> Iterator[tuple[str, str, str]]:
    """Each block's selectors and declarations, and the at-rule or rule that it lies in, if any."""
    preludes = [media] if media else []
    outermost = len(preludes)
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", _plain(css)):
        if brace == "{":
            before, _, prelude = text.rpartition(";")
            if before and len(preludes) > outermost:
                yield preludes[-1][:_CACHED_CHARACTERS], before, _condition(preludes[-3:-1])
            preludes.append(prelude)
        elif len(preludes) > outermost:
            yield preludes.pop(), text, _condition(preludes[-2:])


def _condition(preludes: list[str]) -> str:
    condition = " ".join(prelude[:100] for prelude in preludes)
    return condition if not condition or condition.lstrip().startswith("@media") else "@other rule"


def _names(selector: str) -> tuple[frozenset[str], frozenset[str]]:
    """The names that a selector asks of its element, and of the elements around it. The rest of it is left out."""
    selector = re.sub(r"\[class~?=\s*+([\w-]++)\s*+\]", r".\1", selector.replace(":root", "html"))
    selector = re.sub(r"(\[[\w-]*+)[^\]]*+\]?|:[\w-]*+", r"\1*", selector)
    *around, own = re.findall(r"([^\s>+~]++)\s*+([+~]?)", selector) or [("", "")]
    context = (("+" if sibling else "") + name for part, sibling in around for name in re.findall(_NAME, part))
    return frozenset(re.findall(_NAME, own[0])), frozenset(context)


def _without_colours(style: Style) -> Style:
    return {name: value for name, value in style.items() if not name.startswith(("color", "background"))}
