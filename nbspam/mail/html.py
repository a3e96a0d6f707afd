"""The text of an HTML part, told apart into what is surely shown and what is doubtful.

Lexbor builds the tree that a browser would, and matches the selectors. A rule that may or may not apply can cast doubt
on text, and can never clear it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from nbspam import limits
from nbspam.limits import Allowance
from nbspam.mail import css
from nbspam.mail.css import Colour, Declarations

Attributes = dict[str, str | None]
Rule = tuple[bool, Declarations]
"""Whether it surely applies, and what it declares. An element's rules start with the weakest."""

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
# With none of these, and no CSS, an element looks as its parent does.
_STYLED_TAGS = {*_UNSHOWN, *_SMALLER}
_STYLING_ATTRIBUTES = {"color", "size", "bgcolor", "background", "text", "link", "hidden", "popover", "open", "href"}
_SMALLEST_FONT_PIXELS = 5
# An image has room for only so much text.
_LONGEST_ALT = 500

# These style a part of an element, or apply only while someone points at it.
_NOT_AT_REST = r":(?:hover|active|focus|visited|:|before|after|first-l[ei]|-[wm])"
_CLASS = re.compile(r"\.([\w-]++)(?!\\)")
_ATTRIBUTE = r"""(?>[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?)"""
# Any "<" may start a tag, even one inside quotes, so the pattern only looks ahead.
_TAG = rf"(?a)<(?=(((?i:%s))(?![^\s/>]){_ATTRIBUTE}{{0,{limits.HTML_ATTRIBUTES}}})[\s/]*+(>|\Z)?([^<]*+</\2>)?)"
_REOPENED = (
    "a",
    "b",
    "big",
    "code",
    "em",
    "font",
    "i",
    "nobr",
    "s",
    "small",
    "strike",
    "strong",
    "tt",
    "u",
    "body",
    "html",
)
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
                has_styling = not _STYLING_ATTRIBUTES.isdisjoint(attributes)
                if matched or has_styling or "style" in attributes or tag in _STYLED_TAGS:
                    inline = css.declarations(attributes.get("style") or "")
                    look = _look(tag, _styling(attributes) if has_styling else (), parent, tuple(matched), inline)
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


def _styling(attributes: Attributes) -> tuple[tuple[str, str], ...]:
    return tuple(
        [
            (name, "" if name == "href" else (attributes[name] or "")[:64])
            for name in attributes.keys() & _STYLING_ATTRIBUTES
        ]
    )


# All mail has the same few looks.
@lru_cache(maxsize=1_024)
def _look(
    tag: str, styling: tuple[tuple[str, str], ...], parent: Look, rules: tuple[Rule, ...], inline: Declarations
) -> Look:
    attributes = dict(styling)
    is_closed = tag in _UNSHOWN and not (tag in ("details", "dialog") and "open" in attributes)
    if parent.removed or is_closed or "hidden" in attributes or "popover" in attributes:
        return _REMOVED
    plain = _without_css(tag, attributes, parent)
    certain = {one[:2]: one for is_certain, declared in rules if is_certain for one in declared}.values()
    look = _styled(plain, parent, [*certain, *inline])
    for is_certain, declared in rules:
        if not is_certain and not (other := _styled(plain, parent, [*certain, *declared, *inline])).is_seen:
            return other if look.is_seen or other.removed else look
    return look


def _without_css(tag: str, attributes: dict[str, str], look: Look) -> Look:
    if tag == "font":
        font_pixels = css.FONT_PIXELS if attributes.get("size") else look.font_pixels
        return look._replace(
            colour=css.attribute_colour(attributes.get("color")) or look.colour, font_pixels=font_pixels
        )
    if tag == "a" and "href" in attributes:
        return look._replace(colour=look.link_colour)
    if tag in _SMALLER:
        return look._replace(font_pixels=look.font_pixels * 0.83)
    if tag == "body":
        colour, link_colour = (css.attribute_colour(attributes.get(name)) for name in ("text", "link"))
        look = look._replace(colour=colour or look.colour, link_colour=link_colour)
    if tag in _WITH_BACKGROUND and attributes.get("background"):
        return look._replace(background=None)
    fill = tag in _WITH_BACKGROUND and css.attribute_colour(attributes.get("bgcolor"))
    return look._replace(background=css.over(fill, look.background)) if fill else look


def _styled(look: Look, parent: Look, declared: list[css.Declaration]) -> Look:
    """Of two declarations the later wins, unless only the earlier is important."""
    style = {name: value for _, name, value in sorted(declared, key=itemgetter(0))}
    if css.is_out_of_sight(style):
        return _REMOVED
    _, _, invisible, squashed, font_pixels, colour, background, link_colour = look
    if "font-size" in style:
        factor, pixels = style["font-size"]
        font_pixels = factor * parent.font_pixels + pixels
    if "color" in style:
        colour = parent.colour if style["color"] == "inherit" else style["color"]
    if style.get("background-image"):
        background = None
    elif fill := style.get("background-color"):
        background = colour if fill == "currentcolor" else css.over(fill, background)
    invisible, squashed = not style.get("visibility", not invisible), style.get("line-height", squashed)
    is_faint = font_pixels < _SMALLEST_FONT_PIXELS or (colour and css.is_faint(colour, background))
    is_seen = not (invisible or squashed or is_faint)
    return Look(is_seen, False, invisible, squashed, font_pixels, colour, background, link_colour)


def _tree(html: str, allowance: Allowance) -> LexborNode | None:
    """None if the page is past a limit."""
    tags = html.count("<")
    if html and (tags > allowance.tags or (copied := tags * _reopened_bytes(html)) > allowance.copied_bytes):
        return None
    allowance.copied_bytes -= copied if html else 0
    # Webmail, too, puts a mail inside its own body. So a <frameset> swallows no text, and classes match in any case.
    root = LexborHTMLParser("<body>" + html, options=LexborDocumentOptions.WO_EVENTS).root
    if root and tags > limits.HTML_DEPTH and root.css_first("*>" * limits.HTML_DEPTH + "*"):
        return None
    allowance.tags -= tags
    return root


def _reopened_bytes(html: str) -> float:
    """The most that the parser may copy at any one tag, or infinity if a tag is too long for it.

    A formatting element that is left open, such as <font>, is copied into each paragraph that follows. That holds for
    one link at a time, and for three that are alike. A few kilobytes of them could fill gigabytes.
    """
    names = "|".join(_REOPENED) + ("" if len(html) < _SMALL_PAGE else r"|/?[a-z][^\s/>]*+")
    left_open: dict[str, int] = {}
    scanned = 0
    for found in re.finditer(_TAG % names, html):
        tag, name, tag_end, closed = found.groups()
        if tag_end is None or (scanned := scanned + len(tag)) > 4 * len(html):
            return float("inf")
        if not closed and name.lower() in _REOPENED:
            left_open[tag] = min(left_open.get(tag, 0) + 1, 3)
    link = others = 0
    for tag, count in left_open.items():
        size = len(tag) + _NODE_BYTES * len(re.findall("(?a)" + _ATTRIBUTE, tag))
        link, others = (max(link, size), others) if tag[0] in "aA" else (link, others + size * count)
    return link + others


def _rules_by_element(root: LexborNode, allowance: Allowance) -> dict[int, list[Rule]]:
    by_element: dict[int, list[Rule]] = {}
    if not (sheets := root.css("style")):
        return by_element
    classes = " ".join([node.attrs["class"] or "" for node in root.css("[class]")]).lower()
    size = len(classes) + 20 * (limits.HTML_TAGS - allowance.tags)
    for _, selector, rule in sorted(_rules(sheets, set(classes.split()), allowance), key=itemgetter(0)):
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


def _rules(
    sheets: list[LexborNode], classes: set[str], allowance: Allowance
) -> Iterator[tuple[tuple[int, ...], str, Rule]]:
    """The precedence, selector and rule of all that bear on sight on a screen, and name only classes in use."""
    for sheet in sheets:
        allowance.style_characters -= len(source := sheet.text())
        for selectors, block, condition in css.rules(
            source if allowance.has_style_left() else "", sheet.attributes.get("media") or ""
        ):
            allowance.style_rules -= 1 + selectors.count(",") + len(selectors) // 100
            if allowance.style_rules < 0:
                return
            # What stands in brackets is left out, which can only widen a selector.
            bare = re.sub(r"\([^()]*+\)", "", selectors) if "(" in selectors else selectors
            wanted = [one for one in bare.split(",") if classes.issuperset(_CLASS.findall(one))]
            if not wanted or (media := condition.split()) == ["@media", "print"]:
                continue
            declared = css.declarations(block)
            if "prefers-color-scheme" in condition and "dark" in condition:
                declared = frozenset([one for one in declared if not one[1].startswith(("color", "background"))])
            always = media in ([], ["@media", "all"], ["@media", "screen"]) and bare is selectors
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
        selector = re.sub(
            r"\[class[*^$|]=\s*+([\w-]++)[^\]]*+\]|(\[[\w-]*+)[^\]]*+\]?",
            lambda found: f'[class*="{found[1]}"i]' if found[1] else found[2] + "]",
            selector,
        )
        selector = re.sub(r"(?<=[^\s>+~]):[\w-]*+|(:)[\w-]*+", lambda found: "*" if found[1] else "", selector)
    parts = re.findall(r"([^\s>+~]++)\s*+([>+~]?)", selector)
    if len(parts) <= 2:
        return " ".join([word for part in parts for word in part if word]), "[" not in written and ":" not in written
    ancestors = [name for name, combinator in parts[:-1] if combinator in ("", ">")]
    return " ".join([*ancestors[:1], parts[-1][0]]), False
