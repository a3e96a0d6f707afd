"""Put a survey's findings through the rules, and note in the state the work that they call for."""

from collections import Counter, defaultdict

from nbspam.sorting import decisions
from nbspam.sorting.decisions import HAM, SPAM, Move
from nbspam.sorting.survey import Found, Survey
from nbspam.sources.mailboxes.interface import Flag, Folder, Mailbox
from nbspam.sources.roles import Role
from nbspam.store.sorting.rows import Copy, Record
from nbspam.store.sorting.state import State


def note_moves(survey: Survey, state: State, now: float) -> list[Record]:
    """Returns the records that have changed."""
    found, vanished = defaultdict[str, list[Found]](list), defaultdict[str, list[Copy]](list)
    for one in survey.found:
        found[one.sighting.identity].append(one)
    for copy in survey.vanished:
        if copy.identity:
            vanished[copy.identity].append(copy)
    _recognise_unread_mail(survey, state, found, vanished, now)
    records = [
        _noted(identity, found[identity], vanished[identity], survey, state, now) for identity in found | vanished
    ]
    changed = [
        decisions.with_deliveries(record, [one.sighting for one in found[record.identity]])
        for record in records
        if record
    ]
    state.put_records(changed)
    if any(survey.known[name].role is Role.JUNK for name in survey.lost_folders):
        # What lay in a junk folder that has gone may turn up under another folder's name, which is no rescue.
        homeless = (record for record in state.with_label(SPAM) if not state.roles_of(record.identity)[Role.JUNK])
        state.put_records(record._replace(label="", lesson="", wait=None) for record in homeless)
    return changed


def _recognise_unread_mail(
    survey: Survey, state: State, found: dict[str, list[Found]], vanished: dict[str, list[Copy]], now: float
) -> None:
    """Old mail that was never read has no identity, but a move keeps its arrival time and size."""
    unread = {(int(copy.arrival), copy.size): copy for copy in survey.vanished if copy.identity is None}
    for identity, (first, *_) in found.items() if unread else ():
        if (origin := unread.get((int(first.copy.arrival), first.copy.size))) and not state.record(identity):
            roles = Counter([survey.known[origin.folder].role])
            state.put_records([decisions.already_there(first.sighting, roles, now)])
            vanished[identity].append(origin)


def _noted(
    identity: str, found: list[Found], vanished: list[Copy], survey: Survey, state: State, now: float
) -> Record | None:
    record, after = state.record(identity), state.roles_of(identity)
    if record is None:
        return _first_noted(found, after, state, now) if found else None
    again = [one for one in found if decisions.is_delivered_again(record, one.sighting)]
    moved = [one for one in found if one not in again]
    before = after - Counter(one.role for one in moved) + Counter(survey.known[copy.folder].role for copy in vanished)
    # A copy that was waiting for its verdict still is, under its new key.
    is_waiting = any(copy.is_new for copy in vanished)
    if not record.is_rescued and (is_waiting or not vanished):
        _mark_as_new(found if is_waiting else again, state)
    is_renaming = _is_renaming(record, found, vanished, survey)
    record = record._replace(arrival=min([record.arrival, *(one.sighting.arrival for one in moved)]))
    return decisions.moved(record, Move(before, after, is_renaming))


def _first_noted(found: list[Found], roles: Counter[Role], state: State, now: float) -> Record:
    if any(one.is_backlog for one in found):
        return decisions.already_there(found[0].sighting, roles, now)
    if not roles[Role.JUNK] and not roles[Role.SENT]:
        _mark_as_new(found, state)
    telling = next((one for one in found if one.role is Role.JUNK), found[0])
    return decisions.arrived(telling.sighting, roles, now)


def _mark_as_new(found: list[Found], state: State) -> None:
    state.put_copies(one.copy._replace(is_new=True) for one in found if one.role is Role.INBOX)


def _is_renaming(record: Record, found: list[Found], vanished: list[Copy], survey: Survey) -> bool:
    is_in_new_folder = any(one.copy.folder in survey.new_folders for one in found)
    if record.label == SPAM:
        # nbspam's own last moves have no copy in the state yet, so any junk folder may have been theirs.
        is_junk_lost = any(survey.known[name].role is Role.JUNK for name in survey.lost_folders)
        return is_junk_lost and (is_in_new_folder or record.has_returned)
    return is_in_new_folder and any(copy.folder in survey.lost_folders for copy in vanished)


def note_confirmed(mailbox: Mailbox, folders: dict[str, Folder], state: State, now: float) -> None:
    """Note the mail that was answered, or has stayed long enough where it is."""
    settling = {record.identity: record for record in state.settling()}
    seen: set[str] = set()
    answered: set[str] = set()
    waiting = [copy for record in settling.values() if record.label == HAM for copy in state.copies_of(record.identity)]
    for folder in (folder for folder in folders.values() if folder.role is Role.INBOX):
        identities = {copy.key: copy.identity for copy in waiting if copy.folder == folder.name and copy.identity}
        settled = [key for key, identity in identities.items() if decisions.has_settled(settling[identity], now)]
        answered.update(identities[key] for key in mailbox.flagged(folder, identities, Flag.ANSWERED))
        seen.update(identities[key] for key in mailbox.flagged(folder, settled, Flag.SEEN))
    state.put_records(
        decisions.to_train_on(record)
        for identity, record in settling.items()
        if identity in answered or decisions.has_settled(record, now)
        if decisions.is_confirmed(
            record, state.roles_of(identity), now, is_seen=identity in seen, is_answered=identity in answered
        )
    )


def note_left_in_junk(state: State, now: float, waits: bool) -> None:
    in_junk = (record for record in state.with_label(SPAM) if record.is_unconfirmed or record.wait is not None)
    state.put_records(
        decisions.left_in_junk(record, now, waits) for record in in_junk if state.roles_of(record.identity)[Role.JUNK]
    )


def note_kept(state: State, first_seen_by: float) -> None:
    """Take the good mail that was there at that time for confirmed, without waiting for it to settle."""
    kept = (record for record in state.settling() if record.label == HAM and record.first_seen <= first_seen_by)
    for record in kept:
        roles = state.roles_of(record.identity)
        if roles[Role.INBOX] or decisions.is_put_away(roles):
            state.put_records([decisions.to_train_on(record)])
