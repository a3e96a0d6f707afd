"""The names and addresses in a field such as From or To.

`email.utils` does this too, but takes longer to import than a message takes to classify.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ADDRESS = r'[^\s"(),:;<>@]++@[^\s"(),:;<>@]++'
_USUAL_FORMS = re.compile(rf'\s*+(?:(?:"([^"\\]*+)"\s*+|([^"(),:;<>]*+))<({_ADDRESS})>|({_ADDRESS}))\s*+')
_TOKEN = r'(?s)=\?[^?\s]*+\?[bqBQ]\?[^?]*+\?=|\\.|[^"(),:;<>\\=]++|.'


class Mailbox(NamedTuple):
    name: str
    """The display name, not yet decoded."""
    address: str
    """In lower case. Empty if there is only a name."""


def mailboxes(value: str) -> list[Mailbox]:
    """An address inside a quoted name, an encoded word or a comment is part of the name, as a mail reader has it."""
    if usual := _USUAL_FORMS.fullmatch(value):
        return [Mailbox(usual[1] or usual[2] or "", (usual[3] or usual[4]).lower())]
    found = []
    tokens: list[str] = []
    for token in _tokens(value):
        if token in ",;":
            found.append(_mailbox(tokens))
            tokens = []
        else:
            tokens.append(token)
    return [mailbox for mailbox in (*found, _mailbox(tokens)) if any(mailbox)]


def sole_address(value: str) -> str:
    """Empty if the field has several, since mail readers differ in which of them they show."""
    found = [mailbox.address for mailbox in mailboxes(value) if mailbox.address]
    return found[0] if len(found) == 1 else ""


def _tokens(value: str) -> Iterator[str]:
    """A quoted string or a comment is one token, which keeps its opening character but not its closing one."""
    tokens = iter(re.findall(_TOKEN, value))
    for token in tokens:
        if token in '"(':
            inside, depth = [token], 1
            for inner in tokens:
                depth += -(inner == '"') if token == '"' else (inner == "(") - (inner == ")")
                if not depth:
                    break
                inside.append(inner.removeprefix("\\"))
            token = "".join(inside)
        yield token


def _mailbox(tokens: list[str]) -> Mailbox:
    if "<" in tokens:
        start = len(tokens) - tokens[::-1].index("<")
        name, spec = tokens[: start - 1], tokens[start:]
        spec = spec[: spec.index(">")] if ">" in spec else spec
    else:
        name, spec = [token for token in tokens if token[0] == "("], tokens
    bare = "".join(token for token in spec if token[0] not in '"(' and not token.startswith("=?"))
    address = re.search(rf'(?<![^\s"(),:;<>@]){_ADDRESS}', bare)
    words = (token[1:] if token[0] in '"(' else token for token in (name if address else tokens))
    return Mailbox("".join(words).strip(), address[0].lower() if address else "")
