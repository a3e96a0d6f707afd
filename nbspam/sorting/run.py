"""One run over a mailbox: see what has changed, learn from it, and file the new spam."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from nbspam.errors import WriteError
from nbspam.sorting import decisions, noting
from nbspam.sorting.classifier import Classifier
from nbspam.sorting.decisions import CORRECTION, HAM, SPAM
from nbspam.sorting.events import Progress, Report, TooLittleKnown, TrainedOnMailbox, counted
from nbspam.sorting.filing import Filer, uninterrupted
from nbspam.sorting.reader import Reader
from nbspam.sorting.survey import Survey, newest
from nbspam.sources.item import Item, Skipped
from nbspam.sources.mailboxes.interface import Folder, Mailbox, find_folder, with_junk
from nbspam.sources.roles import GOOD, Role
from nbspam.store.sorting.rows import Copy, Record
from nbspam.store.sorting.state import State

# With fewer messages than this in either class, nothing is moved.
FEWEST_MESSAGES = 20
# A model that began with too little does not wait for mail to settle, until it has this many of its class.
_ENOUGH_MESSAGES = 1_000
_REMEMBERED_SECONDS = 365 * 24 * 3600


class Options(NamedTuple):
    min_confidence: float
    junk: str | None = None
    all: bool = False
    dry_run: bool = False


def sort_once(
    mailbox: Mailbox, state: State, classifier: Classifier, options: Options, report: Report, progress: Progress | None
) -> None:
    state.roll_back()
    listed = mailbox.folders()
    # A folder that was once named as junk stays so, or its spam would pass for kept mail.
    named = find_folder(listed, options.junk or state.note("junk") or "")
    junk = named.name if named else options.junk
    folders = {folder.name: folder for folder in with_junk(listed, junk)}
    state.set_note("junk", named and named.name)
    with closing(Reader(mailbox, folders, classifier.folder())) as reader:
        _Run(mailbox, folders, state, reader, classifier, options._replace(junk=junk), report, progress).run()


class _Run(NamedTuple):
    mailbox: Mailbox
    folders: dict[str, Folder]
    state: State
    reader: Reader
    classifier: Classifier
    options: Options
    report: Report
    progress: Progress | None

    def run(self) -> None:
        filer = Filer(self.mailbox, self.folders, self.state, self.options.junk, self.options.dry_run)
        is_first = not self.state.folders()
        self._look(filer)
        if not self.classifier.exists():
            self._train()
        # Lessons that may change a verdict come first. The others must not keep spam waiting in the inbox.
        lessons = self.state.with_lessons()
        if any(record.lesson == CORRECTION or self._is_sent(record) for record in lessons):
            self._learn()
        new = [copy for copy in self.state.new_copies() if copy.identity]
        may_file = (is_first or new or lessons or self.options.all) and self._is_ready()
        faults = self._file(filer, new) if may_file and new else []
        if not may_file:
            self._pass_over(new)
        self._refresh()
        if faults:
            raise faults[0]

    def _look(self, filer: Filer) -> None:
        state, now = self.state, time.time()
        survey = Survey(self.mailbox, state, self.reader, self.report, self.progress)
        survey.take(self.folders)
        filer.finish_interrupted(survey)
        self._confirm_what_was_left(noting.note_moves(survey, state, now), now)
        if survey.vanished:
            state.drop_records_of_deleted_mail(now - _REMEMBERED_SECONDS)
        if not survey.known:
            state.set_note("refreshed at", now)
        elif survey.has_listed:
            state.set_note("flags may have changed", True)
        if self.options.all:
            self._mark_the_inbox_as_new()
        state.commit()

    def _confirm_what_was_left(self, changed: list[Record], now: float) -> None:
        """Whoever moves a message has gone through its folder, and agrees with what they left there."""
        state = self.state
        junked = [record.first_seen for record in changed if record.label == SPAM and record.lesson == CORRECTION]
        has_rescued = any(record.label == HAM and record.lesson == CORRECTION for record in changed)
        is_young = bool(state.note("began with too little"))
        if junked and is_young and self.classifier.sizes()[HAM] < _ENOUGH_MESSAGES:
            noting.note_kept(state, max(junked))
        if has_rescued:
            waits = not is_young or self.classifier.sizes()[SPAM] >= _ENOUGH_MESSAGES
            noting.note_left_in_junk(state, now, waits)

    def _refresh(self) -> None:
        state, now = self.state, time.time()
        if state.note("flags may have changed") or state.has_any_settled(state.note("refreshed at"), now):
            noting.note_confirmed(self.mailbox, self.folders, state, now)
            state.set_note("flags may have changed", False)
            state.set_note("refreshed at", now)
        state.commit()
        self._learn()

    def _mark_the_inbox_as_new(self) -> None:
        from nbspam.sorting import facts

        state = self.state
        copies = [c for name, f in self.folders.items() if f.role is Role.INBOX for c in state.copies_in(name)]
        for copy, message in self.reader.messages(copy for copy in copies if not copy.identity):
            if not isinstance(message, Skipped):
                sighting = facts.sighting_of(message, copy.arrival, is_seen=False)
                copies.append(copy._replace(identity=sighting.identity))
                if not state.record(sighting.identity):
                    state.put_records([Record(sighting.identity, HAM, copy.arrival, time.time())])
        for copy in copies:
            record = state.record(copy.identity) if copy.identity else None
            if record and not record.is_rescued and not record.has_returned:
                state.put_copies([copy._replace(is_new=True)])

    def _train(self) -> None:
        by_role: dict[Role, dict[str, Copy]] = {Role.JUNK: {}, Role.SENT: {}, Role.KEPT: {}}
        for identity in {copy.identity for copy in self.state.identified_copies() if copy.identity}:
            record = self.state.record(identity)
            if record and not record.is_unconfirmed and (copy := self._copy_to_learn(record)):
                role = self.folders[copy.folder].role
                # Mail that waits for its verdict must not be learned as good first.
                if self.options.all or not copy.is_new:
                    by_role[role if role in by_role else Role.KEPT][identity] = copy
        spam, sent, kept = (newest(copies.values()) for copies in by_role.values())
        self.state.set_note("began with too little", min(len(spam), len(sent) + len(kept)) < FEWEST_MESSAGES)
        self.state.commit()
        if copies := spam + sent + kept:
            messages = self.classifier.train(
                lambda: counted((item for _, item in self._labelled(copies)), "Trained on", len(copies), self.progress)
            )
            if any(messages.values()):
                self.report(TrainedOnMailbox(messages))
            records = filter(None, (self.state.record(copy.identity or "") for copy in copies))
            self.state.put_records(
                record._replace(wait=None, lesson=CORRECTION * (record.lesson == CORRECTION)) for record in records
            )
            self.state.commit()

    def _is_ready(self) -> bool:
        if min(self.classifier.sizes().values()) < FEWEST_MESSAGES:
            self._learn()
        if self.classifier.sizes()[HAM] < FEWEST_MESSAGES <= self.classifier.sizes()[SPAM]:
            noting.note_kept(self.state, time.time())
            self._learn()
        sizes = self.classifier.sizes()
        if min(sizes.values()) >= FEWEST_MESSAGES:
            return True
        # Under cron, what is printed comes back as new mail. So it is said only when there is progress to tell.
        if self.options.all or self.state.note("said too little at") != min(sizes.values()):
            self.report(TooLittleKnown(sizes[SPAM], sizes[HAM], FEWEST_MESSAGES))
            self.state.set_note("said too little at", min(sizes.values()))
        return False

    def _learn(self) -> None:
        if not (records := {record.identity: record for record in self.state.with_lessons()}):
            return
        from nbspam.sorting import facts

        copies = [copy for record in records.values() if (copy := self._copy_to_learn(record))]
        lessons = [(copy, item) for copy, item in self._labelled(copies) if isinstance(item, Item)]
        is_correction = {copy: records[copy.identity or ""].lesson == CORRECTION for copy in copies}
        taught = self.classifier.teach([(item, is_correction[copy]) for copy, item in lessons]) if lessons else set()
        for copy, message in self.reader.messages(copy for copy, item in lessons if item.source in taught):
            if not isinstance(message, Skipped):
                name, label = "learned" if is_correction[copy] else "refreshed", records[copy.identity or ""].label
                self.report(facts.action(name, label, copy.folder, message))
        # A lesson whose message could not be fetched stays owed, for as long as the message is there.
        missed = {copy.identity for copy in copies} - {copy.identity for copy, _ in lessons}
        self.state.put_records(record._replace(lesson="") for key, record in records.items() if key not in missed)
        self.state.commit()

    def _file(self, filer: Filer, new: list[Copy]) -> list[WriteError]:
        """A message that cannot be fetched or moved stays new, so the next run tries again."""
        from nbspam.model.verdict import BEYOND_DOUBT
        from nbspam.sorting import facts

        faults = []
        for copy, message in self.reader.messages(sorted(new, key=lambda copy: copy.arrival)):
            if isinstance(message, Skipped):
                continue
            verdict = self.classifier.judge(message, self.options.min_confidence)
            if verdict.is_spam and self._learn_sent_mail(facts.contacts_claimed(message)):
                verdict = self.classifier.judge(message, self.options.min_confidence)
            if not verdict.is_spam:
                self._pass_over([copy])
                continue
            try:
                with uninterrupted():
                    if folder := filer.file(copy, copy.identity or "", verdict.log_odds >= BEYOND_DOUBT):
                        self.report(facts.action("moved", SPAM, folder, message, verdict.log_odds))
            except WriteError as error:
                faults.append(error)
        return faults

    def _pass_over(self, new: list[Copy]) -> None:
        self.state.put_copies(copy._replace(is_new=False) for copy in new)

    def _learn_sent_mail(self, contacts: list[str]) -> bool:
        """A model that was not trained on this mailbox knows nobody in Sent, and is told of them when it matters."""
        records = [record for contact in contacts for record in self.state.sent_to(contact)]
        if records:
            self.state.put_records(map(decisions.to_train_on, records))
            self._learn()
        return bool(records)

    def _is_sent(self, record: Record) -> bool:
        return self.state.roles_of(record.identity)[Role.SENT] > 0

    def _copy_to_learn(self, record: Record) -> Copy | None:
        """A copy in a folder that agrees with the label: the one in Sent, if there is one."""
        roles = self.state.roles_of(record.identity)
        is_kept = roles[Role.INBOX] or decisions.is_put_away(roles)
        wanted = {Role.JUNK} if record.label == SPAM else GOOD if record.label == HAM and is_kept else set()
        copies = [c for c in self.state.copies_of(record.identity) if self.folders[c.folder].role in wanted]
        return max(copies, key=lambda copy: (self.folders[copy.folder].role is Role.SENT, copy.is_new), default=None)

    def _labelled(self, copies: list[Copy]) -> Iterator[tuple[Copy, Item | Skipped]]:
        for copy, item in self.reader.items(copies):
            role = self.folders[copy.folder].role
            if isinstance(item, Item):
                item = item._replace(label=SPAM if role is Role.JUNK else HAM, is_sent=role is Role.SENT)
            yield copy, item
