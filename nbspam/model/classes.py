"""From labels as people write them to classes, and which class is spam."""

from collections.abc import Iterable, Sequence

from nbspam.errors import DataError
from nbspam.sources.labels import SPAM_NAMES, as_text, class_key, find_class, fold, spam_class, spam_name

__all__ = ["UNSURE", "class_key", "find_class", "name_classes", "resolve", "spam_class", "spam_name"]

UNSURE = "unsure"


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
