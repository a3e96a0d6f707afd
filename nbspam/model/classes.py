"""From labels as people write them to classes, and which class is spam."""

import os
import unicodedata
from collections.abc import Iterable, Sequence

from nbspam import charsets
from nbspam.errors import DataError

SPAM_NAMES = ("spam", "junk", "垃圾", "垃圾邮件", "垃圾短信")
UNSURE = "unsure"


def identity(label: str) -> str:
    """Labels with one identity are one class."""
    folded = _folded(label)
    return "spam" if folded in SPAM_NAMES else folded


def _folded(label: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", _as_text(label)).casefold().split())
    # pandas writes a column of 0 and 1 like this.
    return {"0.0": "0", "1.0": "1"}.get(folded, folded)


def _as_text(label: str) -> str:
    """A folder that was unpacked from a Windows archive may have a name in GBK."""
    return label if label.isprintable() else charsets.decode(os.fsencode(label))


def name_classes(labels: Iterable[str]) -> dict[str, str]:
    """The class name for each label. It does not depend on the order of the labels."""
    spellings: dict[str, set[str]] = {}
    for label in set(labels):
        spellings.setdefault(identity(label), set()).add(label)
    if UNSURE in spellings or "" in spellings:
        raise DataError(f'a class needs a name, and "{UNSURE}" is taken by the verdict. Give the class another one.')
    return {label: _name(group) for group in spellings.values() for label in group}


def _name(spellings: set[str]) -> str:
    folded = min(map(_folded, spellings))
    if len(spellings) > 1 or folded in ("spam", "ham"):
        return next((name for name in SPAM_NAMES if name in map(_folded, spellings)), folded)
    return " ".join(_as_text(min(spellings)).split())


def find_class(classes: Sequence[str], label: str) -> int | None:
    wanted = identity(label)
    return next((index for index, name in enumerate(classes) if identity(name) == wanted), None)


def spam_class(classes: Sequence[str], spam_label: str | None) -> int | None:
    if spam_label is not None:
        return find_class(classes, spam_label)
    return find_class(classes, "1" if sorted(map(identity, classes)) == ["0", "1"] else "spam")


def resolve(classes: Sequence[str], spam_label: str | None, label: str) -> int | None:
    """The class that a user means: any name for spam stands for the spam class."""
    found = find_class(classes, label)
    return spam_class(classes, spam_label) if found is None and identity(label) == "spam" else found
