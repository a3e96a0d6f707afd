"""From labels as people write them to classes, and which class is spam."""

import os
import unicodedata
from collections.abc import Iterable, Sequence

from nbspam import charsets
from nbspam.errors import DataError, UsageError

SPAM_NAMES = ("spam", "junk", "垃圾", "垃圾邮件", "垃圾短信")
# The verdict below --min-confidence, which no class may be called.
UNSURE = "unsure"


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


def name_classes(labels: Iterable[str]) -> dict[str, str]:
    """The class name for each label. It does not depend on the order of the labels."""
    spellings: dict[str, set[str]] = {}
    keys = {label: class_key(label) for label in set(labels)}
    in_use = set(keys.values())
    for label, key in keys.items():
        # Beside "spam", "spam." is a slip of the hand.
        spellings.setdefault(bare if (bare := key.rstrip(".。")) in in_use else key, set()).add(label)
    if UNSURE in spellings or "" in spellings:
        raise DataError(f'a class needs a name, and "{UNSURE}" is taken by the verdict. Give the class another one.')
    return {label: _name(group) for group in spellings.values() for label in group}


def _name(spellings: set[str]) -> str:
    folded = min(map(fold, spellings))
    if len(spellings) > 1 or folded in ("spam", "ham"):
        return next((name for name in SPAM_NAMES if name in map(fold, spellings)), folded)
    return " ".join(as_text(min(spellings)).split())


def resolve(classes: Sequence[str], spam_label: str | None, label: str) -> int | None:
    """The class that a user means: any name for spam stands for the spam class."""
    found = find_class(classes, label)
    return spam_class(classes, spam_label) if found is None and class_key(label) == "spam" else found


def check_is_no_path(label: str) -> None:
    if "/" in label or os.sep in label or label.endswith((".eml", ".mbox")):
        raise UsageError(f'"{label}" looks like a path. The label comes first, as in: nbspam learn spam PATH')
