"""The text of an HTML part, told apart into what shows and what is hidden."""

import re
from collections.abc import Iterator, Mapping

from lxml import etree

from nbspam.text.css import STYLED_TAGS, STYLING_ATTRIBUTES, Look, StyleSheet, look_of

# Every other tag is inline, so it does not split a word. Browsers treat made-up tags the same way.
_BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section select summary table td textarea th "
    "title tr ul".split()
)
_CODE = frozenset({"script", "style"})
_LINKS = {"a": "href", "area": "href", "img": "src", "iframe": "src", "form": "action"}
# urlsplit raises on the malformed links that spam is full of.
_HOST = re.compile(r"\s*\w+://(?:[^/@]*@)?([\w.-]+)")
_PIECE_CHARACTERS = 8_192
# libxml2 searches all open elements for each stray end tag, so it is started afresh past this depth.
_DEEPEST = 500


class Page:
    """A target for lxml's parser. Its tree interface would drop deeply nested text."""

    def __init__(self) -> None:
        self.shown: list[str] = []
        self.hidden: list[str] = []
        self.alt: list[str] = []
        self.attributes: set[str] = set()
        self.images = 0
        self._tags: set[str] = set()
        self._links: set[str] = set()
        self._sheet = StyleSheet()
        self._css: list[str] = []
        self._media = ""
        self.open: list[tuple[Look, list[str]]] = [(Look(), self.shown)]
        """For each open element, how it looks and where its text goes."""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        look, text = self.open[-1]
        if tag in STYLED_TAGS or self._sheet.styles_tag(tag) or not STYLING_ATTRIBUTES.isdisjoint(attributes):
            look = look_of(tag, attributes, look, self._sheet)
            text = self.shown if look.visible else self.hidden
        if tag in _CODE:
            text = self._css if tag == "style" else []
            self._media = attributes.get("media", "").strip().lower()
        if text is not self.hidden:
            self._tags.add(tag)
            self.attributes.update(attributes)
            if tag == "img":
                self.images += 1
                self.alt.append(attributes.get("alt", ""))
            if tag in _LINKS:
                self._links.add(attributes.get(_LINKS[tag], ""))
        if tag in _BLOCKS:
            text.append("\n")
        self.open.append((look, text))

    def end(self, tag: str) -> None:
        if len(self.open) > 1:
            _, text = self.open.pop()
            if tag in _BLOCKS:
                text.append("\n")
            elif tag == "style":
                self._sheet.add("".join(text), self._media)
                text.clear()

    def data(self, text: str) -> None:
        self.open[-1][1].append(text)

    def close(self) -> None:
        del self.open[1:]

    def markup(self) -> set[str]:
        """The tags, and the hosts of the links, that are not hidden."""
        hosts = (_HOST.match(link, 0, 300) for link in self._links)
        return {f"<{tag}>" for tag in self._tags} | {"link:" + host[1].lower() for host in hosts if host}


def read_html(html: str, most_tags: int) -> Page:
    page = Page()
    parser = None
    for piece in _pieces(html):
        if most_tags <= 0:
            break
        most_tags -= piece.count("<")
        parser = parser or etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
        parser.feed(piece.replace("\0", "").encode(errors="ignore"))
        if len(page.open) > _DEEPEST:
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
