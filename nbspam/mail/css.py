"""The CSS that bears on whether text can be seen: colours, declarations, and the rules of a style sheet."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from nbspam.mail.mime import Allowance

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""
Declaration = tuple[bool, str, Any]
"""Whether it is important, the property, and what its value comes to, such as a Colour, or True for a far offset."""
Declarations = frozenset[Declaration]
Rule = tuple[bool, Declarations]
"""Whether it surely applies, and what it declares."""

BLACK, WHITE, CLEAR = (0, 0, 0, 1), (1, 1, 1, 1), (0, 0, 0, 0)
FONT_PIXELS, SMALLER = 16.0, (0.83, 0.0)
UNKNOWN = "unknown"
"""A property that hides its element, and that no other can override."""
# On white, #ddd is faint and the #ccc of many footers is not.
_LEAST_CONTRAST = 0.15
_LEAST_OPACITY = 0.2
_FAR_BEFORE, _FAR_AFTER = -500, 3_000
# A box that cuts off its overflow may hold far more than shows, if it is lower or narrower than this.
_LOWEST_BOX, _NARROWEST_BOX = 200, 50
_LONGEST_VALUE = 500
_LONGEST_CACHED = 1_000

# Shares of the window or of the enclosing box take it to be 1,000 pixels wide.
_PIXELS = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "em": 16, "rem": 16, "ex": 8, "ch": 8}
_PIXELS |= dict.fromkeys(("%", "vw", "vh", "vmin", "vmax"), 10)
_FONT_FACTORS = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_FONT_WORDS = {"smaller": SMALLER, "larger": (1.2, 0.0), "inherit": (1.0, 0.0)}
_NO_EFFECT = ("none", "auto", "initial", "inherit", "unset", "normal", "")
_SHOWING = ("block", "inline", "table", "flex", "grid", "list-item", "contents", "flow", "in", "unset", "revert", "-")
_OFFSETS = ("left", "top", "right", "bottom", "inset")
# A value that only a browser could work out, such as var(), may hide text through one of these.
_DECISIVE = {"display", "visibility", "opacity", "color", "font-size", "left", "top", "text-indent", "max-height"}
# Most mail needs only these words, and need not wait for the library of colours to load.
_COMMON_COLOURS = {"black": BLACK, "white": WHITE, "transparent": CLEAR}
_NO_COLOUR = (*_NO_EFFECT, "url", "no", "repeat", "scroll", "top", "left", "right", "bottom", "center", "cover")
_NOT_SYNTAX = re.compile(
    r"""(?s)/\*.*?(?:\*/|\Z)|<!--|\((?<=url\()[^)]*+\)?|\\(?P<escaped>[0-9a-f]{1,6}\s?|.)"""
    r"""|"(?P<word>[\w-]*+)[^"\n]*+"?|'(?P<other_word>[\w-]*+)[^'\n]*+'?"""
)
# These style a part of an element, or apply only while someone points at it.
_NOT_AT_REST = r":(?:hover|active|focus|visited|:|before|after|first-l[ei]|-[wm])"
_CLASS = re.compile(r"\.([\w-]++)(?!\\)")
_LENGTH = re.compile(r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d\d?)?)([a-z%]*+)")


@lru_cache(maxsize=256)
def colour_of(value: str) -> Colour | None:
    if value in _COMMON_COLOURS or value in _NO_COLOUR:
        return _COMMON_COLOURS.get(value)
    if len(digits := value.removeprefix("#")) in (3, 6) and not digits.strip("0123456789abcdef"):
        red, green, blue = bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits))
        return red / 255, green / 255, blue / 255, 1
    if value.startswith("rgb(") and (found := re.fullmatch(r"rgb\((\d+), ?(\d+), ?(\d+)\)", value)):
        red, green, blue = (min(int(channel), 255) for channel in found.groups())
        return red / 255, green / 255, blue / 255, 1
    from tinycss2.color4 import Color, parse_color

    try:
        if not isinstance(colour := parse_color(value), Color):
            return None
        channels = [min(max(channel or 0, 0), 1) for channel in colour.to("srgb").coordinates]
    except (NotImplementedError, ArithmeticError, ValueError):
        # It is a colour, but which is not known, so text in it is doubted.
        return CLEAR
    return channels[0], channels[1], channels[2], colour.alpha


def attribute_colour(value: str | None) -> Colour | None:
    """A browser makes a colour of any text in an attribute, by taking what is no hexadecimal digit for 0."""
    value = (value or "").strip().lower()[:64]
    if (colour := colour_of(value)) or not value:
        return colour
    digits = re.sub("[^0-9a-f]", "0", value.removeprefix("#")) + "00"
    third = len(digits) // 3
    return colour_of("".join(digits[n * third : (n + 1) * third][:2].zfill(2) for n in range(3)))


def over(top: Colour, bottom: Colour | None) -> Colour | None:
    """The colour that results. None stands for one that is not known, such as an image's."""
    if (opacity := top[3]) == 1 or bottom is None:
        return top if opacity == 1 else None
    red, green, blue = (opacity * upper + (1 - opacity) * lower for upper, lower in zip(top[:3], bottom, strict=False))
    return red, green, blue, 1


def is_faint(text: Colour, background: Colour | None) -> bool:
    if background is None:
        return text[3] < _LEAST_CONTRAST
    contrast = max(abs(text[0] - background[0]), abs(text[1] - background[1]), abs(text[2] - background[2]))
    return contrast * text[3] < _LEAST_CONTRAST


def _lengths(value: str) -> list[float]:
    return [float(number) * _PIXELS.get(unit, 1) for number, unit in _LENGTH.findall(value)]


def _is_far(value: str) -> bool | None:
    return any(not _FAR_BEFORE < length < _FAR_AFTER for length in _lengths(value)) or None


def _is_under(least: int) -> Callable[[str], bool | None]:
    return lambda value: min(_lengths(value), default=least) < least or None


def _is_near_zero(value: str) -> bool | None:
    found = _LENGTH.match(value)
    return float(found[1]) / (100 if found[2] == "%" else 1) < _LEAST_OPACITY if found else None


def _font_size(value: str) -> tuple[float, float] | None:
    """A factor of the parent's size, and pixels. One of the two is zero."""
    if (found := _LENGTH.match(value)) and (number := float(found[1])) >= 0:
        unit = found[2]
        return (number * _FONT_FACTORS[unit], 0) if unit in _FONT_FACTORS else (0, number * _PIXELS.get(unit, 1))
    is_named = value.lstrip("x-") in ("small", "large", "medium", "initial")
    return (0, FONT_PIXELS) if is_named else _FONT_WORDS.get(value)


def _font(value: str) -> dict[str, Any]:
    """A bare number other than 0 is the weight."""
    sizes = (_font_size(word) for word in value.replace("/", " ").split() if not word.isdigit() or word == "0")
    return {"font-size": size} if (size := next(filter(None, sizes), None)) else {}


def _text_colour(value: str) -> dict[str, Any]:
    colour = "inherit" if value in ("inherit", "currentcolor") else colour_of(value)
    return {"color": colour} if colour else {}


def _background(value: str) -> dict[str, Any]:
    """A gradient is taken for the mean of its colours."""
    words = re.findall(r"(?:rgb|hsl)a?\([^()]*+\)|#?\w++", value)
    found = [colour for word in words if not word[0].isdigit() and (colour := colour_of(word))]
    mean = tuple(sum(channel) / len(found) for channel in zip(*found, strict=True)) or CLEAR
    is_image = "url(" in value or ("gradient(" in value and not found)
    return {"background-color": "currentcolor" if "currentcolor" in words else mean, "background-image": is_image}


# Each of these says by itself whether an element and all that is in it may be out of sight. None leaves that
# to weaker declarations.
_HIDING: dict[str, Callable[[str], bool | None]] = {
    "display": lambda value: (
        value == "none" or value.startswith("table-column") or (False if value.startswith(_SHOWING) else None)
    ),
    "content-visibility": "hidden".__eq__,
    "mso-hide": "all".__eq__,
    "filter": lambda value: bool(re.search(r"opacity(?!=100|\(1)|blur|brightness|contrast|invert", value)),
    "transform": lambda value: bool(re.search(r"scale|matrix|rotate[xy3]", value)) or _is_far(value),
    **dict.fromkeys(("opacity", "zoom", "scale"), _is_near_zero),
    **dict.fromkeys(("clip-path", "mask", "mask-image", "line-clamp"), lambda value: value not in _NO_EFFECT),
    **dict.fromkeys(("text-indent", "translate", "padding-left"), _is_far),
    **dict.fromkeys(("margin", "margin-left", "margin-top", "margin-right"), _is_far),
    "letter-spacing": _is_under(-4),
}
_PROPERTIES: dict[str, Callable[[str], Any]] = {
    **_HIDING,
    **dict.fromkeys(_OFFSETS, _is_far),
    **dict.fromkeys(("height", "max-height"), _is_under(_LOWEST_BOX)),
    **dict.fromkeys(("width", "max-width"), _is_under(_NARROWEST_BOX)),
    **dict.fromkeys(("overflow", "overflow-x", "overflow-y"), "visible".__ne__),
    **dict.fromkeys(("color", "text-fill-color"), _text_colour),
    "clip": lambda value: value not in _NO_EFFECT,
    "position": "static".__ne__,
    "z-index": lambda value: value.startswith("-"),
    "white-space": lambda value: value in ("nowrap", "pre"),
    "visibility": {"hidden": False, "collapse": False, "visible": True}.get,
    "line-height": lambda value: value in ("1px", "2px") or _lengths(value) == [0],
    "font-size": _font_size,
    "font": _font,
    "background": _background,
    "background-color": lambda value: value if value == "currentcolor" else colour_of(value),
    "background-image": lambda value: _background(value) if "gradient(" in value else "url(" in value,
}


def is_out_of_sight(style: dict[str, Any]) -> bool:
    """Whether an element with this style is hidden, moved away or clipped, with all that is in it."""
    holds = {name for name, value in style.items() if value is True}
    if UNKNOWN in holds or not holds.isdisjoint(_HIDING):
        return True
    if "position" in holds and not holds.isdisjoint((*_OFFSETS, "clip", "z-index")):
        return True
    is_cut_off = not holds.isdisjoint(("overflow", "overflow-x", "overflow-y"))
    return is_cut_off and not holds.isdisjoint(("height", "max-height", "width", "max-width", "white-space"))


def declarations(block: str) -> Declarations:
    """Those of a style attribute or of a rule. Mail repeats the same few many times."""
    return (_declarations if len(block) <= _LONGEST_CACHED else _declarations.__wrapped__)(block)


@lru_cache(maxsize=1_024)
def _declarations(block: str) -> Declarations:
    found: dict[tuple[bool, str], Any] = {}
    for declaration in _plain(block).replace("-webkit-", "").split(";"):
        name, _, value = declaration.partition(":")
        if (name := name.strip()) in _PROPERTIES:
            found |= _meaning(name, value.strip()[:_LONGEST_VALUE])
    return frozenset([(*key, value) for key, value in found.items()])


@lru_cache(maxsize=1_024)
def _meaning(name: str, written: str) -> dict[tuple[bool, str], Any]:
    """Empty if it has no bearing, or if a browser would drop it as invalid."""
    value, _, priority = written.partition("!")
    if "(" in value and re.search(r"(?:var|calc|min|max|clamp|env|attr|mix)\(", value):
        read = {UNKNOWN: True} if name in _DECISIVE else None
    else:
        read = _PROPERTIES[name](value.strip())
    properties = read if isinstance(read, dict) else {} if read is None else {name: read}
    return {(priority.strip() == "important", name): value for name, value in properties.items()}


def rules(
    sheet: str, media: str, classes: set[str], allowance: Allowance
) -> Iterator[tuple[tuple[int, ...], str, Rule]]:
    """The precedence, selector and rule of all that bear on sight on a screen, and name only these classes."""
    allowance.style_characters -= len(sheet)
    for selectors, block, condition in _blocks(sheet, media) if allowance.has_style_left() else ():
        allowance.style_rules -= 1 + selectors.count(",") + len(selectors) // 100
        if allowance.style_rules < 0:
            return
        # What stands in brackets is left out, which can only widen a selector.
        bare = re.sub(r"\([^()]*+\)", "", selectors) if "(" in selectors else selectors
        wanted = [one for one in bare.split(",") if classes.issuperset(_CLASS.findall(one))]
        if not wanted or (words := condition.split()) == ["@media", "print"]:
            continue
        declared = declarations(block)
        if "prefers-color-scheme" in condition and "dark" in condition:
            declared = frozenset([one for one in declared if not one[1].startswith(("color", "background"))])
        always = words in ([], ["@media", "all"], ["@media", "screen"]) and bare is selectors
        for written in wanted if declared else ():
            if not (":" in written and re.search(_NOT_AT_REST, written)):
                selector, is_exact = _simplified(written)
                precedence = written.count("#"), written.count("."), len(written.split())
                yield precedence, selector, (always and is_exact, declared)


def _simplified(written: str) -> tuple[str, bool]:
    """A selector of at most two parts that matches at least as much, and whether it matches no more.

    Lexbor's time is exponential in the number of parts.
    """
    selector = written.replace(":root", "html")
    if "[" in selector or ":" in selector:
        selector = re.sub(r"\[class~?=\s*+([\w-]++)\s*+\]", r".\1", selector)
        selector = re.sub(r"\[class[*^$|]=\s*+([\w-]++)[^\]]*+\]", r'[class*="\1"i]', selector)
        selector = re.sub(r'(\[(?!class\*=")[\w-]*+)[^\]]*+\]?', r"\1]", selector)
        selector = re.sub(r"(?<=[^\s>+~]):[\w-]*+|(:)[\w-]*+", lambda found: "*" if found[1] else "", selector)
    parts = re.findall(r"([^\s>+~]++)\s*+([>+~]?)", selector)
    if len(parts) <= 2:
        return " ".join([word for part in parts for word in part if word]), "[" not in written and ":" not in written
    ancestors = [name for name, combinator in parts[:-1] if combinator in ("", ">")]
    return " ".join([*ancestors[:1], parts[-1][0]]), False


def _blocks(sheet: str, media: str) -> Iterator[tuple[str, str, str]]:
    """Each rule's selectors, its block, and the at-rules or rules that it lies in."""
    preludes = ["@media " + media.lower()] if media.strip() else []
    outermost = len(preludes)
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", _plain(sheet)):
        block, _, prelude = text.rpartition(";") if brace == "{" else (text, "", "")
        if len(preludes) > outermost and ":" in block:
            yield preludes[-1], block, " ".join([outer[:100] for outer in preludes[-3:-1]])
        if brace == "{":
            preludes.append(prelude)
        elif len(preludes) > outermost:
            preludes.pop()


def _plain(css: str) -> str:
    """In lower case, and with no comments, escapes or strings, so that each ";" and brace is syntax."""
    return _NOT_SYNTAX.sub(_plain_token, css.lower()).replace("-->", " ")


def _plain_token(token: re.Match[str]) -> str:
    """A string leaves its first word, which is enough for a selector such as [class="wide"]."""
    if escaped := token["escaped"]:
        char = chr(min(int(escaped, 16), 0xFF)).lower() if escaped[0] in "0123456789abcdef" else escaped
        return char if char.isalpha() or char == "-" else f"\\{ord(char):06x}"
    return "()" if token[0][0] == "(" else token["word"] or token["other_word"] or " "
