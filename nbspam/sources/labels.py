"""Which labels mean the same class, and which class is spam."""

import os
import unicodedata
from collections.abc import Sequence

from nbspam import charsets

SPAM_NAMES = ("spam", "junk", "垃圾", "垃圾邮件", "垃圾短信")


def class_key(label: str) -> str:
    """Labels with one key are one class."""
    folded = fold(label)
    return "spam" if folded in SPAM_NAMES else folded


def fold(label: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", as_text(label)).casefold().split())
    # pandas writes a column of 0 and 1 like this.
    return {"0.0": "0", "1.0": "1"}.get(folded, folded)


def as_text(label: str) -> str:
    """A folder that was unpacked from a Windows archive may have a name in GBK."""
    return label if label.isprintable() else charsets.decode(os.fsencode(label))


def find_class(classes: Sequence[str], label: str) -> int | None:
    wanted = class_key(label)
    return next((index for index, name in enumerate(classes) if class_key(name) == wanted), None)


def spam_name(classes: Sequence[str], spam_label: str | None) -> str | None:
    return None if (number := spam_class(classes, spam_label)) is None else classes[number]


def spam_class(classes: Sequence[str], spam_label: str | None) -> int | None:
    if spam_label is not None:
        return find_class(classes, spam_label)
    return find_class(classes, "1" if sorted(map(class_key, classes)) == ["0", "1"] else "spam")
