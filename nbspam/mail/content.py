"""What the parts of a mail say: the text that is surely shown, the text that is doubtful, the markup and the links."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import starmap

from nbspam import charsets, limits
from nbspam.mail import headers, mime
from nbspam.mail.headers import Span
from nbspam.mail.mime import Allowance, Part, Splitter

_BODY_TYPES = ("text/plain", "text/html", "multipart/")
# These hold the mail's own text, though they come with a file name.
_WRAPPERS = ("application/pkcs7-mime", "application/ms-tnef")
_INLINE_PICTURE = rb"(?<=;base64,)[A-Za-z0-9+/=\r\n]{1000,}+"
_META_CHARSET = rb"(?i)<meta[^<>]{0,100}charset=[\"']?([\w-]+)"

# urlsplit raises on the malformed links that spam is full of.
_HOST = re.compile(r"\s*(?:\w+:)?//(?:[^/@]*@)?([\w.-]+)")
# Mail has no folder for a link to be relative to, so mail readers take "example.com/a" for a host and a path.
_BARE_HOST = r"(?i)\s*((?:[\w-]++\.)+(?!html?\b|php|aspx?\b|gif|jpe?g|png)[a-z]{2,}+)(?:[/?#]|:\d|\s*$)"
_LINK_IN_TEXT = re.compile(r"://[^\s<>\"]+")
# Proofpoint writes "-3A__" for "://", and "_" for any other "/".
_INNER_HOST = r"(?i)(?:https?(?:://|-3A__)(?:[^/@?&]{0,64}@)?|[?&](?:url|domain)=)((?:[a-z0-9-]++\.)+[a-z0-9-]++)"
_HOST_CHARACTERS = 300
_LONGEST_LINK = 2_000
_MOST_WRAPPERS = 3


class Content:
    """One pass over one mail. What is read first has the first claim on the limits, so the body goes first."""

    def __init__(self, splitter: Splitter, root: Part, reports: list[Part]) -> None:
        """`reports` are plain texts that were wrapped around the mail, and are doubtful."""
        self.shown: list[str] = []
        self.doubtful: list[str] = []
        self.alt: list[str] = []
        self.markup: set[str] = set()
        self.attributes: set[str] = set()
        self.link_hosts: list[str] = []
        self.images = self.hidden_characters = 0
        self.charset = ""
        """That of the first text that is neither ASCII nor Unicode: the best guess for raw bytes in a header."""
        self.unread: list[Span] = []
        """The stretches of the mail that make no difference to any of this."""
        self._splitter = splitter
        self._named: list[Part] = []
        self._attached: deque[tuple[Part, str, list[str]]] = deque()
        self._left = Allowance()
        self._visit(root, self.shown)
        while self._attached:
            self._read(*self._attached.popleft())
        for report in reports:
            self._read(report, report.media_type, self.doubtful)

    def file_names(self) -> list[str]:
        return [headers.decode(part.file_name, self.charset) for part in sorted(self._named, key=lambda p: p.path)]

    def _visit(self, part: Part, texts: list[str]) -> None:
        """The part's text goes to `texts`, which is `shown` or `doubtful`."""
        if "content-type" in part.field:
            self.markup.add("type:" + part.media_type)
        if part.file_name:
            self._named.append(part)
        kind = mime.kind_of(part.media_type, part.file_name and headers.decode(part.file_name, self.charset))
        if kind == "message/rfc822" or (part.is_attachment and kind not in _WRAPPERS):
            self._attached.append((part, kind, texts))
        else:
            self._read(part, kind, texts)

    def _read(self, part: Part, kind: str, texts: list[str]) -> None:
        if kind.startswith("multipart/") and (children := self._splitter.children(part)):
            self._multipart(part, children, texts)
        elif kind in ("message/rfc822", mime.SIGNED_ENTITY):
            _, inner = self._splitter.enclosed(part, Span.of(self._data(part)) if part.decoder else part.body)
            texts.append(headers.decode(inner.field.get("subject", ""), self.charset))
            self._visit(inner, texts)
        elif kind in mime.FORMATS:
            self._other_format(part, kind, texts)
        elif kind == "text/html":
            self._html(part, texts)
        elif kind.startswith(("text/", "multipart/", "message/")):
            most = limits.ATTACHED_TEXT_BYTES if part.is_attachment else limits.TEXT_BYTES
            self._plain(part, self._data(part, most), texts)
        else:
            self.unread.append(part.body)

    def _multipart(self, part: Part, children: list[Part], texts: list[str]) -> None:
        self.unread += mime.margins(part, children)
        if part.media_type == "multipart/alternative":
            self._alternatives(children, texts)
            return
        root = _root(part, children) if part.media_type == "multipart/related" else None
        for child in children:
            # The other parts of a related set are there for its root to use, and do not show by themselves.
            self._visit(child, texts if root is None or child is root or child.is_attachment else self.doubtful)

    def _alternatives(self, children: list[Part], texts: list[str]) -> None:
        """A reader shows the last one that it can, which an invitation's calendar part is not."""
        by_preference = sorted(children, key=lambda child: child.media_type.startswith(_BODY_TYPES))
        for child in reversed(by_preference):
            count, unseen = len(texts), (self.images, self.hidden_characters)
            self._visit(child, texts)
            if any(map(str.strip, texts[count:])) or unseen != (self.images, self.hidden_characters):
                texts = self.doubtful

    def _other_format(self, part: Part, kind: str, texts: list[str]) -> None:
        # A signed mail cannot be read in part.
        if kind == "application/pkcs7-mime":
            data = self._data(part)
        else:
            data = self._data(part, self._left.slow_format_bytes)
            self._left.slow_format_bytes = max(self._left.slow_format_bytes - (part.body.end - part.body.start), 0)
        parts = mime.unpack(kind, data, part.parameters.get("charset", "")) if data else []
        if parts is None and part.media_type.startswith("text/"):
            self._plain(part, data, texts)
        for inner in self._splitter.adopted(part, parts or []):
            self._visit(inner, texts)

    def _plain(self, part: Part, data: bytes, texts: list[str]) -> None:
        data, files = mime.split_uuencoded(data)
        text = self._decode(data, part.parameters.get("charset", ""))
        texts.append(_unflowed(text) if part.parameters.get("delsp", "").lower() == "yes" else text)
        if texts is self.shown:
            self._note_links(["http" + link for link in _LINK_IN_TEXT.findall(texts[-1], 0, limits.TEXT_CHARACTERS)])
        for file in self._splitter.adopted(part, starmap(mime.untyped_file, files)):
            self._visit(file, texts)

    def _note_links(self, written: list[str]) -> None:
        self.link_hosts += _hosts_of(written)
        for link in written:
            # A target that is not escaped is among the words already.
            if "%" in link or "-3A__" in link:
                self.markup.update("link:" + host for host in _wrapped_hosts(link))

    def _html(self, part: Part, texts: list[str]) -> None:
        from nbspam.mail.html import Page

        data, label = self._data(part), part.parameters.get("charset", "")
        if not charsets.codec_of(label) and (meta := re.search(_META_CHARSET, data[:2_000])):
            label = meta[1].decode()
        if len(data) > self._left.text_bytes:
            data = re.sub(_INLINE_PICTURE, b"", data)
        page = Page(self._decode(data, label), self._left)
        hidden = "".join(page.doubtful)
        texts.append("".join(page.shown))
        self.doubtful.append(hidden)
        hosts = _hosts_of(page.links, page.base) + [host for link in page.links for host in _wrapped_hosts(link)]
        self.markup.update([f"<{tag}>" for tag in page.tags], ["link:" + host for host in hosts])
        if texts is not self.shown:
            self.doubtful += page.alt
            return
        self.alt += page.alt
        self.attributes |= page.attributes
        self.link_hosts += _hosts_of(page.anchors, page.base)
        self.images += page.images
        self.hidden_characters += len("".join(hidden[: limits.TEXT_CHARACTERS].split()))

    def _data(self, part: Part, most: int | None = None) -> bytes:
        """As much of a part's body as the limits leave room for, with its transfer encoding undone."""
        data, start, end = part.body
        stop = min(end, start + self._left.encoded_bytes, end if most is None else start + most)
        self._left.encoded_bytes -= stop - start
        if stop < end:
            self.unread.append(Span(data, stop, end))
        return decoder(data[start:stop]) if (decoder := part.decoder) else data[start:stop]

    def _decode(self, data: bytes, label: str) -> str:
        data = data[: self._left.text_bytes]
        self._left.text_bytes -= len(data)
        text, codec = charsets.decode_and_detect(data, label)
        if not self.charset and not text.isascii() and not codec.startswith("utf"):
            self.charset = codec
        return text


def _root(related: Part, children: list[Part]) -> Part:
    """The part that `start` names, or else the first that can be shown."""
    start = related.parameters.get("start")
    named = (child for child in children if child.field.get("content-id", "").strip() == start)
    showable = (child for child in children if child.media_type.startswith(("text/html", "multipart/")))
    return next(named, None) or next(showable, children[0])


def _unflowed(text: str) -> str:
    """Join lines as delsp=yes asks: a space at the end of one goes, and so do the quote marks of the next."""
    *lines, rest = text.split("\n", limits.TEXT_CHARACTERS)
    pieces, open_depth = [], None
    for line in (*lines, rest):
        line = line.removesuffix("\r")
        unquoted = line.lstrip(">")
        depth = len(line) - len(unquoted)
        piece = unquoted.removeprefix(" ") if depth == open_depth else "\n" + line
        pieces.append(piece.removesuffix(" "))
        open_depth = depth if piece.endswith(" ") and unquoted != " " else None
    return "".join(pieces)


def _hosts_of(links: Iterable[str], base: str = "") -> list[str]:
    """The host of each link that has one. `base` is the link that relative ones start from."""
    home = _HOST.match(base, 0, _HOST_CHARACTERS)
    hosts = []
    for link in filter(None, links):
        found = _HOST.match(start := link[:_HOST_CHARACTERS])
        if not found and ":" not in start.partition("/")[0].partition(".")[0] and start[0] != "#":
            found = home or re.match(_BARE_HOST, start)
        if found:
            hosts.append(found[1].lower())
    return hosts


def _wrapped_hosts(link: str) -> list[str]:
    """Where a link goes on to, if it is a redirect or a link scanner's, and carries its target along."""
    rest = link[len("https://") : _LONGEST_LINK]
    if not ("http" in (lower := rest.lower()) or "url=" in lower or "domain=" in lower or "ahr0c" in lower):
        return []
    # Each wrapper escapes the link once more.
    for _ in range(_MOST_WRAPPERS):
        rest = re.sub(r"%([0-7][0-9A-Fa-f])", lambda escape: chr(int(escape[1], 16)), rest)
    # "aHR0c" is how "http" starts in base64.
    rest = re.sub(r"aHR0c[A-Za-z0-9]++", lambda code: headers.from_base64(code[0].encode()).decode("latin-1"), rest)
    return [inner.lower().replace("-2d", "-") for inner in re.findall(_INNER_HOST, rest)]
