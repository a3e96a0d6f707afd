"""One pass over a mailbox: see what has changed, learn from it, and file the new spam.

A pass first notes in the state what work the changes call for, and then does the work, striking out each piece after
it is done. Every piece can be done twice without harm, so a pass may be killed at any point.
"""

import math
import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from nbspam.bayes.settings import UNSURE_BAR
from nbspam.errors import DataError, NbspamError, UsageError, WriteError, listed
from nbspam.items import Item
from nbspam.sort import Action, Report, SortOptions, TrainedOnMailbox, rules
from nbspam.sort.rules import CORRECTION, HAM, ROLE_OF, SPAM, UNSURE
from nbspam.sort.survey import Parsed, Reader, Survey
from nbspam.sources.folders import GOOD, Role
from nbspam.sources.mailbox import Flag, Folder, Mailbox
from nbspam.sources.opening import DEFAULT_JUNK, find_folder, with_roles
from nbspam.store.files import is_vacant
from nbspam.store.state import Copy, Filing, Judged, KnownFolder, Record, State, locked

if TYPE_CHECKING:
    from nbspam.bayes.model import TextModel
    from nbspam.bayes.verdict import Verdict
    from nbspam.mail.message import Message
    from nbspam.store.loading import LiveModel

# With fewer messages than this in either class, nothing is moved.
FEWEST_MESSAGES = 20
# A model that began with too little does not wait for mail to settle, until it has this many good messages.
_ENOUGH_MESSAGES = 1_000
# Flags are read after any change, and else this often, for as long after a message has settled as it may yet be read.
_FLAGS_SECONDS = 6 * 3600
_READ_WITHIN_SECONDS = 30 * 24 * 3600
_REMEMBERED_SECONDS = 365 * 24 * 3600
# So much mail is taught at a time, which bounds the memory.
_LESSON_BYTES = 2**25
_TOO_LITTLE = (
    "too little {} to be safe: {} spam and {} good messages are known, and nothing is moved until there are {} of each."
    " Move spam to the junk folder, and nbspam learns. If this model was made from other mail, replace it: nbspam train"
    " MAILBOX"
)
# What is kept of a verdict: so many reasons, and so many characters of a phrase and of any other text.
_REASONS_KEPT = 6
_PHRASE_KEPT, _TEXT_KEPT = 40, 100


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

    @contextmanager
    def copied(self) -> Iterator["ModelFile"]:
        """A copy that can be taught with no effect."""
        with tempfile.TemporaryDirectory() as folder:
            copy = os.path.join(folder, os.path.basename(self.path))
            if os.path.exists(self.path):
                shutil.copyfile(self.path, copy)
            yield ModelFile(copy, self.base)

    def identities(self) -> set[str]:
        return {f"{key:016x}" for key in self.live.current().digests().tolist()} if self.exists() else set()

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
            if self._state.note("has unlearned backlog") or not self._model.exists():
                self._learn_backlog()
            # Lessons that may change a verdict come first. The others must not keep spam waiting in the inbox.
            lessons = self._state.with_lessons()
            if any(record.lesson == CORRECTION or self._roles(record)[Role.SENT] for record in lessons):
                self._learn()
            faults = self._file_new_mail(has_news=bool(lessons) or not self._survey.known or self._options.all)
            self._note_settled_mail()
            self._learn()
        for fault in faults + self._survey.faults:
            raise fault

    def _find_folders(self) -> dict[str, Folder]:
        """A folder that was once named for a role keeps it, or its mail would pass for kept."""
        junk, unsure = self._name_of(Role.JUNK), self._name_of(Role.UNSURE)
        folders = with_roles(self._mailbox.folders(), junk, unsure, self._options.roles)
        for role, name in [(Role.JUNK, junk), (Role.UNSURE, unsure)]:
            named = find_folder(folders, name) if name else None
            self._state.set_note(role.value, named and named.name)
        return {folder.name: folder for folder in folders}

    def _name_of(self, role: Role) -> str | None:
        given = {Role.JUNK: self._options.junk, Role.UNSURE: self._options.unsure}.get(role)
        remembered = self._state.note(role.value)
        return given or (remembered if self._options.roles.get(remembered, role) is role else None)

    # What has changed

    def _note_changes(self) -> None:
        state, now = self._state, time.time()
        changed = self._survey.note_moves(now)
        junked = [record.first_seen for record in changed if record.label == SPAM and record.lesson == CORRECTION]
        if junked and state.note("began with too little") and self._model.sizes()[HAM] < _ENOUGH_MESSAGES:
            # Whoever junks a message has gone through the mail that came before it.
            earlier = [record for record in state.settling() if record.first_seen <= max(junked)]
            state.put_records(map(rules.to_train_on, self._good(earlier, settled_by=math.inf)))
        if self._survey.vanished:
            state.drop_records_of_deleted_mail(now - _REMEMBERED_SECONDS)
        if self._options.all:
            self._mark_the_inbox_as_new(now)
        state.commit()

    def _mark_the_inbox_as_new(self, now: float) -> None:
        state = self._state
        copies = [c for name, f in self._folders.items() if f.role is Role.INBOX for c in state.copies_in(name)]
        for copy, parsed in self._reader.read([copy for copy in copies if not copy.identity], keep=True):
            if isinstance(parsed, Parsed):
                sighting = self._survey.sighting(copy, parsed.message)
                copies.append(sighting.copy)
                if not state.record(sighting.identity):
                    state.put_records([rules.first_record(sighting, Counter(), now)._replace(settles_at=None)])
        for copy in copies:
            record = state.record(copy.identity) if copy.identity else None
            if record and not record.is_rescued and record.half_moved_at is None:
                state.put_copies([copy._replace(is_new=True)])

    def _note_settled_mail(self) -> None:
        state, now = self._state, time.time()
        if abs(now - (state.note("flags read at") or 0)) > _FLAGS_SECONDS:
            settling = state.settling()
            expired = (record for record in settling if (record.settles_at or 0) < now - _READ_WITHIN_SECONDS)
            state.put_records(record._replace(settles_at=None) for record in expired)
            state.put_records(map(rules.to_train_on, self._good(settling, settled_by=now)))
            state.set_note("flags read at", now)
        state.commit()

    def _good(self, records: list[Record], settled_by: float) -> list[Record]:
        """Those that the user has shown to be good."""
        state, role = self._state, self._survey.role
        copies = {record: state.copies_of(record.identity) for record in records if record.label == HAM}
        flags = self._survey.flags([copy for some in copies.values() for copy in some])
        if any(Flag.SEEN in found and role(copy) is not Role.SENT for copy, found in flags.items()):
            state.set_note("marks mail as read", True)
        # Where the mail program marks nothing as read, staying in the inbox has to do.
        is_unmarked = not state.note("marks mail as read") and len(copies) >= FEWEST_MESSAGES
        recurring, good = state.recurring_senders(rules.RECURRING_MESSAGES) if copies else set(), []
        # Some spam recurs too, so that says nothing in a folder that is over three quarters unopened one-off mail.
        in_use = Counter[str]()
        for record, copy in ((record, copy) for record, some in copies.items() for copy in some):
            in_use[copy.folder] += 3 if record.sender in recurring or Flag.SEEN in flags[copy] else -1
        for record, some in copies.items():
            recurs = record.sender in recurring and any(role(c) is Role.INBOX or in_use[c.folder] >= 0 for c in some)
            roles, found = self._roles(record), set[Flag]().union(*(flags[copy] for copy in some))
            # Mail that waits for its verdict is not learned first, except by --all if it was read or there is no model.
            if any(copy.is_new for copy in some) and not (self._options.all and (found or not self._model.exists())):
                continue
            if is_unmarked and roles[Role.INBOX]:
                found.add(Flag.SEEN)
            has_settled = (record.settles_at or 0) <= settled_by
            if rules.is_good(roles, found, recurs=recurs, has_settled=has_settled):
                good.append(record)
        return good

    # Learning

    def _learn_backlog(self) -> None:
        """Learn the mail that was there before sorting began, with no wait, and before any mail is filed."""
        if any((learned := self._learn_all_mail()).values()):
            self._report(TrainedOnMailbox(learned))
        self._state.set_note("has unlearned backlog", None)
        self._state.commit()

    def _learn_all_mail(self) -> dict[str, int]:
        state = self._state
        # Of two mailboxes' first passes one trains, and the other adds to its model.
        with locked(f"{os.path.realpath(self._model.path)}.sort", wait=True):
            is_new = not self._model.exists()
            records = [r for r in (state.records() if is_new else state.settling()) if r.lesson != CORRECTION]
            good = self._to_learn(self._good(records, settled_by=math.inf))
            junk = self._to_learn(self._as_junk_lies(records))
            learned = self._train(good | junk) if is_new else self._add(good, junk)
        if is_new:
            state.set_note("began with too little", min(self._model.sizes().values()) < FEWEST_MESSAGES)
            state.set_note("learns old junk", True)
        return learned

    def _as_junk_lies(self, records: list[Record]) -> list[Record]:
        """Filters may have filled Junk, but a model that lacks this mailbox's spam has nothing else to go by."""
        return [record for record in records if record.label == SPAM and not record.is_unconfirmed]

    def _train(self, records: dict[Copy, Record]) -> dict[str, int]:
        from nbspam.training import train_items

        if len({record.label for record in records.values()}) < 2:
            return dict(Counter(action.label for action in self._teach(records)))
        read = self._reader.readable(list(records), "Trained on")
        # Training takes a parsed message in place of its bytes.
        items = (self._labelled(copy, item)._replace(content=message) for copy, (item, message) in read)  # type: ignore[arg-type]
        try:
            # Workers cannot safely be forked while other accounts' threads run.
            jobs = None if threading.current_thread() is threading.main_thread() else 1
            messages = train_items(items, self._model.path, jobs=jobs).messages
        except DataError:
            # All the mail of one class is unusable.
            return dict(Counter(action.label for action in self._teach(records)))
        self._state.put_records(record._replace(settles_at=None) for record in records.values())
        return messages

    def _add(self, good: dict[Copy, Record], junk: dict[Copy, Record]) -> dict[str, int]:
        # A model that knows most of the good mail has sorted here before, so Junk holds its own moves.
        if 2 * len({copy.identity for copy in good} - self._model.identities()) > len(good):
            self._state.set_note("learns old junk", True)
        spam = {
            copy: record for copy, record in junk.items() if not copy.is_new and self._state.note("learns old junk")
        }
        # Both at once: after the good mail alone, spam in a language new to the model would look misfiled.
        mixed = dict(sorted((good | spam).items(), key=lambda pair: pair[0].arrival))
        return dict(Counter(action.label for action in self._teach(mixed, "Trained on")))

    def _learn(self) -> None:
        owed = self._state.with_lessons()
        records = self._to_learn(owed)
        taught = set(records.values())
        self._state.put_records(record._replace(lesson="") for record in owed if record not in taught)
        for action in self._teach(records):
            self._report(action)
        self._state.commit()

    def _to_learn(self, records: list[Record]) -> dict[Copy, Record]:
        """For each a copy in a folder that agrees with its label: the one in Sent, if there is one. Oldest first."""
        role, chosen = self._survey.role, {}
        for record in records:
            wanted = {SPAM: {Role.JUNK}, HAM: GOOD}.get(record.label, set())
            if copies := [copy for copy in self._state.copies_of(record.identity) if role(copy) in wanted]:
                chosen[max(copies, key=lambda copy: role(copy) is Role.SENT)] = record
        # A mark of junk may be a person's or a filter's, so such mail teaches neither label.
        flags = self._survey.flags([copy for copy, r in chosen.items() if r.label == HAM and r.lesson != CORRECTION])
        usable = (copy for copy in chosen if Flag.JUNK not in flags.get(copy, ()))
        return {copy: chosen[copy] for copy in sorted(usable, key=lambda copy: copy.arrival)}

    def _teach(self, records: dict[Copy, Record], doing: str = "") -> list[Action]:
        """Returns what was news to the model. A lesson whose message cannot be fetched stays owed."""
        if not records:
            return []
        from nbspam.corrections.learning import Lesson, teach

        read, news = self._reader.readable(list(records), doing), list[Action]()

        def some_lessons(taken: list[tuple[Record, Action]]) -> Iterator[Lesson]:
            size = 0
            for copy, (item, message) in read:
                record, is_correction = records[copy], records[copy].lesson == CORRECTION
                taken.append(
                    (record, action_on("learned" if is_correction else "refreshed", record.label, copy.folder, message))
                )
                yield Lesson(self._labelled(copy, item), message, record.label, is_correction)
                if (size := size + len(item.content)) > _LESSON_BYTES:
                    return

        taken: list[tuple[Record, Action]] = []
        while results := teach(some_lessons(taken), self._model.path, base=self._model.base):
            news += [action for (_, action), result in zip(taken, results, strict=True) if result != "known"]
            self._state.put_records(record._replace(lesson="", settles_at=None) for record, _ in taken)
            taken.clear()
        return news

    def _labelled(self, copy: Copy, item: Item) -> Item:
        role = self._survey.role(copy)
        return item._replace(label=SPAM if role is Role.JUNK else HAM, is_sent=role is Role.SENT)

    def _roles(self, record: Record) -> Counter[Role]:
        return self._state.roles_of(record.identity)

    # Filing

    def _file_new_mail(self, has_news: bool) -> list[NbspamError]:
        """A message that cannot be fetched or moved stays new, so the next pass tries again."""
        new, faults = self._state.new_copies(), list[NbspamError]()
        if not (new or has_news) or not self._knows_enough():
            for copy, (_, message) in self._reader.readable(new):
                self._remember(copy, message, "unjudged", copy.folder, None)
            self._state.put_copies(copy._replace(is_new=False) for copy in new)
            return []
        for copy, (_, message) in self._reader.readable(sorted(new, key=lambda copy: copy.arrival)):
            verdict = self._model.live.current().judge([message], self._options.min_confidence)[0]
            try:
                with self._shield():
                    self._act_on(copy, message, verdict)
            except WriteError as error:
                faults.append(error)
        return faults

    def _knows_enough(self) -> bool:
        """A model that has too little cannot be choosy: it takes Junk as it lies, and then waits for no good mail."""
        state, sizes = self._state, self._model.sizes()
        if min(sizes.values()) < FEWEST_MESSAGES:
            if sizes[SPAM] < FEWEST_MESSAGES:
                state.put_records(map(rules.to_train_on, self._unlike_ham(self._as_junk_lies(state.settling()))))
            self._learn()
            if self._model.sizes()[SPAM] >= FEWEST_MESSAGES:
                state.put_records(map(rules.to_train_on, self._good(state.settling(), settled_by=math.inf)))
                self._learn()
            sizes = self._model.sizes()
        fewest = min(sizes.values())
        # Under cron, what is printed comes back as new mail. So it is said only when there is progress to tell.
        if fewest < FEWEST_MESSAGES and (self._options.all or state.note("said too little at") != fewest):
            lacking = "spam" if sizes[SPAM] < FEWEST_MESSAGES else "good mail"
            self._report(_TOO_LITTLE.format(lacking, f"{sizes[SPAM]:,}", f"{sizes[HAM]:,}", FEWEST_MESSAGES))
        state.set_note("said too little at", fewest if fewest < FEWEST_MESSAGES else None)
        return fewest >= FEWEST_MESSAGES

    def _unlike_ham(self, records: list[Record]) -> list[Record]:
        """Even a young model can tell that some of what a filter has junked looks like the user's good mail."""
        if not records or not self._model.exists():
            return records
        model, copies = self._model.live.current(), self._to_learn(records)
        read = self._reader.readable(list(copies))
        return [copies[copy] for copy, (_, message) in read if model.judge([message])[0].log_odds >= 0]

    def _act_on(self, copy: Copy, message: "Message", verdict: "Verdict") -> None:
        """Every verdict passes through here."""
        from nbspam.bayes.verdict import BEYOND_DOUBT
        from nbspam.mail.message import fails_authentication

        label, is_beyond_doubt = None, verdict.is_spam and verdict.log_odds >= BEYOND_DOUBT
        if self._survey.role(copy) is Role.INBOX:
            is_unsure = self._options.unsure and verdict.probability >= UNSURE_BAR
            label = SPAM if verdict.is_spam else UNSURE if is_unsure else None
        elif record := self._state.record(copy.identity or ""):
            self._state.put_records([record._replace(settles_at=None, is_unconfirmed=not is_beyond_doubt)])
            if verdict.log_odds <= -BEYOND_DOUBT:
                # Mail that is read or marked may be what the user junked between two passes.
                if self._options.rescue and not fails_authentication(message) and not self._survey.flags([copy])[copy]:
                    label = HAM
                else:
                    self._report(action_on("found", HAM, copy.folder, message, verdict.log_odds))
        if label is None:
            self._state.put_copies([copy._replace(is_new=False)])
            in_inbox = "unsure" if verdict.probability >= UNSURE_BAR else "kept"
            outcome = in_inbox if self._survey.role(copy) is Role.INBOX else "found"
            self._remember(copy, message, outcome, copy.folder, verdict)
        elif folder := self._file(copy, label, is_beyond_doubt):
            self._report(action_on("moved", label, folder.name, message, verdict.log_odds))
            outcome = {SPAM: "junked", UNSURE: "unsure", HAM: "brought back"}[label]
            self._remember(copy, message, outcome, folder.name, verdict)
            self._state.commit()

    def _remember(self, copy: Copy, message: "Message", outcome: str, folder: str, verdict: "Verdict | None") -> None:
        told, is_explained = action_on(outcome, "", folder, message), verdict and not self._options.dry_run
        name, sender, subject = (text[:_TEXT_KEPT] for text in (message.sender_name, told.sender, told.subject))
        reasons = _reasons(message, self._model.live.current()) if is_explained else []
        facts = outcome, folder, name, sender, subject, verdict.log_odds if verdict else 0.0, reasons
        self._state.put_verdict(Judged(copy.identity or "", copy.arrival, *facts))

    def _file(self, copy: Copy, label: str, is_beyond_doubt: bool) -> Folder | None:
        """Returns where the message now lies, unless it has gone."""
        state, target, identity = self._state, self._folder_for(ROLE_OF[label]), copy.identity or ""
        there = state.roles_of(identity)[target.role] + self._filed[identity]
        state.begin_filing(filing := Filing(copy.folder, copy.key, identity, there, is_beyond_doubt, label))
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
        return target if is_moved else None

    def _finish_interrupted_move(self) -> None:
        """Settle the move that the last pass began, before the survey's findings are read as the user's moves."""
        state, survey = self._state, self._survey
        if not (filing := state.filing()):
            return
        left = {copy.key: copy for copy in state.copies_of(filing.identity) if copy.folder == filing.folder}
        is_renumbered = filing.folder in survey.lost_folders
        key = next(iter(left), filing.key) if is_renumbered else filing.key
        has_arrived = state.roles_of(filing.identity)[ROLE_OF[filing.label]] > filing.copies_there
        if key in left and not is_renumbered and filing.label != HAM:
            # The copy may have arrived, and the user already have moved it out.
            back = (o for o in survey.found if o.identity == filing.identity and o.role in (Role.INBOX, Role.KEPT))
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
            self._state.put_records([rules.filed(record, filing.label, key, filing.is_beyond_doubt, time.time())])

    def _folder_for(self, role: Role) -> Folder:
        name, is_dry = self._name_of(role), self._options.dry_run
        fitting = [folder for folder in self._folders.values() if folder.role is role]
        fitting.sort(key=lambda folder: (not folder.is_declared, len(folder.name), folder.name))
        if found := find_folder(fitting, name) if name else next(iter(fitting), None):
            return found
        new_name = name or DEFAULT_JUNK
        folder = (Folder(new_name, role, new_name) if is_dry else self._mailbox.create(new_name))._replace(role=role)
        self._folders[folder.name] = folder
        self._state.set_note(role.value, name and folder.name)
        if not is_dry and (status := self._mailbox.status(folder)):
            self._state.put_folder(KnownFolder(folder.name, role, status.generation, None))
        return folder


def action_on(name: str, label: str, folder: str, message: "Message", log_odds: float | None = None) -> Action:
    from nbspam.mail import headers
    from nbspam.mail.message import envelope

    fields = envelope(message)
    written = next((value for field, value in message.raw_fields if field == "subject"), "")
    subject = " ".join(headers.decode(written, "").split())
    return Action(name, label, log_odds, folder, fields.sender, subject, fields.message_id)


def _reasons(message: "Message", model: "TextModel") -> list[tuple[str, str, float]]:
    """The strongest, after any rule. Their phrases never add up to more than half of the body."""
    from nbspam.bayes.explanation import explain_message

    reasons = explain_message(message, model.scores([message])[0], model).reasons
    kept, room = [], len(message.body) // 2
    for kind, text, amount in sorted(reasons, key=lambda r: (r.kind != "rule", -abs(r.contribution)))[:_REASONS_KEPT]:
        length = min(len(text), room, _PHRASE_KEPT) if kind == "phrase" else _TEXT_KEPT
        room -= length * (kind == "phrase")
        kept.append((kind, text[:length] + "…" * (length < len(text)), round(amount, 2)))
    return kept
