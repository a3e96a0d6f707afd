"""One pass over a mailbox: see what has changed, learn from it, and file the new spam.

A pass first notes in the state what work the changes call for, and then does the work, striking out each piece after
it is done. Every piece can be done twice without harm, so a pass may be killed at any point.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from functools import cached_property
from typing import TYPE_CHECKING

from nbspam.bayes.settings import UNSURE_BAR
from nbspam.errors import DataError, UsageError, WriteError, listed
from nbspam.items import Item
from nbspam.sort import Action, Report, SortOptions, TooLittleKnown, TrainedOnMailbox, rules
from nbspam.sort.rules import CORRECTION, HAM, ROLE_OF, SPAM, UNSURE
from nbspam.sort.survey import Reader, Survey, newest
from nbspam.sources.folders import GOOD, Role
from nbspam.sources.mailbox import Flag, Folder, Mailbox
from nbspam.sources.opening import find_folder, with_junk, with_unsure
from nbspam.store.files import is_vacant
from nbspam.store.state import Copy, Filing, KnownFolder, Record, State

if TYPE_CHECKING:
    from nbspam.bayes.verdict import Verdict
    from nbspam.mail.message import Message
    from nbspam.store.loading import LiveModel

# With fewer messages than this in either class, nothing is moved.
FEWEST_MESSAGES = 20
# A model that began with too little does not wait for mail to settle, until it has this many of its class.
_ENOUGH_MESSAGES = 1_000
_REMEMBERED_SECONDS = 365 * 24 * 3600
_DEFAULT_JUNK = "Junk"


class ModelFile:
    """The model, which may not exist yet, and which a pass with nothing to do never opens."""

    def __init__(self, path: str, base: str | None) -> None:
        self.path, self.base = path, base

    def exists(self) -> bool:
        return bool(self.base) or not is_vacant(self.path)

    @cached_property
    def live(self) -> "LiveModel":
        from nbspam.store.loading import LiveModel

        return LiveModel(self.path, self.base)

    def sizes(self) -> dict[str, int]:
        """How many messages it has of spam, and of all else."""
        if not self.exists():
            return {SPAM: 0, HAM: 0}
        model = self.live.current()
        if model.spam is None and len(model.classes) > 1:
            raise UsageError(
                f"sort needs a spam class, and the model has {listed(model.classes)}. Train with --spam-label."
            )
        spam = 0 if model.spam is None else model.sizes[model.classes[model.spam]]
        return {SPAM: spam, HAM: sum(model.sizes.values()) - spam}


Shield = Callable[[], AbstractContextManager[object]]
"""Inside it a request to stop waits, so that it leaves no move half done or unreported."""


class Pass:
    def __init__(
        self, mailbox: Mailbox, state: State, model: ModelFile, options: SortOptions, report: Report, shield: Shield
    ) -> None:
        self._mailbox, self._state, self._model = mailbox, state, model
        self._options, self._report, self._shield = options, report, shield
        state.roll_back()
        self._folders = self._find_folders()
        self._reader = Reader(mailbox, self._folders, os.path.dirname(os.path.realpath(model.path)), report)
        self._survey = Survey(mailbox, self._folders, state, self._reader, report)
        self._filed = Counter[str]()

    def run(self) -> None:
        with closing(self._reader):
            self._survey.take()
            self._finish_interrupted_move()
            self._note_changes()
            if not self._model.exists():
                self._train()
            # Lessons that may change a verdict come first. The others must not keep spam waiting in the inbox.
            lessons = self._state.with_lessons()
            if any(record.lesson == CORRECTION or self._roles(record)[Role.SENT] for record in lessons):
                self._learn()
            faults = self._file_new_mail(has_news=bool(lessons) or not self._survey.known or self._options.all)
            self._note_settled_mail()
            self._learn()
        if faults:
            raise faults[0]

    def _find_folders(self) -> dict[str, Folder]:
        """A folder that was once named for a role keeps it, or its mail would pass for kept."""
        folders = self._mailbox.folders()
        junk, unsure = self._name_of(Role.JUNK), self._name_of(Role.UNSURE)
        folders = with_unsure(with_junk(folders, junk), unsure, junk or _DEFAULT_JUNK)
        for role, name in [(Role.JUNK, junk), (Role.UNSURE, unsure)]:
            named = find_folder(folders, name) if name else None
            self._state.set_note(role.value, named and named.name)
        return {folder.name: folder for folder in folders}

    def _name_of(self, role: Role) -> str | None:
        return (self._options.junk if role is Role.JUNK else self._options.unsure) or self._state.note(role.value)

    # What has changed

    def _note_changes(self) -> None:
        state, survey, now = self._state, self._survey, time.time()
        self._confirm_what_was_left(survey.note_moves(now), now)
        if survey.vanished:
            state.drop_records_of_deleted_mail(now - _REMEMBERED_SECONDS)
        if not survey.known:
            state.set_note("refreshed at", now)
        if self._options.all:
            self._mark_the_inbox_as_new(now)
        state.commit()

    def _confirm_what_was_left(self, changed: list[Record], now: float) -> None:
        """Whoever moves a message has gone through its folder, and agrees with what they left there."""
        junked = [record.first_seen for record in changed if record.label == SPAM and record.lesson == CORRECTION]
        is_young = bool(self._state.note("began with too little"))
        if junked and is_young and self._model.sizes()[HAM] < _ENOUGH_MESSAGES:
            self._confirm_kept_mail(max(junked))
        if any(record.label == HAM and record.lesson == CORRECTION for record in changed):
            waits = not is_young or self._model.sizes()[SPAM] >= _ENOUGH_MESSAGES
            spam = (r for r in self._state.records() if r.label == SPAM and self._roles(r)[Role.JUNK])
            self._state.put_records(rules.left_in_junk(record, now, waits) for record in spam)

    def _confirm_kept_mail(self, first_seen_by: float) -> None:
        """Take the good mail that was there at that time for confirmed, without waiting for it to settle."""
        good = (r for r in self._state.settling() if r.label == HAM and r.first_seen <= first_seen_by)
        self._state.put_records(rules.to_train_on(record) for record in good if self._copy_to_learn(record))

    def _mark_the_inbox_as_new(self, now: float) -> None:
        state = self._state
        copies = [c for name, f in self._folders.items() if f.role is Role.INBOX for c in state.copies_in(name)]
        for copy, (_, message) in self._reader.readable([copy for copy in copies if not copy.identity]):
            sighting = self._survey.sighting(copy, message)
            copies.append(sighting.copy)
            if not state.record(sighting.identity):
                state.put_records([Record(sighting.identity, HAM, copy.arrival, now)])
        for copy in copies:
            record = state.record(copy.identity) if copy.identity else None
            if record and not record.is_rescued and not record.has_returned:
                state.put_copies([copy._replace(is_new=True)])

    def _note_settled_mail(self) -> None:
        """Note the mail that was answered, or has stayed long enough where it is."""
        state, now = self._state, time.time()
        if state.note("flags may have changed") or state.has_any_settled(state.note("refreshed at"), now):
            settling = state.settling()
            copies = (copy for record in settling if record.label == HAM for copy in state.copies_of(record.identity))
            in_inbox = [copy for copy in copies if self._folders[copy.folder].role is Role.INBOX]
            answered, seen = (
                {c.identity for c in self._survey.flagged(in_inbox, f)} for f in (Flag.ANSWERED, Flag.SEEN)
            )
            state.put_records(
                rules.to_train_on(record)
                for record in settling
                if record.identity in answered
                or rules.has_settled(record, self._roles(record), record.identity in seen, now)
            )
            state.set_note("flags may have changed", False)
            state.set_note("refreshed at", now)
        state.commit()

    # Learning

    def _train(self) -> None:
        from nbspam.training import train_items

        by_role: dict[Role, list[Copy]] = {Role.JUNK: [], Role.SENT: [], Role.KEPT: []}
        records = {record.identity: record for record in self._state.records() if not record.is_unconfirmed}
        # Mail that waits for its verdict must not be learned as good first.
        for copy in filter(None, map(self._copy_to_learn, records.values())):
            if self._options.all or not copy.is_new:
                by_role.get(self._folders[copy.folder].role, by_role[Role.KEPT]).append(copy)
        spam, sent, kept = map(newest, by_role.values())
        self._state.set_note("began with too little", min(len(spam), len(sent) + len(kept)) < FEWEST_MESSAGES)
        self._state.commit()
        if not (copies := spam + sent + kept):
            return
        read = self._reader.readable(copies, "Trained on")
        try:
            # Training takes a parsed message in place of its bytes.
            items = (self._labelled(copy, item)._replace(content=message) for copy, (item, message) in read)  # type: ignore[arg-type]
            messages = train_items(items, self._model.path).messages
        except DataError:
            # Training needs two classes, and a new mailbox may have one.
            self._teach(dict.fromkeys(copies, False))
            messages = self._model.sizes()
        if any(messages.values()):
            self._report(TrainedOnMailbox(messages))
        trained = (records[copy.identity or ""] for copy in copies)
        self._state.put_records(r._replace(wait=None, lesson=CORRECTION * (r.lesson == CORRECTION)) for r in trained)
        self._state.commit()

    def _learn(self) -> None:
        copies = {record: self._copy_to_learn(record) for record in self._state.with_lessons()}
        taught = self._teach({copy: record.lesson == CORRECTION for record, copy in copies.items() if copy})
        for action in filter(None, taught.values()):
            self._report(action)
        # A lesson whose message could not be fetched stays owed, for as long as the message is there.
        self._state.put_records(r._replace(lesson="") for r, copy in copies.items() if not copy or copy in taught)
        self._state.commit()

    def _teach(self, is_correction: dict[Copy, bool]) -> dict[Copy, Action | None]:
        """For each copy that could be read, what to report: nothing if the model knew it."""
        if not is_correction:
            return {}
        from nbspam.corrections.learning import Lesson, teach

        actions: dict[Copy, Action] = {}

        def lessons() -> Iterator[Lesson]:
            for copy, (item, message) in self._reader.readable(list(is_correction)):
                item = self._labelled(copy, item)
                name = "learned" if is_correction[copy] else "refreshed"
                actions[copy] = _action(name, item.label, copy.folder, message)
                yield Lesson(item, message, item.label, is_correction[copy])

        results = teach(lessons(), self._model.path, base=self._model.base)
        return {
            copy: None if result == "known" else actions[copy] for copy, result in zip(actions, results, strict=True)
        }

    def _copy_to_learn(self, record: Record) -> Copy | None:
        """A copy in a folder that agrees with the label: the one in Sent, if there is one."""
        roles = self._roles(record)
        is_kept = roles[Role.INBOX] or rules.is_put_away(roles)
        wanted = {Role.JUNK} if record.label == SPAM else GOOD if record.label == HAM and is_kept else set()
        copies = [c for c in self._state.copies_of(record.identity) if self._folders[c.folder].role in wanted]
        return max(copies, key=lambda copy: (self._folders[copy.folder].role is Role.SENT, copy.is_new), default=None)

    def _labelled(self, copy: Copy, item: Item) -> Item:
        role = self._folders[copy.folder].role
        return item._replace(label=SPAM if role is Role.JUNK else HAM, is_sent=role is Role.SENT)

    def _roles(self, record: Record) -> Counter[Role]:
        return self._state.roles_of(record.identity)

    # Filing

    def _file_new_mail(self, has_news: bool) -> list[WriteError]:
        """A message that cannot be fetched or moved stays new, so the next pass tries again."""
        new, faults = [copy for copy in self._state.new_copies() if copy.identity], []
        if not (new or has_news) or not self._knows_enough():
            self._state.put_copies(copy._replace(is_new=False) for copy in new)
            return []
        for copy, (_, message) in self._reader.readable(sorted(new, key=lambda copy: copy.arrival)):
            verdict = self._judge(message)
            is_unsure = self._options.unsure and verdict.probability >= UNSURE_BAR
            if not verdict.is_spam and not is_unsure:
                self._state.put_copies([copy._replace(is_new=False)])
                continue
            try:
                with self._shield():
                    self._file(copy, message, SPAM if verdict.is_spam else UNSURE, verdict.log_odds)
            except WriteError as error:
                faults.append(error)
        return faults

    def _knows_enough(self) -> bool:
        if min(self._model.sizes().values()) < FEWEST_MESSAGES:
            self._learn()
        if self._model.sizes()[HAM] < FEWEST_MESSAGES <= self._model.sizes()[SPAM]:
            self._confirm_kept_mail(time.time())
            self._learn()
        sizes = self._model.sizes()
        fewest = min(sizes.values())
        # Under cron, what is printed comes back as new mail. So it is said only when there is progress to tell.
        if fewest < FEWEST_MESSAGES and (self._options.all or self._state.note("said too little at") != fewest):
            self._report(TooLittleKnown(sizes[SPAM], sizes[HAM], FEWEST_MESSAGES))
            self._state.set_note("said too little at", fewest)
        return fewest >= FEWEST_MESSAGES

    def _judge(self, message: "Message") -> "Verdict":
        from nbspam.mail.message import replies_to, sender_address

        verdict = self._model.live.current().judge([message], self._options.min_confidence)[0]
        # A model that was not trained on this mailbox knows nobody in Sent, and is told of them when it matters.
        contacts = [sender_address(message), *replies_to(message)] if verdict.is_spam else []
        if sent := [record for contact in contacts for record in self._state.sent_to(contact)]:
            self._state.put_records(map(rules.to_train_on, sent))
            self._learn()
            return self._judge(message)
        return verdict

    def _file(self, copy: Copy, message: "Message", label: str, log_odds: float) -> None:
        from nbspam.bayes.verdict import BEYOND_DOUBT

        state, target, identity = self._state, self._folder_for(ROLE_OF[label]), copy.identity or ""
        there = state.roles_of(identity)[target.role] + self._filed[identity]
        filing = Filing(copy.folder, copy.key, identity, there, label == SPAM and log_odds >= BEYOND_DOUBT, label)
        state.begin_filing(filing)
        try:
            is_moved = self._options.dry_run or self._mailbox.move(self._folders[copy.folder], copy.key, target)
        except WriteError:
            state.end_filing()
            state.commit()
            raise
        if is_moved:
            self._filed[identity] += 1
            self._note_filed(filing, copy.key)
        if self._options.dry_run:
            # It is still there, and under --watch the next pass must not take it for rescued.
            state.put_copies([copy._replace(is_new=False)])
        state.end_filing()
        state.commit()
        if is_moved:
            self._report(_action("moved", label, target.name, message, log_odds))

    def _finish_interrupted_move(self) -> None:
        """Settle the move that the last pass began, before the survey's findings are read as the user's moves."""
        state, survey = self._state, self._survey
        if not (filing := state.filing()):
            return
        left = {copy.key: copy for copy in state.copies_of(filing.identity) if copy.folder == filing.folder}
        is_renumbered = filing.folder in survey.lost_folders
        key = next(iter(left), filing.key) if is_renumbered else filing.key
        has_arrived = state.roles_of(filing.identity)[ROLE_OF[filing.label]] > filing.copies_there
        if key in left and not is_renumbered:
            # The copy may have reached Junk, and the user already have moved it out.
            back = (
                one for one in survey.found if one.identity == filing.identity and one.role in (Role.INBOX, Role.KEPT)
            )
            has_arrived |= any(one.copy.arrival == left[key].arrival for one in back)
        if has_arrived and not self._options.dry_run and filing.folder in self._folders:
            self._mailbox.finish_move(self._folders[filing.folder], key)
        if has_arrived or key not in left:
            self._note_filed(filing, key)
            original = {(filing.folder, filing.key), (filing.folder, key)}
            survey.vanished = [copy for copy in survey.vanished if copy[:2] not in original]
            survey.found = [one for one in survey.found if one.copy[:2] not in original]
        state.end_filing()

    def _note_filed(self, filing: Filing, key: str) -> None:
        self._state.take_copies(filing.folder, [key])
        if record := self._state.record(filing.identity):
            self._state.put_records([rules.filed(record, filing.label, filing.is_beyond_doubt, time.time())])

    def _folder_for(self, role: Role) -> Folder:
        name, is_dry = self._name_of(role), self._options.dry_run
        fitting = [folder for folder in self._folders.values() if folder.role is role]
        fitting.sort(key=lambda folder: (not folder.is_declared, len(folder.name), folder.name))
        if found := find_folder(fitting, name) if name else next(iter(fitting), None):
            return found
        new_name = name or _DEFAULT_JUNK
        folder = (Folder(new_name, role, new_name) if is_dry else self._mailbox.create(new_name))._replace(role=role)
        self._folders[folder.name] = folder
        self._state.set_note(role.value, name and folder.name)
        if not is_dry and (status := self._mailbox.status(folder)):
            self._state.put_folder(KnownFolder(folder.name, role, status.generation, None))
        return folder


def _action(name: str, label: str, folder: str, message: "Message", log_odds: float | None = None) -> Action:
    from nbspam.mail import headers
    from nbspam.mail.message import envelope

    fields = envelope(message)
    written = next((value for field, value in message.raw_fields if field == "subject"), "")
    subject = " ".join(headers.decode(written, "").split())
    return Action(name, label, log_odds, folder, fields.sender, subject, fields.message_id)
