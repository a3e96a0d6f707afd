"""What a CSS declaration means for the visibility of text."""

import re
from collections.abc import Callable
from typing import Any

from nbspam.text import colours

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
    return {"color": colour} if (colour := colours.from_css(value)) else None


def _background_colour(value: str) -> colours.Colour | str | None:
    return value if value == "currentcolor" else colours.from_css(value)


def _background(value: str) -> dict[str, Any]:
    """A gradient is taken for the mean of its colours."""
    words = re.findall(r"(?:rgb|hsl)a?\([^()]*+\)|#?\w++", value[:500])
    found = [colour for word in words if not re.match(_NO_COLOUR, word) and (colour := colours.from_css(word))]
    fill = "currentcolor" if "currentcolor" in words else colours.mean(found) if found else colours.CLEAR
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
