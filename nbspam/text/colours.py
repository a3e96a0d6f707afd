"""Colours as CSS and HTML write them, and whether one can be read on another."""

import re
from functools import lru_cache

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
