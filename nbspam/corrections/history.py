"""List a model's corrections, and take some back."""

import re
from collections.abc import Sequence
from datetime import datetime
from time import time
from typing import NamedTuple

from nbspam.bayes.data import ModelData
from nbspam.errors import UsageError, listed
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
    """None if the message was forgotten."""
    sender: str
    subject: str

    @staticmethod
    def of(correction: Correction) -> "Event":
        when = datetime.fromtimestamp(correction.time).astimezone().isoformat(timespec="seconds")
        return Event(correction.id, when, correction.label, correction.sender, correction.subject)


def history(model: Path | None = None) -> list[Event]:
    """The corrections, newest first."""
    stored = read(model_path(model))
    corrections = journal.from_columns(stored.journal, with_messages=False) if isinstance(stored, ModelData) else []
    return [Event.of(correction) for correction in reversed(corrections) if correction.kind != OBSERVED]


def undo(*ids: str, since: str | None = None, model: Path | None = None, jobs: int | None = 1) -> list[Event]:
    """Take back the corrections with these ids, or all from a time on. Returns them, newest first."""
    from nbspam.corrections.learning import editing

    if bool(ids) == (since is not None):
        raise UsageError("name the corrections by the ids that nbspam history shows, or else with --since.")
    start = None if since is None else _moment(since)
    with editing(model_path(model), jobs=jobs) as edit:
        corrections = [correction for correction in edit.journal if correction.kind != OBSERVED]
        undone = (
            _with_ids(corrections, ids) if start is None else [entry for entry in corrections if entry.time >= start]
        )
        if gone := {correction.id for correction in undone}:
            staying = [correction for correction in edit.journal if correction.id not in gone]
            # The counts of these lie in the trained layer, and a later correction of the message has subtracted them.
            merged = {correction.digest: correction for correction in undone if correction.kind == MERGED}
            if later := [correction.id for correction in staying if correction.digest in merged]:
                raise UsageError(f"{listed(later)} corrects the same message again. Undo both together.")
            edit.set_journal(staying)
            edit.erase_trained(merged.values())
    return list(map(Event.of, reversed(undone)))


def _with_ids(corrections: list[Correction], ids: Sequence[str]) -> list[Correction]:
    wanted = {str(id).strip().lower() for id in ids}
    found = [correction for correction in corrections if correction.id in wanted]
    if missing := sorted(wanted - {correction.id for correction in found}):
        raise UsageError(f"no correction has the id {listed(missing)}, so nothing was undone. See nbspam history.")
    return found


def _moment(text: str) -> float:
    """A date or a time, which is local unless it has an offset; or a span back from now."""
    text = {"today": f"{datetime.now():%F}", "yesterday": f"{datetime.fromtimestamp(time() - 86_400):%F}"}.get(
        text, text
    )
    units = "s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?"
    if span := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({units})(?: ago)?", text.strip()):
        return time() - float(span[1]) * _SECONDS[span[2][0]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f'--since takes a time such as "2027-01-31 14:00" or a span such as 2h, not "{text}".'
        ) from None
