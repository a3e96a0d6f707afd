"""The addresses and domains that the user allows or blocks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from unicodedata import normalize

from nbspam.bayes.data import Rule
from nbspam.bayes.senders import UNLIST, list_entries, spelled
from nbspam.bayes.settings import Settings
from nbspam.errors import UsageError
from nbspam.store.files import is_vacant
from nbspam.store.loading import load_text_model

_ENTRY = r"[\w.!#$%&'*+/=?^`{|}~-]{0,64}@(?:(?!-)[a-z0-9-]{1,63}\.)+[a-z][a-z0-9-]{1,62}"


def entries_of(action: str, path: str) -> list[str]:
    """The model's own, without those of its base."""
    rules = () if is_vacant(path) else load_text_model(path).data.rules
    return sorted(entry for entry, own in list_entries(rules).items() if own == action)


def change_list(action: str, typed: Sequence[str], path: str, *, base: str | None, remove: bool) -> list[str]:
    """Put entries on the list for ALLOW or BLOCK, or take them off: all or none. Returns them as they are stored."""
    from nbspam.corrections.learning import editing

    entries = list(dict.fromkeys(map(_entry, typed)))
    with editing(path, if_missing=None if remove else Settings(), base=base) as edit:
        data, now = edit.model.data, edit.now()
        if edit.model.spam is None and len(edit.model.classes) > 1:
            raise UsageError(f"{action} needs a model with a spam class. Train with --spam-label.")
        missing = [entry for entry in entries if list_entries(data.rules).get(entry) != action]
        if remove and missing:
            raise UsageError(f"{missing[0]} is not on the list, so nothing was removed. See nbspam {action}.")
        if new := [Rule(now, UNLIST if remove else action, entry) for entry in (entries if remove else missing)]:
            edit.set_data(data._replace(rules=[*data.rules, *new]))
    return entries


def _entry(typed: str) -> str:
    """An address may be pasted with its name, and typed with a Chinese keyboard's full-width signs."""
    text = normalize("NFKC", typed).strip().lower().removeprefix("mailto:")
    if named := re.fullmatch(r"[^<>]*<([^<>]+)>", text):
        text = named[1]
    name, at, domain = text.rpartition("@")
    with suppress(UnicodeError):
        if re.fullmatch(_ENTRY, name + at + domain.encode("idna").decode()):
            return spelled(("" if name == "*" else name) + at + domain)
    raise UsageError(f'"{typed}" is neither an address nor a domain. Write ann@example.org or @example.org.')
