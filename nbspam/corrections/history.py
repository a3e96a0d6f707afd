"""List a model's corrections, and take some back."""

import re
from collections.abc import Sequence
from datetime import datetime
from heapq import merge
from time import time
from typing import NamedTuple

from nbspam.bayes.data import ModelData, Rule
from nbspam.errors import UsageError, listed
from nbspam.mail.tokens import key_of
from nbspam.store import journal
from nbspam.store.files import Path, model_path
from nbspam.store.journal import MERGED, OBSERVED, Correction
from nbspam.store.loading import read

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


class Event(NamedTuple):
    id: str
    time: str
    """In ISO 8601, with the local offset."""
    label: str | None
    """None if the message was forgotten. For an entry of the lists it is "allow", "block" or "unlist"."""
    sender: str
    subject: str
    overruled: str | None = None
    """The label that the model gave the message until then, where that is known."""
    overruled_log_odds: float | None = None

    @staticmethod
    def of(correction: Correction) -> "Event":
        when = datetime.fromtimestamp(correction.time).astimezone().isoformat(timespec="seconds")
        facts = correction.id, when, correction.label, correction.sender, correction.subject
        return Event(*facts, *(correction.overruled or (None, None)))


def history(model: Path | None = None, *, since: str | None = None) -> list[Event]:
    """The corrections, newest first. With `since`, those that `undo` would take back."""
    stored = read(model_path(model))
    entries = _entries(stored) if isinstance(stored, ModelData) else []
    return list(map(Event.of, reversed(entries if since is None else _since(entries, _moment(since)))))


def undo(*ids: str, since: str | None = None, model: Path | None = None, jobs: int | None = 1) -> list[Event]:
    """Take back the corrections with these ids, or all from a time on. Returns them, newest first."""
    from nbspam.corrections.learning import editing

    if bool(ids) == (since is not None):
        raise UsageError("name the corrections by the ids that nbspam history shows, or else with --since.")
    start = None if since is None else _moment(since)
    with editing(model_path(model), jobs=jobs) as edit:
        entries = _entries(edit.model.data)
        undone = _with_ids(entries, ids) if start is None else _since(entries, start)
        gone = {entry.id for entry in undone}
        if len(staying := [entry for entry in edit.journal if entry.id not in gone]) < len(edit.journal):
            # The counts of these lie in the trained layer, and a later correction of the message has subtracted them.
            merged = {entry.digest: entry for entry in edit.journal if entry.id in gone and entry.kind == MERGED}
            if later := [correction.id for correction in staying if correction.digest in merged]:
                raise UsageError(f"{listed(later)} corrects the same message again. Undo both together.")
            edit.set_journal(staying)
            edit.erase_trained(merged.values())
        data = edit.model.data
        if len(rules := [rule for rule in data.rules if _as_entry(rule).id not in gone]) < len(data.rules):
            edit.set_data(data._replace(rules=rules))
    return list(map(Event.of, reversed(undone)))


def _entries(data: ModelData) -> list[Correction]:
    """What the user has told the model, oldest first. Corrections keep their order, even if the clock did not."""
    corrections = (entry for entry in journal.from_columns(data.journal, with_messages=False) if entry.kind != OBSERVED)
    return list(merge(corrections, map(_as_entry, data.rules), key=lambda entry: entry.time))


def _as_entry(rule: Rule) -> Correction:
    return Correction(key_of(rule.entry), rule.action, rule.time, sender=rule.entry)


def _since(corrections: list[Correction], start: float) -> list[Correction]:
    """What was taught while the clock ran ahead is not recent, however late its time."""
    return [correction for correction in corrections if start <= correction.time <= time() + 60]


def _with_ids(corrections: list[Correction], ids: Sequence[str]) -> list[Correction]:
    wanted = {str(id).strip().lower() for id in ids}
    found = [correction for correction in corrections if correction.id in wanted]
    if missing := sorted(wanted - {correction.id for correction in found}):
        raise UsageError(f"no correction has the id {listed(missing)}, so nothing was undone. See nbspam history.")
    return found


def _moment(text: str) -> float:
    """A date or a time, which is local unless it has an offset; or a span back from now."""
    days = {"today": f"{datetime.now():%F}", "yesterday": f"{datetime.fromtimestamp(time() - 86_400):%F}"}
    text = days.get(text, text)
    units = "s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?"
    if span := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({units})(?: ago)?", text.strip()):
        return time() - float(span[1]) * _SECONDS[span[2][0]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f'--since takes a time such as "2027-01-31 14:00" or a span such as 2h, not "{text}".'
        ) from None
