"""From labels as people write them to classes, and which class is spam."""

from collections.abc import Iterable, Sequence

from nbspam.errors import DataError
from nbspam.sources.labels import SPAM_NAMES, as_text, find_class, fold, identity, spam_class

__all__ = ["UNSURE", "find_class", "identity", "name_classes", "resolve", "spam_class"]

UNSURE = "unsure"


def name_classes(labels: Iterable[str]) -> dict[str, str]:
    """The class name for each label. It does not depend on the order of the labels."""
    spellings: dict[str, set[str]] = {}
    for label in set(labels):
        spellings.setdefault(identity(label), set()).add(label)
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
    return spam_class(classes, spam_label) if found is None and identity(label) == "spam" else found
