"""What `serve --users` has judged for each user: a file for each day, with a label and a user on each line."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from nbspam.bayes.settings import JUNK_BAR
from nbspam.bayes.verdict import probability
from nbspam.corrections.history import history
from nbspam.labels import spam_class
from nbspam.store.files import is_vacant
from nbspam.store.state import KEPT_DAYS

# No user's model starts with a dot.
_FOLDER = ".counts"
_BYTES_A_DAY = 2**26


def count_verdict(model: str, label: str) -> None:
    """A short append is never split, so the workers need no lock. No verdict fails for want of its count."""
    users, name = os.path.split(model)
    with suppress(OSError):
        if not os.path.exists(path := f"{users}/{_FOLDER}/{date.today()}"):
            for folder in (users, os.path.dirname(path)):
                os.makedirs(folder, mode=0o700, exist_ok=True)
            for old in (file for file in Path(users, _FOLDER).glob("????-??-??") if _age(file.name) >= KEPT_DAYS):
                old.unlink(missing_ok=True)
        with open(path, "ab", buffering=0) as file:
            if file.tell() < _BYTES_A_DAY:
                file.write(f"{label} {name}\n".encode())


def counts_by_user(users: str) -> dict[str, dict[int, Counter[str]]]:
    """For each user, by how many days ago. The mistakes are the corrections in the user's model."""
    counts = defaultdict[str, dict[int, Counter[str]]](lambda: defaultdict(Counter))
    for path in Path(users, _FOLDER).glob("????-??-??"):
        for line, times in Counter(path.read_text("utf-8", "replace").splitlines()).items():
            label, _, name = line.partition(" ")
            counts[name][_age(path.name)].update({"arrived": times, label: times})
    for name, by_age in counts.items():
        for event in [] if is_vacant(model := os.path.join(users, name)) else history(model):
            if event.label and event.overruled_log_odds is not None:
                is_spam = spam_class([event.label], None) == 0
                was_wrong = is_spam != (probability(event.overruled_log_odds) >= JUNK_BAR)
                by_age[_age(event.time[:10])]["missed" if is_spam else "rescued"] += was_wrong
    return {unquote(name.removesuffix(".npz")): counts[name] for name in sorted(counts)}


def _age(day: str) -> int:
    return (date.today() - date.fromisoformat(day)).days
