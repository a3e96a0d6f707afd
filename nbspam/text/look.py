"""Whether the text of an HTML element is surely seen. When in doubt, it is not."""

from collections.abc import Mapping
from typing import NamedTuple

from nbspam.text import colours, css
from nbspam.text.colours import Colour
from nbspam.text.css import Declarations, Rule, Style
from nbspam.text.properties import HIDING, NORMAL_FONT_PIXELS, OFFSETS, UNKNOWN

# The text inside these is a stand-in for something else, or shows only when asked for.
_UNSHOWN_TAGS = frozenset(
    "audio canvas datalist defs desc details dialog metadata rp template title video".split()  # noqa: SIM905
)
_SMALLER_TAGS = frozenset({"small", "sub", "sup"})
_TAGS_WITH_BACKGROUND = frozenset({"body", "marquee", "table", "tbody", "td", "tfoot", "th", "thead", "tr"})

# With none of these, and no rule of a style sheet, an element looks as its parent does.
STYLED_TAGS = _UNSHOWN_TAGS | _SMALLER_TAGS | {"a", "body"}
STYLING_ATTRIBUTES = frozenset(
    {"style", "class", "id", "color", "size", "bgcolor", "background", "text", "link", "hidden", "popover"}
)

_SMALLEST_FONT_PIXELS = 5
# A box that cuts off its overflow may hold far more than shows, if it is lower or narrower than this.
_LOWEST_BOX_PIXELS, _NARROWEST_BOX_PIXELS = 200, 50


class Look(NamedTuple):
    """What an element hands down to its children. Only `removed` cannot be undone by them."""

    removed: bool = False
    invisible: bool = False
    squashed: bool = False
    """Its lines have no height, so they lie on top of each other."""
    font_pixels: float = NORMAL_FONT_PIXELS
    colour: Colour | None = colours.BLACK
    background: Colour | None = colours.WHITE
    """Either is None if it is not known, as that of an image is not."""
    link_colour: Colour | None = None

    @property
    def is_seen(self) -> bool:
        if self.removed or self.invisible or self.squashed or self.font_pixels < _SMALLEST_FONT_PIXELS:
            return False
        return self.colour is None or not colours.is_faint(self.colour, self.background)


REMOVED = Look(removed=True)


def look_of(tag: str, attributes: Mapping[str, str], parent: Look, rules: list[Rule]) -> Look:
    is_closed = tag in _UNSHOWN_TAGS and not (tag in ("details", "dialog") and "open" in attributes)
    if parent.removed or is_closed or "hidden" in attributes or "popover" in attributes:
        return REMOVED
    plain = _look_in_html(tag, attributes, parent)
    inline = [css.declarations(attributes["style"])] if "style" in attributes else []
    certain = [rule.declarations for rule in rules if rule.is_certain]
    look = _styled(plain, parent, certain + inline)
    for rule in rules:
        if (
            not rule.is_certain
            and not (other := _styled(plain, parent, [*certain, rule.declarations, *inline])).is_seen
        ):
            return other if look.is_seen or other.removed else look
    return look


def _look_in_html(tag: str, attributes: Mapping[str, str], parent: Look) -> Look:
    removed, invisible, squashed, font_pixels, colour, background, link_colour = parent
    if tag == "font":
        colour = colours.from_attribute(attributes.get("color", "")) or colour
        font_pixels = NORMAL_FONT_PIXELS if attributes.get("size") else font_pixels
    elif tag == "a" and "href" in attributes:
        colour = link_colour
    elif tag in _SMALLER_TAGS:
        font_pixels *= 0.83
    elif tag in _TAGS_WITH_BACKGROUND:
        if tag == "body":
            colour = colours.from_attribute(attributes.get("text", "")) or colour
            link_colour = colours.from_attribute(attributes.get("link", ""))
        if attributes.get("background"):
            background = None
        elif fill := colours.from_attribute(attributes.get("bgcolor", "")):
            background = colours.over(fill, background)
    return Look(removed, invisible, squashed, font_pixels, colour, background, link_colour)


def _styled(look: Look, parent: Look, layers: list[Declarations]) -> Look:
    if not layers or not (style := css.cascade(layers)):
        return look
    if _is_out_of_sight(style):
        return REMOVED
    _, invisible, squashed, font_pixels, colour, background, link_colour = look
    if "font-size" in style:
        factor, pixels = style["font-size"]
        font_pixels = factor * parent.font_pixels + pixels
    if "color" in style:
        colour = parent.colour if style["color"] == "inherit" else style["color"]
    if style.get("background-image"):
        background = None
    elif fill := style.get("background-color"):
        background = colour if fill == "currentcolor" else colours.over(fill, background)
    invisible = not style.get("visibility", not invisible)
    return Look(False, invisible, style.get("line-height", squashed), font_pixels, colour, background, link_colour)


def _is_out_of_sight(style: Style) -> bool:
    if UNKNOWN in style or any(map(style.get, HIDING.keys() & style.keys())):
        return True
    if style.get("position") and any(map(style.get, (*OFFSETS, "clip", "z-index"))):
        return True
    if not (style.get("overflow") or style.get("overflow-x") or style.get("overflow-y")):
        return False
    height, width = (min(style.get(name, 1e9), style.get("max-" + name, 1e9)) for name in ("height", "width"))
    return bool(height < _LOWEST_BOX_PIXELS or width < _NARROWEST_BOX_PIXELS or style.get("white-space"))
