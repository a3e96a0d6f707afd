"""What a message's coming, moving and staying mean. These rules touch no mailbox, model or file.

A lesson needs a person's act, or evidence that does not come from a filter. So a move into or out of Junk is a
correction, mail that someone wrote, answered, archived, read or keeps getting is good, and lying in Junk says nothing.
"""

from collections import Counter
from typing import NamedTuple

from nbspam.sources.folders import Role
from nbspam.sources.mailbox import Flag
from nbspam.store.state import Copy, Record

SPAM, HAM, UNSURE = "spam", "ham", "unsure"
ROLE_OF = {SPAM: Role.JUNK, UNSURE: Role.UNSURE, HAM: Role.INBOX}
CORRECTION, TRAINING = "correction", "training"

# By then most people have seen a message, and would have moved it if it lay in the wrong place.
SETTLING_SECONDS = 3 * 24 * 3600
# Spam seldom repeats an address, and a newsletter does. So many kept messages show a sender who recurs.
RECURRING_MESSAGES = 3
# A program that moves by copy and delete does both within this time, and to a few messages at most while nbspam looks.
# Otherwise the two are apart, as when the inbox is restored from a backup and Junk is emptied.
_MOVE_SECONDS = 15 * 60
_MOST_HALF_MOVES = 5
_LONG_AGO = 0.0

# A view of all mail is not among these: on Gmail and Proton, deleted mail shows there too.
_KEEPING = (Role.INBOX, Role.KEPT, Role.SENT)


class Sighting(NamedTuple):
    """What a newly found copy of a message tells."""

    identity: str
    copy: Copy
    role: Role
    is_backlog: bool
    """It may have been there all along."""
    routes: tuple[str, ...]
    """A digest of each Received field, from the top."""
    sender: str
    """Empty for a forgery."""
    message_id: str
    was_stamped_beyond_doubt: bool | None
    """None unless `nbspam filter` called it spam on delivery."""


class Move(NamedTuple):
    """The roles of the folders that a message's copies lay in at the last pass, and lie in now."""

    before: Counter[Role]
    after: Counter[Role]
    is_by_hand: bool
    """Not where a folder was renamed or restored."""

    def entered(self, *roles: Role) -> bool:
        return sum(self.after[role] - self.before[role] for role in roles) > 0


def first_record(sighting: Sighting, roles: Counter[Role], now: float) -> Record:
    """Nobody is known to have put it where it is, so it teaches nothing yet, unless the user has just sent it."""
    label = next((label for label, role in ROLE_OF.items() if roles[role]), HAM)
    route = sighting.routes[0] if sighting.routes else ""
    return Record(
        sighting.identity,
        label,
        now,
        route,
        sighting.sender,
        sighting.message_id,
        lesson=TRAINING if label == HAM and roles[Role.SENT] and not sighting.is_backlog else "",
        settles_at=(now if sighting.is_backlog else sighting.copy.arrival) + SETTLING_SECONDS,
        is_unconfirmed=label == SPAM and sighting.was_stamped_beyond_doubt is False,
    )


def is_delivered_again(record: Record, sighting: Sighting) -> bool:
    return bool(record.route and sighting.routes) and set(record.route.split()).isdisjoint(sighting.routes)


def with_deliveries(record: Record, sightings: list[Sighting]) -> Record:
    """Remember each delivery, so that a later move of that copy is not taken for yet another one."""
    for sighting in sightings:
        if is_delivered_again(record, sighting):
            record = record._replace(route=f"{record.route} {sighting.routes[0]}")
    return record


def filed(record: Record, label: str, key: str, is_beyond_doubt: bool, now: float) -> Record:
    """nbspam's own move teaches nothing. What it brings back to the inbox may yet show itself good, like any mail."""
    record = _relabelled(record, label, teaches=False)._replace(filed_from=key)
    if label == HAM:
        return record._replace(settles_at=now + SETTLING_SECONDS, is_rescued=True, is_unconfirmed=False)
    return record._replace(is_unconfirmed=not is_beyond_doubt)


def moved(record: Record, move: Move, now: float) -> Record:
    if record.label != SPAM and move.entered(Role.JUNK):
        return _relabelled(record, SPAM, teaches=move.is_by_hand and bool(record.label))
    if record.label != UNSURE and move.entered(Role.UNSURE):
        return _relabelled(record, UNSURE, teaches=False)
    if record.label in (SPAM, UNSURE):
        return _taken_out(record, move, now)
    if record.settles_at is None or not move.is_by_hand:
        return record
    if move.entered(Role.SENT) or (move.before[Role.INBOX] and move.entered(Role.KEPT)):
        return to_train_on(record)
    # It has gone from the inbox to no folder, so it was deleted, whichever views still show it.
    return record._replace(settles_at=None) if move.before[Role.INBOX] and not move.after[Role.INBOX] else record


def _taken_out(record: Record, move: Move, now: float) -> Record:
    """A rescue has two halves, which one pass may not both see: a copy comes out, and the one inside goes."""
    role, has_come_out = ROLE_OF[record.label], move.entered(*_KEEPING)
    if move.after[role] or not is_kept(move.after):
        is_half = has_come_out or move.before[role] > move.after[role]
        return record._replace(half_moved_at=now if move.is_by_hand else _LONG_AGO) if is_half else record
    if record.half_moved_at is None or (has_come_out and move.before[role]):
        return _relabelled(record, HAM, teaches=move.is_by_hand) if has_come_out else record
    return _relabelled(record, HAM, teaches=move.is_by_hand and abs(now - record.half_moved_at) < _MOVE_SECONDS)


def without_mass_moves(records: list[Record], now: float) -> list[Record]:
    if sum(record.half_moved_at == now for record in records) <= _MOST_HALF_MOVES:
        return records
    return [record._replace(half_moved_at=_LONG_AGO) if record.half_moved_at == now else record for record in records]


def _relabelled(record: Record, label: str, teaches: bool) -> Record:
    record = record._replace(label=label, lesson="", settles_at=None, half_moved_at=None)
    return record._replace(lesson=CORRECTION, is_rescued=label == HAM, is_unconfirmed=False) if teaches else record


def is_kept(roles: Counter[Role]) -> bool:
    return any(roles[role] for role in _KEEPING)


def is_good(roles: Counter[Role], flags: set[Flag], *, recurs: bool, has_settled: bool) -> bool:
    """Whether a message that has stayed out of Junk shows that the user wants it."""
    if roles[Role.SENT] or Flag.ANSWERED in flags:
        return True
    # Of being kept, being read and a sender who recurs, each alone also holds for some spam.
    return has_settled and is_kept(roles) + (Flag.SEEN in flags) + recurs >= 2


def to_train_on(record: Record) -> Record:
    return record._replace(lesson=record.lesson or TRAINING, settles_at=None)
