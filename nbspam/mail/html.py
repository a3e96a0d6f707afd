"""The text of an HTML part, told apart into what is surely shown and what is doubtful.

Lexbor builds the tree that a browser would, and matches the selectors. A rule that may or may not apply can cast doubt
on text, and can never clear it.
"""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from nbspam import limits
from nbspam.mail import css
from nbspam.mail.css import Colour, Declaration, Declarations, Rule
from nbspam.mail.mime import Allowance

Attributes = dict[str, str | None]

# Every other tag is inline, so it does not split a word. Browsers treat made-up tags the same way.
_BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hr iframe li main nav noembed noframes noscript object ol option p pre "
    "section select summary table td text textarea th title tr ul".split()
)
_UNSHOWN = {"audio", "canvas", "datalist", "defs", "desc", "details", "dialog", "metadata", "rp", "title", "video"}
# Some readers show all the text in these, and others a line or none. It is doubted once a page has more characters of
# it than a sentence that stands in for a frame, or than a list of countries in a form.
_PARTLY_SHOWN = dict.fromkeys(("iframe", "noembed", "noframes", "noscript", "object"), 200)
_PARTLY_SHOWN |= {"textarea": 1_000, "select": 2_500}
_SMALLER = {"small", "sub", "sup"}
_WITH_BACKGROUND = {"body", "marquee", "table", "tbody", "td", "tfoot", "th", "thead", "tr"}
_LINKS = {"a": "href", "area": "href", "img": "src", "iframe": "src", "form": "action"}
# An element with one of these may look unlike its parent, even with no CSS.
_STYLING_TAGS = {*_UNSHOWN, *_SMALLER, "a", "body", "font"}
_STYLING_ATTRIBUTES = {"bgcolor", "background", "hidden", "popover"}
_SMALLEST_FONT_PIXELS = 5
# An image has room for only so much text.
_LONGEST_ALT = 500

_ATTRIBUTE = r"""(?>[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?)"""
# Any "<" may start a tag, even one inside quotes, so the pattern only looks ahead.
_TAG = rf"(?a)<(?=((?i:(%s)%s)(?![^\s/>]){_ATTRIBUTE}{{0,{limits.HTML_ATTRIBUTES}}})[\s/]*+(>|\Z)?([^<]*+</\2>)?)"
_REOPENED = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u|body|html"
# A smaller page has no room for enough attributes to slow the parser down.
_SMALL_PAGE = 2**16
_NODE_BYTES = 200
_STEPS_PER_MATCH = 2_000


class Look(NamedTuple):
    """What an element hands down to its children. Only `removed` cannot be undone by them."""

    is_seen: bool = True
    removed: bool = False
    invisible: bool = False
    squashed: bool = False
    """Its lines have no height, so they lie on top of each other."""
    font_pixels: float = css.FONT_PIXELS
    colour: Colour | None = css.BLACK
    background: Colour | None = css.WHITE
    """Either is None if it is not known, as that of an image is not."""
    link_colour: Colour | None = None


_REMOVED = Look(is_seen=False, removed=True)


class Page:
    def __init__(self, html: str, allowance: Allowance) -> None:
        self.shown: list[str] = []
        self.doubtful: list[str] = []
        self.alt: list[str] = []
        self.tags: set[str] = set()
        self.attributes: set[str] = set()
        self.links: set[str] = set()
        """These three are of the elements that are not doubted."""
        self.anchors: list[str] = []
        """The links that can be followed, as often as they stand."""
        self.images = self._partly_shown = 0
        end = len(html)
        while not (root := _tree(html[:end], allowance)):
            end = max(html.rfind("<", 0, end // 2), 0)
        self.base = base.attributes["href"] or "" if (base := root.css_first("base[href]")) else ""
        rules = _rules_by_element(root, allowance)
        # Styles that were not read could hide anything, also what comes before them.
        is_judged = allowance.has_style_left() and not (html[end:] and re.search(r"(?i)\{|<body|<html", html[end:]))
        self._walk(root, Look() if is_judged else _REMOVED, rules)
        self.doubtful.append(re.sub("<[^<>]*+>", " ", html[end:]) if html[end:] else "")
        # The parser makes these up, so they say nothing of a sender who did not write them.
        self.tags -= {tag for tag in ("head", "tbody") if f"<{tag}" not in html and f"<{tag.upper()}" not in html}

    def _walk(self, root: LexborNode, look: Look, rules: dict[int, list[Rule]]) -> None:
        node: LexborNode | None = root
        text = self.shown if look.is_seen else self.doubtful
        parents: list[tuple[LexborNode, Look, list[str], bool]] = []
        while node or parents:
            if not node:
                node, look, outer_text, is_block = parents.pop()
                if is_block:
                    text.append("\n")
                text = outer_text
            elif (data := node.text_content) is not None:
                text.append(data)
            elif (tag := node.tag or "-")[0] != "-":
                parents.append((node, parent := look, text, is_block := tag in _BLOCKS))
                attributes, matched = node.attributes, rules.get(node.mem_id, ())
                has_hints = tag in _STYLING_TAGS or not _STYLING_ATTRIBUTES.isdisjoint(attributes)
                if matched or has_hints or "style" in attributes:
                    hints = _hints(tag, attributes) if has_hints else ()
                    look = _look(parent, hints, tuple(matched), css.declarations(attributes.get("style") or ""))
                if tag in _PARTLY_SHOWN and not look.removed and self._is_too_long(node, _PARTLY_SHOWN[tag]):
                    look = _REMOVED
                if look.is_seen:
                    text = self.shown
                    self.tags.add(tag)
                    self.attributes.update(attributes)
                else:
                    text = self.doubtful
                if tag in _LINKS:
                    self._note_link(tag, attributes, look, parent)
                if is_block:
                    text.append("\n")
                node = None if tag == "style" or tag == "script" else node.first_child
                continue
            node = node.next

    def _is_too_long(self, partly_shown: LexborNode, most_characters: int) -> bool:
        self._partly_shown += len("".join(partly_shown.text().split()))
        return self._partly_shown > most_characters

    def _note_link(self, tag: str, attributes: Attributes, look: Look, parent: Look) -> None:
        link = attributes.get(_LINKS[tag]) or attributes.get("xlink:href") or ""
        # A link that can be clicked counts in any colour, since it may hold an image.
        if look.is_seen or (tag == "a" and parent.is_seen and not look.removed):
            self.tags.add(tag)
            self.links.add(link)
        if tag != "img":
            self.anchors += [] if look.removed else [link]
            return
        # The colour and size of text do not hide an image.
        is_there = not (look.removed or look.invisible)
        self.images += is_there
        if alt := attributes.get("alt"):
            sides = {(attributes.get(side) or "").removesuffix("px") for side in ("width", "height")}
            has_room = is_there and sides.isdisjoint(("0", "1", "2"))
            if has_room:
                self.alt.append(alt[:_LONGEST_ALT])
            if not has_room or len(alt) > _LONGEST_ALT:
                self.doubtful.append(f" {alt} ")


def _hints(tag: str, attributes: Attributes) -> tuple[Declaration, ...]:
    """What a tag and its attributes say, as the weakest CSS."""
    is_closed = tag in _UNSHOWN and not (tag in ("details", "dialog") and "open" in attributes)
    if is_closed or "hidden" in attributes or "popover" in attributes:
        return ((False, css.UNKNOWN, True),)
    if tag == "a":
        return ((False, "color", "link"),) if "href" in attributes else ()
    hints: dict[str, object] = {"font-size": css.SMALLER} if tag in _SMALLER else {}
    if tag == "font":
        hints["color"] = css.attribute_colour(attributes.get("color"))
        hints["font-size"] = attributes.get("size") and (0, css.FONT_PIXELS)
    elif tag == "body":
        hints["color"], hints["link"] = (css.attribute_colour(attributes.get(name)) for name in ("text", "link"))
    if tag in _WITH_BACKGROUND:
        hints["background-color"] = css.attribute_colour(attributes.get("bgcolor"))
        hints["background-image"] = bool(attributes.get("background"))
    return tuple([(False, name, value) for name, value in hints.items() if value])


# All mail has the same few looks.
@lru_cache(maxsize=1_024)
def _look(parent: Look, hints: tuple[Declaration, ...], rules: tuple[Rule, ...], inline: Declarations) -> Look:
    certain = {one[:2]: one for is_certain, declared in rules if is_certain for one in declared}.values()
    look = _styled(parent, [*hints, *certain, *inline])
    for is_certain, declared in rules:
        if not is_certain and not (other := _styled(parent, [*hints, *certain, *declared, *inline])).is_seen:
            return other if look.is_seen or other.removed else look
    return look


def _styled(parent: Look, declared: list[Declaration]) -> Look:
    """Of two declarations the later wins, unless only the earlier is important."""
    style = {name: value for _, name, value in sorted(declared, key=itemgetter(0))}
    if parent.removed or css.is_out_of_sight(style):
        return _REMOVED
    factor, pixels = style.get("font-size", (1, 0))
    font_pixels, background = factor * parent.font_pixels + pixels, parent.background
    colour = style.get("color", "inherit")
    colour = parent.colour if colour == "inherit" else parent.link_colour if colour == "link" else colour
    if style.get("background-image"):
        background = None
    elif fill := style.get("background-color"):
        background = colour if fill == "currentcolor" else css.over(fill, background)
    invisible, squashed = not style.get("visibility", not parent.invisible), style.get("line-height", parent.squashed)
    is_faint = font_pixels < _SMALLEST_FONT_PIXELS or (colour and css.is_faint(colour, background))
    is_seen = not (invisible or squashed or is_faint)
    return Look(
        is_seen, False, invisible, squashed, font_pixels, colour, background, style.get("link", parent.link_colour)
    )


def _tree(html: str, allowance: Allowance) -> LexborNode | None:
    """None if the page is past a limit."""
    tags = html.count("<")
    if tags > allowance.tags or (copied := tags * _reopened_bytes(html)) > allowance.copied_bytes:
        return None
    allowance.tags -= tags
    allowance.copied_bytes -= copied
    # Webmail, too, puts a mail inside its own body. So a <frameset> swallows no text, and classes match in any case.
    root = LexborHTMLParser("<body>" + html, options=LexborDocumentOptions.WO_EVENTS).root
    return None if root and tags > limits.HTML_DEPTH and root.css_first("*>" * limits.HTML_DEPTH + "*") else root


def _reopened_bytes(html: str) -> float:
    """The most that the parser may copy at any one tag, or infinity if a tag is too long for it.

    A formatting element that is left open, such as <font>, is copied into each paragraph that follows. That holds for
    one link at a time, and for three that are alike. A few kilobytes of them could fill gigabytes.
    """
    left_open: dict[str, int] = {}
    scanned = 0
    for found in re.finditer(_TAG % (_REOPENED, "" if len(html) < _SMALL_PAGE else r"|/?[a-z][^\s/>]*+"), html):
        tag, is_reopened, tag_end, closed = found.groups()
        if tag_end is None or (scanned := scanned + len(tag)) > 4 * len(html):
            return float("inf")
        if is_reopened and not closed:
            left_open[tag] = min(left_open.get(tag, 0) + 1, 3)
    link = others = 0
    for tag, count in left_open.items():
        size = len(tag) + _NODE_BYTES * len(re.findall("(?a)" + _ATTRIBUTE, tag))
        link, others = (max(link, size), others) if tag[0] in "aA" else (link, others + size * count)
    return link + others


def _rules_by_element(root: LexborNode, allowance: Allowance) -> dict[int, list[Rule]]:
    """The rules that may apply to each element, the weakest first."""
    by_element: dict[int, list[Rule]] = {}
    if not (sheets := root.css("style")):
        return by_element
    classes = " ".join([node.attrs["class"] or "" for node in root.css("[class]")]).lower()
    size = len(classes) + 20 * (limits.HTML_TAGS - allowance.tags)
    in_use = set(classes.split())
    rules = chain(
        *(css.rules(sheet.text(), sheet.attributes.get("media") or "", in_use, allowance) for sheet in sheets)
    )
    for _, selector, rule in sorted(rules, key=itemgetter(0)):
        # A browser also drops a selector that it cannot parse.
        with suppress(SelectolaxError):
            # For each element that fits a selector's last part, Lexbor may search the whole page for the rest.
            last, steps = selector.rpartition(" ")[2], size * (1 + len(selector) // 20)
            nodes = root.css(last) if steps <= allowance.style_steps else []
            allowance.style_steps -= steps + len(nodes) * (_STEPS_PER_MATCH + steps * (last != selector))
            if not allowance.has_style_left():
                break
            for node in root.css(selector) if nodes and last != selector else nodes:
                by_element.setdefault(node.mem_id, []).append(rule)
    return by_element
