"""The text of an HTML part, told apart into what is surely shown and what is doubtful."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lxml import etree

from nbspam.limits import Allowance
from nbspam.mail import css
from nbspam.mail.css import HIDING, NORMAL_FONT_PIXELS, OFFSETS, UNKNOWN, Colour, Declarations, Rule, Style, StyleSheet

# Every other tag is inline, so it does not split a word. Browsers treat made-up tags the same way.
_BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section select summary table td textarea th "
    "title tr ul".split()
)
# These have no content, but libxml2 does not know it, and puts the text that follows one inside it.
_VOID = frozenset({"bgsound", "embed", "image", "keygen", "source", "spacer", "track", "wbr"})
# The opposite fault: libxml2 lets "/>" close any element, and browsers do not.
_SELF_CLOSED = r"""(?i)(<(?:div|span|font|p)\s[^<>]*["'\s])/>"""
_LINKS = {"a": "href", "area": "href", "img": "src", "iframe": "src", "form": "action"}
# Some readers show all the text in these, and others a line or none. It is doubted once a page has more characters of
# it than a sentence that stands in for a frame, or than a list of countries in a form.
_PARTLY_SHOWN = {
    **dict.fromkeys(("iframe", "noembed", "noframes", "noscript", "object"), 200),
    "textarea": 1_000,
    "select": 2_500,
}
_NOTED = frozenset({*_LINKS, *_PARTLY_SHOWN, "script", "style", "body"})
# An image has room for only so much text.
_LONGEST_ALT = 500
_PIECE_CHARACTERS = 8_192
# libxml2 searches all open elements for each stray end tag, so it is started afresh past this depth.
_DEEPEST = 500
_NAMES_PER_STEP = 100
_NO_NAMES: frozenset[str] = frozenset()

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
    colour: Colour | None = css.BLACK
    background: Colour | None = css.WHITE
    """Either is None if it is not known, as that of an image is not."""
    link_colour: Colour | None = None

    @property
    def is_seen(self) -> bool:
        if self.removed or self.invisible or self.squashed or self.font_pixels < _SMALLEST_FONT_PIXELS:
            return False
        return self.colour is None or not css.is_faint(self.colour, self.background)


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
        colour = css.from_attribute(attributes.get("color", "")) or colour
        font_pixels = NORMAL_FONT_PIXELS if attributes.get("size") else font_pixels
    elif tag == "a" and "href" in attributes:
        colour = link_colour
    elif tag in _SMALLER_TAGS:
        font_pixels *= 0.83
    elif tag in _TAGS_WITH_BACKGROUND:
        if tag == "body":
            colour = css.from_attribute(attributes.get("text", "")) or colour
            link_colour = css.from_attribute(attributes.get("link", ""))
        if attributes.get("background"):
            background = None
        elif fill := css.from_attribute(attributes.get("bgcolor", "")):
            background = css.over(fill, background)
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
        background = colour if fill == "currentcolor" else css.over(fill, background)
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


class _Element:
    """All open elements that look alike share one of these, which remembers how each kind of child looks."""

    __slots__ = ("children", "context", "look", "names_as_sibling", "text")

    def __init__(self, look: Look, text: list[str], context: frozenset[str], names_as_sibling: frozenset[str]) -> None:
        self.look = look
        self.text = text
        """Where its text goes."""
        self.context = context
        self.names_as_sibling = names_as_sibling
        """These two hold the names that a style sheet asks for: of it and its ancestors, and of it alone."""
        self.children: dict[object, _Element] = {}


class Page:
    """A target for lxml's parser. Its tree interface would drop deeply nested text."""

    def __init__(self, sheet: StyleSheet, allowance: Allowance, sheet_is_whole: bool) -> None:
        self.shown: list[str] = []
        self.doubtful: list[str] = []
        self.alt: list[str] = []
        self.anchors: list[str] = []
        self.attributes: set[str] = set()
        self.images = 0
        self.late_styles: list[tuple[str, str]] = []
        """The text and media of each <style> that came after the body had begun."""
        self.open = [_Element(Look(), self.shown, _NO_NAMES, _NO_NAMES)]
        self._sheet, self._sheet_is_whole = sheet, sheet_is_whole
        self._elements: dict[tuple[Look, frozenset[str], frozenset[str]], _Element] = {}
        self._allowance = allowance
        self._in_body = False
        self._media = ""
        self._shown_count = self._partly_shown_characters = 0
        self._partly_shown: tuple[int, int] | None = None
        """For the outermost such element that is open: its depth, and where its text starts in `shown`."""
        self._sibling = _NO_NAMES
        self.tags: set[str] = set()
        self.links: set[str] = set()

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        element = parent = self.open[-1]
        if tag in STYLED_TAGS or self._sheet.rules or (attributes and not STYLING_ATTRIBUTES.isdisjoint(attributes)):
            key = (
                tag,
                self._sibling,
                *[pair if pair[0] in STYLING_ATTRIBUTES else pair[0] for pair in attributes.items()],
            )
            element = parent.children.get(key) or parent.children.setdefault(key, self._child(parent, tag, attributes))
        self._sibling = _NO_NAMES
        if tag in _NOTED:
            element = self._note(tag, attributes, element)
        text = element.text
        if text is not self.doubtful:
            self.tags.add(tag)
            if attributes:
                self.attributes.update(attributes)
        else:
            self._start_doubted(tag, attributes, element, parent)
        if tag in _BLOCKS:
            text.append("\n")
        self.open.append(parent if tag in _VOID else element)

    def end(self, tag: str) -> None:
        if len(self.open) > 1:
            element = self.open.pop()
            self._sibling = element.names_as_sibling
            if tag in _BLOCKS:
                element.text.append("\n")
            elif tag == "style":
                self._add_style("".join(element.text))
            if tag in _PARTLY_SHOWN:
                self._end_partly_shown(_PARTLY_SHOWN[tag])

    def data(self, text: str) -> None:
        self.open[-1].text.append(text)

    def close(self) -> None:
        del self.open[1:]

    def keep_doubt(self) -> None:
        """A fresh parser cannot tell where a doubted element ends, so all that follows is doubted."""
        if self.open[-1].text is self.doubtful:
            self.open[0] = self.open[-1]

    def _start_doubted(self, tag: str, attributes: Mapping[str, str], element: _Element, parent: _Element) -> None:
        # Inline elements that follow each other directly may spell one word, so they stay one piece.
        if parent.text is not self.doubtful and (tag in _BLOCKS or self._shown_count < len(self.shown)):
            self.doubtful.append(" ")
        # A link that can be clicked counts in any colour, since it may hold an image.
        if tag == "a" and parent.text is self.shown and not element.look.removed:
            self.tags.add(tag)
            self.links.add(attributes.get("href", ""))
        self._shown_count = len(self.shown)

    def _child(self, parent: _Element, tag: str, attributes: Mapping[str, str]) -> _Element:
        sheet, context, as_sibling = self._sheet, parent.context, _NO_NAMES
        if not self._allowance.spend_on_style(len(attributes.get("style", "")), 1 + len(context) // _NAMES_PER_STEP):
            look = REMOVED
        elif sheet.rules:
            names = _names(tag, attributes)
            context = context | self._sibling if self._sibling else context
            look = look_of(tag, attributes, parent.look, sheet.matching(names, context))
            context = context | added if (added := names & sheet.context_names) else context
            as_sibling = frozenset(sheet.context_names.intersection(["+" + name for name in names]))
        else:
            look = look_of(tag, attributes, parent.look, [])
        key = look, context, as_sibling
        if key not in self._elements:
            self._elements[key] = _Element(look, self.shown if look.is_seen else self.doubtful, context, as_sibling)
        return self._elements[key]

    def _note(self, tag: str, attributes: Mapping[str, str], element: _Element) -> _Element:
        if tag in _LINKS:
            link = attributes.get(_LINKS[tag], "")
            if element.text is self.shown:
                self.links.add(link)
            if tag == "img":
                self._note_image(attributes, element.look)
            elif not element.look.removed:
                self.anchors.append(link)
        elif tag == "body":
            self._in_body = True
        if tag in _PARTLY_SHOWN:
            self._partly_shown = self._partly_shown or (len(self.open), len(self.shown))
        elif tag in ("script", "style"):
            self._media = attributes.get("media", "")
            return _Element(element.look, [], element.context, _NO_NAMES)
        return element

    def _end_partly_shown(self, most_characters: int) -> None:
        if not self._partly_shown or len(self.open) > self._partly_shown[0]:
            return
        (_, start), self._partly_shown = self._partly_shown, None
        text = "".join(self.shown[start:])
        self._partly_shown_characters += len("".join(text.split()))
        if self._partly_shown_characters > most_characters:
            self.doubtful += (" ", text, " ")
            self.shown[start:] = ["\n"]

    def _note_image(self, attributes: Mapping[str, str], look: Look) -> None:
        """The colour and size of text do not hide an image."""
        alt = attributes.get("alt", "")
        is_there = not (look.removed or look.invisible)
        self.images += is_there
        if alt:
            is_speck = any(
                attributes.get(side, "").removesuffix("px") in ("0", "1", "2") for side in ("width", "height")
            )
            if is_there and not is_speck:
                self.alt.append(alt[:_LONGEST_ALT])
            if not is_there or is_speck or len(alt) > _LONGEST_ALT:
                self.doubtful += (" ", alt, " ")

    def _add_style(self, css: str) -> None:
        if self._sheet_is_whole:
            return
        if self._in_body:
            self.late_styles.append((css, self._media))
        else:
            self._sheet.add(css, self._media)
            # What was worked out without these rules no longer holds.
            self._elements.clear()
            for element in self.open:
                element.children.clear()


def _names(tag: str, attributes: Mapping[str, str]) -> set[str]:
    """What a selector can ask of an element. <html> opens before any style is read, so <body> stands in for it."""
    names = {tag, "html" if tag == "body" else tag}
    if attributes:
        names.update(
            ["[" + name for name in attributes], ["." + name for name in attributes.get("class", "").lower().split()]
        )
        names.add("#" + attributes.get("id", "").lower())
    return names


def read_html(html: str, allowance: Allowance) -> Page:
    sheet, most_tags = StyleSheet(allowance), allowance.tags
    allowance.tags -= html.count("<")
    page = _parse(html, most_tags, Page(sheet, allowance, sheet_is_whole=False))
    rules_before = sheet.size
    for source, media in page.late_styles:
        sheet.add(source, media)
    # A style also applies to what came before it.
    if page.late_styles and (sheet.size > rules_before or not allowance.spend_on_style()):
        return _parse(html, most_tags, Page(sheet, allowance, sheet_is_whole=True))
    return page


def _parse(html: str, most_tags: int, page: Page) -> Page:
    parser = None
    for piece in _pieces(html):
        if most_tags <= 0:
            page.doubtful.append(re.sub("<[^<>]*+>", " ", piece))
            continue
        most_tags -= piece.count("<")
        parser = parser or etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
        piece = re.sub(_SELF_CLOSED, r"\1>", piece) if "/>" in piece else piece
        parser.feed(piece.replace("\0", "").encode(errors="ignore"))
        if len(page.open) > _DEEPEST:
            page.keep_doubt()
            parser.close()
            parser = None
    if parser:
        parser.close()
    return page


def _pieces(html: str) -> Iterator[str]:
    """Cut before a "<", so that a fresh parser can take over at any piece."""
    start = 0
    while start < len(html):
        end = html.find("<", start + _PIECE_CHARACTERS)
        end = len(html) if end < 0 else end
        yield html[start:end]
        start = end
