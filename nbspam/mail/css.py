"""The CSS declarations that bear on whether text can be seen, and the elements that a style sheet gives them to.

This is no CSS engine. A rule that may or may not apply can cast doubt on text, and can never clear it.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from nbspam.limits import Allowance

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""

BLACK: Colour = (0, 0, 0, 1)
WHITE: Colour = (1, 1, 1, 1)
CLEAR: Colour = (0, 0, 0, 0)

_COMMONEST = {"black": BLACK, "white": WHITE, "transparent": CLEAR}
# On white, #ddd is faint and the #ccc of many footers is not.
_LEAST_CONTRAST = 0.15
_LONGEST = 64


def from_css(value: str) -> Colour | None:
    return _parse(value) if len(value) <= _LONGEST else None


def from_attribute(value: str) -> Colour | None:
    """A browser makes a colour of any text in an attribute, by taking what is no hexadecimal digit for 0."""
    value = value.strip().lower()[:_LONGEST]
    if not value or (colour := from_css(value)):
        return colour if value else None
    digits = re.sub("[^0-9a-f]", "0", value.removeprefix("#")) + "00"
    third = len(digits) // 3
    return _parse("#" + "".join(digits[n * third : (n + 1) * third][:2].zfill(2) for n in range(3)))


@lru_cache(maxsize=1_024)
def _parse(value: str) -> Colour | None:
    # Most mail has only these forms, and need not wait for the library to load.
    if value in _COMMONEST:
        return _COMMONEST[value]
    if re.fullmatch("#?(?:[0-9a-f]{3}){1,2}", value) and (digits := value.removeprefix("#")):
        red, green, blue = bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits))
        return red / 255, green / 255, blue / 255, 1
    from tinycss2.color4 import Color, parse_color

    try:
        colour = parse_color(value)
        if not isinstance(colour, Color):
            return None
        red, green, blue = (min(max(channel or 0, 0), 1) for channel in colour.to("srgb").coordinates)
    except (NotImplementedError, ArithmeticError, ValueError):
        # It is a colour, but which is not known, so text in it is doubted.
        return CLEAR
    return red, green, blue, colour.alpha


def mean(colours: list[Colour]) -> Colour:
    red, green, blue, opacity = (sum(channel) / len(colours) for channel in zip(*colours, strict=True))
    return red, green, blue, opacity


def over(top: Colour, bottom: Colour | None) -> Colour | None:
    """The colour that results. None stands for one that is not known, such as an image's."""
    opacity = top[3]
    if opacity == 1 or bottom is None:
        return top if opacity == 1 else None
    red, green, blue = (opacity * upper + (1 - opacity) * lower for upper, lower in zip(top[:3], bottom, strict=False))
    return red, green, blue, 1


def is_faint(text: Colour, background: Colour | None) -> bool:
    if background is None:
        return text[3] < _LEAST_CONTRAST
    difference = max(abs(text[0] - background[0]), abs(text[1] - background[1]), abs(text[2] - background[2]))
    return difference * text[3] < _LEAST_CONTRAST


NORMAL_FONT_PIXELS = 16.0
UNKNOWN = "unknown"
"""The property that stands for any value which only a browser could work out."""

_LENGTH = r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,2})?)([a-z%]*+)"
_PIXELS = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "em": 16, "rem": 16, "ex": 8, "ch": 8}
# Shares of the window or of the enclosing box, which are taken to be 1,000 pixels wide.
_PIXELS |= dict.fromkeys(("%", "vw", "vh", "vmin", "vmax"), 10)
_FONT_FACTORS = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_FONT_WORDS = {"smaller": (0.83, 0.0), "larger": (1.2, 0.0), "inherit": (1.0, 0.0)}
_SHOWING = r"block|inline|table(?!-column)|flex|grid|list-item|contents|flow|run-in|inherit|initial|unset|revert|-\w+-"
_NO_EFFECT = ("none", "auto", "initial", "inherit", "unset", "normal", "")
# The commonest other words of a background, for which the library of colours need not load.
_NO_COLOUR = r"\d|url|none|no$|repeat|scroll|top|left|right|bottom|center|cover|linear|gradient"
_FAINT_OPACITY = 0.2
_FAR_BEFORE, _FAR_AFTER = -500, 3_000


def meaning(name: str, value: str) -> dict[str, Any]:
    """The properties that a declaration sets. Empty if it has no bearing, or if a browser would drop it as invalid."""
    name = name.removeprefix("-webkit-")
    if name not in _READERS:
        return {}
    if "(" in value and re.search(r"(?:var|calc|min|max|clamp|env|attr|mix)\(", value):
        return {UNKNOWN: True} if name in _DECISIVE else {}
    read = _READERS[name](value)
    return read if isinstance(read, dict) else {} if read is None else {_SAME_AS.get(name, name): read}


def _lengths(value: str) -> list[float]:
    return [float(number) * _PIXELS.get(unit, 1) for number, unit in re.findall(_LENGTH, value[:200])]


def _pixels(value: str) -> float | None:
    return float("inf") if value in _NO_EFFECT else next(iter(_lengths(value)), None)


def _is_far(value: str) -> bool:
    return not all(_FAR_BEFORE < length < _FAR_AFTER for length in _lengths(value))


def _is_near_zero(value: str) -> bool | None:
    found = re.match(_LENGTH, value)
    return float(found[1]) / (100 if found[2] == "%" else 1) < _FAINT_OPACITY if found else None


def _has_effect(value: str) -> bool:
    return value not in _NO_EFFECT


def _font_size(value: str) -> tuple[float, float] | None:
    """A factor of the parent's size, and pixels. One of the two is zero."""
    if found := re.match(_LENGTH, value):
        number, unit = float(found[1]), found[2]
        if number < 0:
            return None
        return (number * _FONT_FACTORS[unit], 0) if unit in _FONT_FACTORS else (0, number * _PIXELS.get(unit, 1))
    is_named = re.fullmatch(r"(?:x*-)?(?:small|large)|medium|initial", value)
    return (0, NORMAL_FONT_PIXELS) if is_named else _FONT_WORDS.get(value)


def _font(value: str) -> tuple[float, float] | None:
    """A bare number other than 0 is the weight."""
    words = (word for word in value.replace("/", " ").split() if not word.isdigit() or word == "0")
    return next(filter(None, map(_font_size, words)), None)


def _colour(value: str) -> dict[str, Any] | None:
    if value in ("inherit", "currentcolor"):
        return {"color": "inherit"}
    return {"color": colour} if (colour := from_css(value)) else None


def _background_colour(value: str) -> Colour | str | None:
    return value if value == "currentcolor" else from_css(value)


def _background(value: str) -> dict[str, Any]:
    """A gradient is taken for the mean of its colours."""
    words = re.findall(r"(?:rgb|hsl)a?\([^()]*+\)|#?\w++", value[:500])
    found = [colour for word in words if not re.match(_NO_COLOUR, word) and (colour := from_css(word))]
    fill = "currentcolor" if "currentcolor" in words else mean(found) if found else CLEAR
    is_image = "url(" in value or ("gradient(" in value and not found)
    return {"background-color": fill, "background-image": is_image}


def _background_image(value: str) -> dict[str, Any]:
    return _background(value) if "gradient(" in value else {"background-image": "url(" in value}


HIDING: dict[str, Callable[[str], bool | None]] = {
    "display": lambda value: (
        value == "none" or value.startswith("table-column") or (False if re.match(_SHOWING, value) else None)
    ),
    "content-visibility": "hidden".__eq__,
    "mso-hide": "all".__eq__,
    "filter": lambda value: bool(re.search(r"opacity(?!=100|\(1)|blur|brightness|contrast|invert", value)),
    "transform": lambda value: bool(re.search(r"scale|matrix|rotate[xy3]", value)) or _is_far(value),
    **dict.fromkeys(("opacity", "zoom", "scale"), _is_near_zero),
    **dict.fromkeys(("clip-path", "mask", "mask-image", "line-clamp"), _has_effect),
    **dict.fromkeys(("text-indent", "translate", "margin", "margin-left", "margin-top", "margin-right"), _is_far),
    "padding-left": _is_far,
    "letter-spacing": lambda value: min(_lengths(value), default=0) < -4,
}
"""Each of these says by itself whether an element and all that is in it may be out of sight."""

OFFSETS = ("left", "top", "right", "bottom", "inset")
_READERS: dict[str, Callable[[str], Any]] = {
    **HIDING,
    **dict.fromkeys(OFFSETS, _is_far),
    **dict.fromkeys(("height", "max-height", "width", "max-width"), _pixels),
    **dict.fromkeys(("overflow", "overflow-x", "overflow-y"), "visible".__ne__),
    "clip": _has_effect,
    **dict.fromkeys(("color", "text-fill-color"), _colour),
    "position": lambda value: value != "static",
    "z-index": lambda value: value.startswith("-"),
    "white-space": lambda value: value in ("nowrap", "pre"),
    "visibility": {"hidden": False, "collapse": False, "visible": True}.get,
    "line-height": lambda value: bool(re.fullmatch(r"[0.]++[a-z%]*+|[0-2]px", value)),
    "font-size": _font_size,
    "font": _font,
    "background": _background,
    "background-color": _background_colour,
    "background-image": _background_image,
}
_SAME_AS = {"font": "font-size"}
_DECISIVE = {"display", "visibility", "opacity", "color", "font-size", "left", "top", "text-indent", "max-height"}


Style = dict[str, Any]
"""Values by property, as `meaning` gives them."""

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
