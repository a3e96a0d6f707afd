"""What a message's appearing, moving and staying mean. These rules touch no mailbox, model or file."""

from collections import Counter
from typing import NamedTuple

from nbspam.sources.folders import Role
from nbspam.store.state import Copy, Record

SPAM, HAM, UNSURE = "spam", "ham", "unsure"
ROLE_OF = {SPAM: Role.JUNK, UNSURE: Role.UNSURE}
CORRECTION, TRAINING = "correction", "training"

# By then most people have seen a message, and would have moved it if it lay in the wrong place.
SETTLING_SECONDS = 3 * 24 * 3600

# Someone who looks through Junk is taken to look this far back.
_LOOKED_BACK_SECONDS = 30 * 24 * 3600

_OUT_OF_JUNK = (Role.INBOX, Role.KEPT, Role.SENT, Role.DRAFTS)


class Sighting(NamedTuple):
    """What a newly found copy of a message tells."""

    identity: str
    copy: Copy
    role: Role
    is_backlog: bool
    """It may have been there all along."""
    routes: tuple[str, ...]
    """A digest of each Received field, from the top."""
    is_seen: bool
    was_stamped_beyond_doubt: bool | None
    """None unless `nbspam filter` called it spam on delivery."""


class Move(NamedTuple):
    """The roles of the folders that a message's copies lay in at the last run, and lie in now."""

    before: Counter[Role]
    after: Counter[Role]
    is_renaming: bool = False
    """It has turned up in a new folder just as another folder went."""

    def entered(self, *roles: Role) -> bool:
        return sum(self.after[role] - self.before[role] for role in roles) > 0


def already_there(sighting: Sighting, roles: Counter[Role], now: float) -> Record:
    """Mail from before sorting began. Nobody is known to have checked it, so its age counts from now."""
    record = _first_record(sighting, roles, now)
    # After the state is lost, this Junk holds nbspam's own moves, and there is no telling which.
    return record._replace(wait=None if record.label != HAM else now - sighting.copy.arrival + SETTLING_SECONDS)


def arrived(sighting: Sighting, roles: Counter[Role], now: float) -> Record:
    record = _first_record(sighting, roles, now)
    if record.label == HAM:
        return record._replace(lesson=TRAINING) if roles[Role.SENT] else record._replace(wait=SETTLING_SECONDS)
    if record.label == UNSURE:
        return record
    if sighting.was_stamped_beyond_doubt is not None:
        return filed(record, SPAM, sighting.was_stamped_beyond_doubt, sighting.copy.arrival)
    # The user junked it between two runs, or the provider's filter did. Only a person would have opened it.
    is_by_hand = sighting.is_seen and now - sighting.copy.arrival < SETTLING_SECONDS
    return record._replace(lesson=CORRECTION if is_by_hand else TRAINING)


def _first_record(sighting: Sighting, roles: Counter[Role], now: float) -> Record:
    label = next((label for label, role in ROLE_OF.items() if roles[role]), HAM)
    is_unconfirmed = label == SPAM and sighting.was_stamped_beyond_doubt is False
    route = sighting.routes[0] if sighting.routes else ""
    return Record(sighting.identity, label, sighting.copy.arrival, now, route, is_unconfirmed=is_unconfirmed)


def is_delivered_again(record: Record, sighting: Sighting) -> bool:
    return bool(record.route) and set(record.route.split()).isdisjoint(sighting.routes)


def with_deliveries(record: Record, sightings: list[Sighting]) -> Record:
    """Remember each delivery, so that a later move of that copy is not taken for yet another one."""
    for sighting in sightings:
        if sighting.routes and is_delivered_again(record, sighting):
            record = record._replace(route=f"{record.route} {sighting.routes[0]}")
    return record


def filed(record: Record, label: str, is_beyond_doubt: bool, now: float) -> Record:
    """nbspam's own move teaches nothing now. Nor does it later if there was doubt, which training would harden."""
    wait = now - record.arrival + SETTLING_SECONDS if is_beyond_doubt else None
    return record._replace(label=label, lesson="", wait=wait, has_returned=False, is_unconfirmed=not is_beyond_doubt)


def left_in_junk(record: Record, now: float, waits: bool) -> Record:
    """The user has rescued another message, and so has looked through Junk and let this one stand."""
    if record.has_returned or record.first_seen < now - _LOOKED_BACK_SECONDS:
        return record
    if record.is_unconfirmed:
        record = record._replace(is_unconfirmed=False, wait=now - record.arrival + SETTLING_SECONDS)
    return record if waits or record.wait is None else to_train_on(record)


def moved(record: Record, move: Move) -> Record:
    if record.label != SPAM and move.entered(Role.JUNK):
        return _relabelled(record, SPAM, teaches=bool(record.label) and not move.is_renaming)
    if record.label != UNSURE and move.entered(Role.UNSURE):
        return _relabelled(record, UNSURE, teaches=False)
    if record.label in ROLE_OF:
        return _after_junk(record, move)
    if record.label == HAM and not record.lesson and not move.is_renaming:
        is_archived = move.before[Role.INBOX] and is_put_away(move.after) and record.wait is not None
        if is_archived or move.entered(Role.SENT):
            return to_train_on(record)
    return record


def _after_junk(record: Record, move: Move) -> Record:
    has_returned = record.has_returned or move.entered(*_OUT_OF_JUNK)
    if move.after[ROLE_OF[record.label]]:
        return record._replace(has_returned=has_returned)
    is_out = has_returned and any(move.after[role] for role in _OUT_OF_JUNK)
    # On Gmail, mail that is archived from Spam shows only in All Mail. On other servers deleted mail shows there too.
    if is_out or (move.entered(Role.ALL) and not move.after[Role.TRASH]):
        return _relabelled(record, HAM, teaches=not move.is_renaming)
    return record._replace(has_returned=False)


def _relabelled(record: Record, label: str, teaches: bool) -> Record:
    record = record._replace(label=label, wait=None, has_returned=False, lesson="")
    return record._replace(lesson=CORRECTION, is_rescued=label == HAM, is_unconfirmed=False) if teaches else record


def is_put_away(roles: Counter[Role]) -> bool:
    """Whether it is kept somewhere other than in the inbox."""
    if roles[Role.INBOX] or roles[Role.JUNK]:
        return False
    return bool(
        roles[Role.KEPT] or roles[Role.SENT] or (roles[Role.ALL] and not roles[Role.TRASH] + roles[Role.DRAFTS])
    )


def has_settled(record: Record, roles: Counter[Role], is_seen: bool, now: float) -> bool:
    """Whether a message has stayed long enough in a place that confirms its label."""
    if record.wait is None or now < record.arrival + record.wait:
        return False
    if record.label == SPAM:
        return roles[Role.JUNK] > 0 and not record.has_returned
    return is_seen or is_put_away(roles)


def to_train_on(record: Record) -> Record:
    return record._replace(lesson=record.lesson or TRAINING, wait=None)
