"""One pass over a mailbox: see what has changed, learn from it, and file the new spam.

A pass first notes in the state what work the changes call for, and then does the work, striking out each piece after
it is done. Every piece can be done twice without harm, so a pass may be killed at any point.
"""

import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

from nbspam.bayes.settings import UNSURE_BAR
from nbspam.errors import NbspamError, WriteError
from nbspam.sort import Report, SortOptions, rules
from nbspam.sort.rules import CORRECTION, HAM, ROLE_OF, SPAM, UNSURE
from nbspam.sort.survey import Parsed, Reader, Survey, action_on
from nbspam.sort.teaching import ModelFile, Teacher
from nbspam.sources.folders import Role
from nbspam.sources.mailbox import Folder, Mailbox
from nbspam.sources.opening import DEFAULT_JUNK, find_folder, with_roles
from nbspam.store.state import Copy, Filing, Judged, KnownFolder, State

if TYPE_CHECKING:
    from nbspam.bayes.model import TextModel
    from nbspam.bayes.verdict import Verdict
    from nbspam.mail.message import Message

_REMEMBERED_SECONDS = 365 * 24 * 3600
# What is kept of a verdict: so many reasons, and so many characters of a phrase and of any other text.
_REASONS_KEPT = 6
_PHRASE_KEPT, _TEXT_KEPT = 40, 100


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
        self._teacher = Teacher(model, state, self._survey, self._reader, options, report)
        self._filed = Counter[str]()

    def run(self) -> None:
        with closing(self._reader):
            self._survey.take()
            self._finish_interrupted_move()
            self._note_changes()
            if self._state.note("has unlearned backlog") or not self._model.exists():
                self._teacher.learn_backlog()
            # Lessons that may change a verdict come first. The others must not keep spam waiting in the inbox.
            lessons = self._state.with_lessons()
            if any(one.lesson == CORRECTION or self._state.roles_of(one.identity)[Role.SENT] for one in lessons):
                self._teacher.learn()
            faults = self._file_new_mail(has_news=bool(lessons) or not self._survey.known or self._options.all)
            self._teacher.note_settled_mail()
            self._teacher.learn()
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
        self._teacher.note_mail_gone_through(self._survey.note_moves(now))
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

    # Filing

    def _file_new_mail(self, has_news: bool) -> list[NbspamError]:
        """A message that cannot be fetched or moved stays new, so the next pass tries again."""
        new, faults = self._state.new_copies(), list[NbspamError]()
        if not (new or has_news) or not self._teacher.knows_enough():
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


def _reasons(message: "Message", model: "TextModel") -> list[tuple[str, str, float]]:
    """The strongest, after any rule. Their phrases never add up to more than half of the body."""
    from nbspam.bayes.explanation import explain_message

    reasons = explain_message(message, model.scores([message])[0], model).reasons
    kept, room = [], len(message.body) // 2
    for kind, text, amount in sorted(reasons, key=lambda r: (r.kind != "rule", -abs(r.contribution)))[:_REASONS_KEPT]:
        length = min(len(text), room, _PHRASE_KEPT) if kind == "phrase" else _TEXT_KEPT
        room -= length * (kind == "phrase")
        if length:
            kept.append((kind, text[:length] + "…" * (length < len(text)), round(amount, 2)))
    return kept
