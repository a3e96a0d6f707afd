"""Just enough CSS to tell whether an element's text can be seen. When in doubt, it can."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

# Without one of these an element looks as its parent does.
STYLED_TAGS = frozenset({"a", "body", "template", "title"})
STYLING_ATTRIBUTES = frozenset({"background", "bgcolor", "class", "color", "hidden", "id", "size", "style"})

_DECLARATION = re.compile(r"(?<![\w-])([a-z-]++)\s*+:\s*+([^;!]*+)")
_LENGTH = re.compile(r"(-?\d*+\.?\d*+)([a-z%]*+)")
_COLOURS = {"white": "ffffff", "black": "000000", "rgb(255,255,255)": "ffffff", "rgb(0,0,0)": "000000"}
_SIMPLE_SELECTOR = re.compile(r"#[\w-]++|[\w-]*+(?:\.[\w-]++)?")
_SELECTOR_PART = re.compile(r"[.#]?[\w-]+")
_REVEALING = {
    "display": "block",
    "visibility": "visible",
    "opacity": "1",
    "overflow": "visible",
    "color": "some colour",
    **dict.fromkeys(("font", "font-size"), "medium"),
    **dict.fromkeys(("background", "background-color", "background-image"), "some background"),
}
_LONGEST_SHEET = 200_000
_FAR_OFF_SCREEN = -999
_LONGEST_STYLE = 2_000


class Look(NamedTuple):
    """What an element hands down to its children. Only `removed` cannot be undone by them."""

    removed: bool = False
    invisible: bool = False
    tiny: bool = False
    colour: str = "000000"
    background: str | None = "ffffff"

    @property
    def visible(self) -> bool:
        return not (self.removed or self.invisible or self.tiny or self.colour == self.background)


class StyleSheet:
    """The rules of <style> elements, by selector.

    A rule is followed only if it is for one tag, class or id on every screen. Any other rule may make an element
    visible, so it is taken to do that wherever the last part of its selector fits.
    """

    def __init__(self) -> None:
        self._rules: dict[str, dict[str, str]] = {}
        self._doubts: dict[str, dict[str, str]] = {}
        self._room = _LONGEST_SHEET

    def add(self, css: str, media: str = "") -> None:
        css, self._room = css[: self._room], max(self._room - len(css), 0)
        open_blocks: list[str] = []
        for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(r"(?s)/\*.*?(?:\*/|$)|<!--", "", css)):
            if brace == "{":
                open_blocks.append(text[-_LONGEST_STYLE:].lower())
            elif open_blocks:
                selectors, style = open_blocks.pop().split(","), _declarations(text[:_LONGEST_STYLE])
                for selector in map(str.strip, selectors):
                    self._add_rule(selector, style, always=not open_blocks and media in ("", "all", "screen"))

    def _add_rule(self, selector: str, style: dict[str, str], always: bool) -> None:
        if always and _SIMPLE_SELECTOR.fullmatch(selector):
            self._rules.setdefault(selector, {}).update(style)
        elif revealing := {name: _REVEALING[name] for name in style if name in _REVEALING}:
            last = _SELECTOR_PART.search(re.split(r"[\s>+~]", selector)[-1].partition("[")[0].partition(":")[0])
            self._doubts.setdefault(last[0] if last else "*", {}).update(revealing)

    def styles_tag(self, tag: str) -> bool:
        return tag in self._rules or tag in self._doubts or "*" in self._doubts

    def style_of(self, tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
        style: dict[str, str] = {}
        if self._rules or self._doubts:
            names = ["." + name for name in attributes.get("class", "").lower().split(None, 20)]
            selectors = ("*", tag, *names, *(tag + name for name in names), "#" + attributes.get("id", "").lower())
            for rules in (self._rules, self._doubts):
                for selector in filter(rules.__contains__, selectors):
                    style |= rules[selector]
        return style | _declarations(attributes["style"][:_LONGEST_STYLE]) if "style" in attributes else style


def look_of(tag: str, attributes: Mapping[str, str], parent: Look, sheet: StyleSheet) -> Look:
    if parent.removed or "hidden" in attributes or tag in ("title", "template"):
        return Look(removed=True)
    _, invisible, tiny, colour, background = parent
    if tag == "font":
        colour = _colour(attributes["color"]) if "color" in attributes else colour
        tiny = tiny and "size" not in attributes
    elif tag == "a":
        colour = "link"
    elif tag == "body" and "text" in attributes:
        colour = _colour(attributes["text"])
    if "bgcolor" in attributes or "background" in attributes:
        background = None if "background" in attributes else _colour(attributes["bgcolor"])

    style = sheet.style_of(tag, attributes)
    if not style:
        return Look(False, invisible, tiny, colour, background)
    if "visibility" in style:
        invisible = style["visibility"] in ("hidden", "collapse")
    if size := style.get("font-size") or style.get("font"):
        number, unit = _length(size)
        relative = unit in ("em", "%")
        tiny = number == 0 or (relative and tiny) or (unit in ("px", "pt") and number < 2)
    if "color" in style:
        colour = _colour(style["color"])
    if fill := style.get("background-image") or style.get("background-color") or style.get("background"):
        background = background if fill in ("none", "transparent") else _colour(fill)
    return Look(_is_removed(style), invisible or colour == "transparent", tiny, colour, background)


def _is_removed(style: dict[str, str]) -> bool:
    sizes = ("height", "max-height", "width", "max-width") if style.get("overflow") == "hidden" else ()
    return (
        style.get("display") == "none"
        or any(_length(style[name])[0] == 0 for name in ("opacity", *sizes) if name in style)
        or any(_length(style[name])[0] <= _FAR_OFF_SCREEN for name in ("left", "top", "text-indent") if name in style)
    )


@lru_cache
def _declarations(text: str) -> dict[str, str]:
    return {name: value.strip() for name, value in _DECLARATION.findall(text.lower())}


def _length(value: str) -> tuple[float, str]:
    number, unit = _LENGTH.match(value).groups()  # type: ignore[union-attr]
    return (float(number), unit) if number.strip("-.") else (float("inf"), unit)


def _colour(value: str) -> str:
    value = value.lower().replace(" ", "")
    if len(value) == 4 and value[0] == "#":
        return "".join(2 * digit for digit in value[1:])
    return _COLOURS.get(value, value.lstrip("#"))
