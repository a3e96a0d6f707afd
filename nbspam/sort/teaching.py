"""Teach the model from a mailbox: its backlog, the user's corrections, and the good mail that has settled."""

import math
import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from nbspam.errors import DataError, UsageError, listed
from nbspam.items import Item
from nbspam.sort import Action, Report, SortOptions, TrainedOnMailbox, rules
from nbspam.sort.rules import CORRECTION, HAM, SPAM
from nbspam.sort.survey import Reader, Survey, action_on
from nbspam.sources.folders import GOOD, Role
from nbspam.sources.mailbox import Flag
from nbspam.store.files import is_vacant
from nbspam.store.state import Copy, Record, State, locked

if TYPE_CHECKING:
    from nbspam.store.loading import LiveModel

# With fewer messages than this in either class, nothing is moved.
FEWEST_MESSAGES = 20
# A model that began with too little does not wait for mail to settle, until it has this many good messages.
_ENOUGH_MESSAGES = 1_000
# Flags are read after any change, and else this often, for as long after a message has settled as it may yet be read.
_FLAGS_SECONDS = 6 * 3600
_READ_WITHIN_SECONDS = 30 * 24 * 3600
# So much mail is taught at a time, which bounds the memory.
_LESSON_BYTES = 2**25
_TOO_LITTLE = (
    "too little {} to be safe: {} spam and {} good messages are known, and nothing is moved until there are {} of each."
    " Move spam to the junk folder, and nbspam learns. If this model was made from other mail, replace it: nbspam train"
    " MAILBOX"
)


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


class Teacher:
    """Works within one pass, on what its survey has found."""

    def __init__(
        self, model: ModelFile, state: State, survey: Survey, reader: Reader, options: SortOptions, report: Report
    ) -> None:
        self._model, self._state, self._survey, self._reader = model, state, survey, reader
        self._options, self._report = options, report

    # The lessons that the state notes as owed

    def learn(self) -> None:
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

    # Which mail is good

    def note_settled_mail(self) -> None:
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
            roles, found = state.roles_of(record.identity), set[Flag]().union(*(flags[copy] for copy in some))
            # Mail that waits for its verdict is not learned first, except by --all if it was read or there is no model.
            if any(copy.is_new for copy in some) and not (self._options.all and (found or not self._model.exists())):
                continue
            if is_unmarked and roles[Role.INBOX]:
                found.add(Flag.SEEN)
            has_settled = (record.settles_at or 0) <= settled_by
            if rules.is_good(roles, found, recurs=recurs, has_settled=has_settled):
                good.append(record)
        return good

    # The first pass

    def learn_backlog(self) -> None:
        """Learn the mail that was there before sorting began, with no wait, and before any mail is filed."""
        if any((learned := self.learn_all_mail()).values()):
            self._report(TrainedOnMailbox(learned))
        self._state.set_note("has unlearned backlog", None)
        self._state.commit()

    def learn_all_mail(self) -> dict[str, int]:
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

    # A model that has too little

    def knows_enough(self) -> bool:
        """A model that has too little cannot be choosy: it takes Junk as it lies, and then waits for no good mail."""
        state, sizes = self._state, self._model.sizes()
        if min(sizes.values()) < FEWEST_MESSAGES:
            if sizes[SPAM] < FEWEST_MESSAGES:
                state.put_records(map(rules.to_train_on, self._unlike_ham(self._as_junk_lies(state.settling()))))
            self.learn()
            if self._model.sizes()[SPAM] >= FEWEST_MESSAGES:
                state.put_records(map(rules.to_train_on, self._good(state.settling(), settled_by=math.inf)))
                self.learn()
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

    def note_mail_gone_through(self, changed: list[Record]) -> None:
        state = self._state
        junked = [record.first_seen for record in changed if record.label == SPAM and record.lesson == CORRECTION]
        if junked and state.note("began with too little") and self._model.sizes()[HAM] < _ENOUGH_MESSAGES:
            # Whoever junks a message has gone through the mail that came before it.
            earlier = [record for record in state.settling() if record.first_seen <= max(junked)]
            state.put_records(map(rules.to_train_on, self._good(earlier, settled_by=math.inf)))
