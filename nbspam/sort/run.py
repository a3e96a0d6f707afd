"""One run over a mailbox: see what has changed, learn from it, and file the new spam."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from nbspam.errors import DataError, UsageError, WriteError, listed
from nbspam.items import Item, Skipped
from nbspam.sort import rules, survey
from nbspam.sort.events import Progress, Report, TooLittleKnown, TrainedOnMailbox, counted
from nbspam.sort.rules import CORRECTION, HAM, SPAM
from nbspam.sort.survey import Reader, Survey, newest
from nbspam.sources.folders import GOOD, Role
from nbspam.sources.mailbox import Folder, Mailbox, find_folder, with_junk
from nbspam.store.files import is_vacant
from nbspam.store.state import Copy, Filing, KnownFolder, Record, State

if TYPE_CHECKING:
    from nbspam.bayes.model import TextModel
    from nbspam.bayes.verdict import Verdict
    from nbspam.mail.message import Message
    from nbspam.store.loading import LiveModel


class Classifier:
    def __init__(self, path: str, base: str | None = None) -> None:
        self.path = path
        self._base = base
        self._live: LiveModel | None = None

    def folder(self) -> str:
        return os.path.dirname(os.path.realpath(self.path))

    def exists(self) -> bool:
        return bool(self._base) or not is_vacant(self.path)

    def sizes(self) -> dict[str, int]:
        """How many messages the model has of spam, and of all else."""
        if not self.exists():
            return {SPAM: 0, HAM: 0}
        model = self._model()
        if model.spam is None and len(model.classes) > 1:
            raise UsageError(
                f"sort needs a spam class, and the model has {listed(model.classes)}. Train with --spam-label."
            )
        sizes = model.sizes
        spam = 0 if model.spam is None else sizes[model.classes[model.spam]]
        return {SPAM: spam, HAM: sum(sizes.values()) - spam}

    def judge(self, message: "Message", min_confidence: float) -> "Verdict":
        return self._model().judge([message], min_confidence)[0]

    def load(self) -> None:
        """Do now what the next message would otherwise wait for."""
        if self.exists():
            self._model()

    def train(self, items: Callable[[], Iterable[Item | Skipped]]) -> dict[str, int]:
        """Make the model, and return its messages by class."""
        from nbspam.training import train_items

        try:
            return train_items(items(), self.path).messages
        except DataError:
            # Training needs two classes, and a new mailbox may have one.
            self.teach((item, False) for item in items() if isinstance(item, Item))
            return self.sizes()

    def teach(self, lessons: Iterable[tuple[Item, bool]]) -> set[str]:
        """Teach each item its label, as a correction or not. Returns the sources of those that were news."""
        from nbspam.corrections.learning import Lesson, teach
        from nbspam.mail.message import read

        listed = list(lessons)
        named = (Lesson(item, read(item.content), item.label, is_correction) for item, is_correction in listed)
        actions = teach(named, self.path, base=self._base)
        return {item.source for (item, _), action in zip(listed, actions, strict=True) if action != "known"}

    def _model(self) -> "TextModel":
        from nbspam.store.loading import LiveModel

        self._live = self._live or LiveModel(self.path, self._base)
        return self._live.current()


@contextmanager
def scratch_classifier(path: str, base: str | None) -> Iterator[Classifier]:
    """For a dry run: a copy of the model, which can be taught."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, os.path.basename(path))
        if os.path.exists(path):
            shutil.copyfile(path, copy)
        yield Classifier(copy, base)


_DEFAULT_NAME = "Junk"


class Filer:
    def __init__(self, mailbox: Mailbox, folders: dict[str, Folder], state: State, junk: str | None, is_dry: bool):
        self._mailbox, self._folders, self._state = mailbox, folders, state
        self._junk, self._is_dry = junk, is_dry
        self._filed = Counter[str]()

    def file(self, copy: Copy, identity: str, is_beyond_doubt: bool) -> str | None:
        """Returns the name of the junk folder, unless the message has gone."""
        target = self._target()
        in_junk = self._state.roles_of(identity)[Role.JUNK] + self._filed[identity]
        filing = Filing(copy.folder, copy.key, identity, in_junk, is_beyond_doubt)
        self._state.set_filing(filing)
        self._state.commit()
        try:
            is_moved = self._is_dry or self._mailbox.move(self._folders[copy.folder], copy.key, target)
        except WriteError:
            self._end()
            raise
        if is_moved:
            self._filed[identity] += 1
            self._note_filed(filing, copy.key)
        if self._is_dry:
            # It is still there, and under --watch the next look must not take it for rescued.
            self._state.put_copies([copy._replace(is_new=False)])
        self._end()
        return target.name if is_moved else None

    def finish_interrupted(self, survey: Survey) -> None:
        """Settle the move that the last run began, before the survey's findings are read as the user's moves."""
        if not (filing := self._state.filing()):
            return
        keys = [copy.key for copy in self._state.copies_of(filing.identity) if copy.folder == filing.folder]
        is_renumbered = filing.folder in survey.lost_folders
        key = keys[0] if is_renumbered and keys else filing.key
        has_arrived = self._state.roles_of(filing.identity)[Role.JUNK] > filing.copies_in_junk
        has_arrived |= not is_renumbered and self._has_come_back(filing, survey)
        if has_arrived and not self._is_dry and filing.folder in self._folders:
            self._mailbox.finish_move(self._folders[filing.folder], key)
        if has_arrived or key not in keys:
            self._note_filed(filing, key)
            original = {(filing.folder, filing.key), (filing.folder, key)}
            survey.vanished = [copy for copy in survey.vanished if copy[:2] not in original]
            survey.found = [found for found in survey.found if found.copy[:2] not in original]
        self._state.set_filing(None)

    def _has_come_back(self, filing: Filing, survey: Survey) -> bool:
        """Whether the copy did reach Junk, and the user has already moved it out."""
        dates = [c.arrival for c in self._state.copies_of(filing.identity) if c[:2] == (filing.folder, filing.key)]
        return any(
            found.copy.identity == filing.identity and found.copy.arrival in dates
            for found in survey.found
            if found.role in (Role.INBOX, Role.KEPT)
        )

    def _note_filed(self, filing: Filing, key: str) -> None:
        self._state.take_copies(filing.folder, [key])
        if record := self._state.record(filing.identity):
            self._state.put_records([rules.filed(record, filing.is_beyond_doubt, time.time())])

    def _end(self) -> None:
        self._state.set_filing(None)
        self._state.commit()

    def _target(self) -> Folder:
        junk = [folder for folder in self._folders.values() if folder.role is Role.JUNK]
        if self._junk:
            target = find_folder(junk, self._junk)
        else:
            target = min(junk, key=lambda folder: (not folder.is_declared, len(folder.name), folder.name), default=None)
        return target or self._create(self._junk or _DEFAULT_NAME)

    def _create(self, name: str) -> Folder:
        folder = Folder(name, Role.JUNK, name) if self._is_dry else self._mailbox.create(name)
        self._folders[folder.name] = folder
        self._state.set_note("junk", self._junk and folder.name)
        if not self._is_dry and (status := self._mailbox.status(folder)):
            self._state.put_folder(KnownFolder(folder.name, Role.JUNK, status.generation, None))
        return folder


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A request to stop waits, so that it leaves no move half done or unreported."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
        taken = Survey(self.mailbox, state, self.reader, self.report, self.progress)
        taken.take(self.folders)
        filer.finish_interrupted(taken)
        self._confirm_what_was_left(survey.note_moves(taken, state, now), now)
        if taken.vanished:
            state.drop_records_of_deleted_mail(now - _REMEMBERED_SECONDS)
        if not taken.known:
            state.set_note("refreshed at", now)
        elif taken.has_listed:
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
            survey.note_kept(state, max(junked))
        if has_rescued:
            waits = not is_young or self.classifier.sizes()[SPAM] >= _ENOUGH_MESSAGES
            survey.note_left_in_junk(state, now, waits)

    def _refresh(self) -> None:
        state, now = self.state, time.time()
        if state.note("flags may have changed") or state.has_any_settled(state.note("refreshed at"), now):
            survey.note_confirmed(self.mailbox, self.folders, state, now)
            state.set_note("flags may have changed", False)
            state.set_note("refreshed at", now)
        state.commit()
        self._learn()

    def _mark_the_inbox_as_new(self) -> None:
        from nbspam.sort import facts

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
            survey.note_kept(self.state, time.time())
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
        from nbspam.sort import facts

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
        from nbspam.bayes.verdict import BEYOND_DOUBT
        from nbspam.sort import facts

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
            self.state.put_records(map(rules.to_train_on, records))
            self._learn()
        return bool(records)

    def _is_sent(self, record: Record) -> bool:
        return self.state.roles_of(record.identity)[Role.SENT] > 0

    def _copy_to_learn(self, record: Record) -> Copy | None:
        """A copy in a folder that agrees with the label: the one in Sent, if there is one."""
        roles = self.state.roles_of(record.identity)
        is_kept = roles[Role.INBOX] or rules.is_put_away(roles)
        wanted = {Role.JUNK} if record.label == SPAM else GOOD if record.label == HAM and is_kept else set()
        copies = [c for c in self.state.copies_of(record.identity) if self.folders[c.folder].role in wanted]
        return max(copies, key=lambda copy: (self.folders[copy.folder].role is Role.SENT, copy.is_new), default=None)

    def _labelled(self, copies: list[Copy]) -> Iterator[tuple[Copy, Item | Skipped]]:
        for copy, item in self.reader.items(copies):
            role = self.folders[copy.folder].role
            if isinstance(item, Item):
                item = item._replace(label=SPAM if role is Role.JUNK else HAM, is_sent=role is Role.SENT)
            yield copy, item
