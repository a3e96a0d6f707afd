"""Correct a model: teach it messages, or make it forget them. `correct` has the steps."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from time import time
from typing import NamedTuple

from nbspam.bayes import counting, senders
from nbspam.bayes.data import ModelData
from nbspam.bayes.lexicon import with_lexicon
from nbspam.bayes.model import Input, TextModel, content_of
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import Verdict
from nbspam.corrections import taught
from nbspam.errors import DataError, UsageError, listed
from nbspam.items import Item, Skipped, chunks
from nbspam.labels import check_is_no_path, class_key, name_classes, resolve
from nbspam.mail.message import Message, kept, read_messages, sender_address, title
from nbspam.mail.tokens import READ_CHARACTERS
from nbspam.store import journal, writing
from nbspam.store.files import Path, model_path, replacing
from nbspam.store.format1 import with_identities
from nbspam.store.journal import CORRECTION, OBSERVED, Correction
from nbspam.store.loading import open_to_change
from nbspam.workers import in_chunks, ordered_map

# Past this many observed messages of a class the oldest quarter goes, which keeps a model that `sort` feeds fresh.
_MOST_OBSERVED = 2_000


class Lesson(NamedTuple):
    """A message to teach or, with no label, to forget."""

    item: Item
    message: Message
    label: str | None
    is_correction: bool = True
    """If not, it is ordinary training: it is skipped for a message that the model has, and pins nothing."""

    def packed(self, kind: str = CORRECTION) -> "Packed":
        """`kind` is the journal's, if this is no ordinary training."""
        item, message = self.item, self.message._replace(unread=(), doubtful="")
        facts = sender_address(message), title(message), senders.origin_of(message, item.arrival)
        correction = Correction(message.identity, self.label, 0, kind if self.is_correction else OBSERVED, *facts)
        if self.is_correction:
            content = kept(item.content, self.message) if isinstance(item.content, bytes) else item.content
            correction = correction._replace(packed=journal.pack(content), parsed=message)
        else:
            # There are thousands of these, and `train` drops them. Only the text that counts is kept, and its length.
            body = message.body[:READ_CHARACTERS].ljust(len(message.body))
            correction = correction._replace(packed=journal.pack(message._replace(body=body)))
        sending = senders.sending(message, item.arrival) if item.is_sent and self.label else ()
        return Packed(item.source, correction, sending)


class Packed(NamedTuple):
    """A lesson without its raw mail: an entry for the journal, which lacks only its time and its class's name."""

    source: str
    correction: Correction
    sending: Sequence[senders.Contact]


class Change(NamedTuple):
    source: str
    action: str
    """One of "learned", "moved" and "forgotten", or of "known" and "unknown", which change nothing."""
    before: Verdict
    after: Verdict


def learn(
    label: str, *messages: Input, model: Path | None = None, base: Path | None = None, new_class: bool = False
) -> list[Change]:
    """Teach messages to a model, which is created if there is none: as a personal model, if there is a `base`."""
    if not isinstance(label, str):
        raise UsageError(f"the label comes first and must be a string, and this is a {type(label).__name__}.")
    shared = None if base is None else model_path(base)
    return correct(_read_all(label, messages), model_path(model), base=shared, new_class=new_class)


def forget(*messages: Input, model: Path | None = None) -> list[Change]:
    """Take messages out of a model, whether they came from `train` or `learn`."""
    return correct(_read_all(None, messages), model_path(model))


def read_lessons(
    label: str | None, items: Iterable[Item | Skipped], jobs: int | None = 1
) -> tuple[list[Packed], list[Skipped]]:
    """Parse each message, once for all that follows."""

    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Packed], list[Skipped]]:
        messages, unread = read_messages(chunk)
        return [Lesson(item, message, label).packed() for item, message in messages], unread

    parts = list(ordered_map(read_chunk, chunks(items), jobs))
    return [lesson for lessons, _ in parts for lesson in lessons], [skip for _, unread in parts for skip in unread]


def correct(
    lessons: list[Packed],
    path: str,
    *,
    base: str | TextModel | None = None,
    new_class: bool = False,
    method: str | None = None,
    max_tokens: int | None = None,
    jobs: int | None = 1,
) -> list[Change]:
    """Lock the model, record the lessons, judge their messages before and after, and save. All or nothing is saved."""
    if not lessons:
        return []
    # `forget` makes no model.
    if_missing = Settings(method or Settings().method).checked() if lessons[0].correction.label is not None else None
    with editing(path, if_missing=if_missing, base=base, jobs=jobs) as edit:
        data = edit.model.data
        if method not in (None, data.settings.method):
            raise UsageError(f"{path} uses the {data.settings.method} method. Only nbspam train can change that.")
        if max_tokens not in (None, data.settings.max_tokens):
            edit.set_data(counting.bounded(data._replace(settings=data.settings._replace(max_tokens=max_tokens))))
        corrections = [lesson.correction for lesson in lessons]
        before = edit.judge(corrections)
        actions = edit.record(lessons, before, new_class)
        after = before if edit.model is edit.original else edit.judge(corrections)
    done = zip(lessons, actions, strict=True)
    return [Change(source, action, before[entry.digest], after[entry.digest]) for (source, entry, _), action in done]


def teach(lessons: Iterable[Lesson], path: str, *, base: str | None = None) -> list[str]:
    """Like `correct` for any mix of lessons. Returns what was done with each."""
    if not (packed := [lesson.packed() for lesson in lessons]):
        return []
    with editing(path, if_missing=Settings(), base=base) as edit:
        return edit.record(packed, edit.judge([one.correction for one in packed if one.correction.kind == CORRECTION]))


@contextmanager
def editing(
    path: str, *, if_missing: Settings | None = None, base: str | TextModel | None = None, jobs: int | None = 1
) -> "Iterator[Edit]":
    """Yield the model at `path` under its lock, and save it if it has changed. See `open_to_change` for the rest."""
    writing.check_name(path)
    with replacing(path) as draft:
        edit = Edit(open_to_change(path, if_missing, base), jobs)
        yield edit
        if edit.model is not edit.original:
            data = edit.model.data
            needs_lexicon = not writing.is_json(path) and counting.vocabulary_of(data.taught).knows_chinese()
            writing.write(draft, with_lexicon(data) if needs_lexicon else data, path)


class Edit:
    """A model and its journal while they are changed."""

    def __init__(self, model: TextModel, jobs: int | None = 1) -> None:
        self.original = self.model = model
        self.journal = journal.from_columns(model.data.journal)
        self._jobs = jobs

    def record(self, lessons: list[Packed], verdicts: dict[int, Verdict], new_class: bool = False) -> list[str]:
        """Put the lessons in the journal, and bring the counts in line. Returns what was done with each.

        The journal notes the `verdicts` that they overrule.
        """
        corrections = [lesson.correction for lesson in lessons]
        self._adopt_identities(corrections)
        labels = {correction.label for correction in corrections}
        names = {label: None if label is None else _class_name(self.model, label, new_class) for label in labels}
        overruled = {digest: (verdict.label, verdict.log_odds) for digest, verdict in verdicts.items()}
        named = [one._replace(label=names[one.label], overruled=overruled.get(one.digest)) for one in corrections]
        actions, new = self._plan(named)
        self._add_contacts([event for lesson in lessons for event in lesson.sending])
        if new:
            forgotten = {correction.digest: correction for correction in new if correction.label is None}
            staying = [correction for correction in self.journal if correction.digest not in forgotten]
            # Of a forgotten message only the digest is stored. Its text is needed once more, to subtract it.
            new = [entry if entry.label else Correction(entry.digest, None, entry.time) for entry in new]
            self.set_journal(_without_stale([*staying, *new]))
            self.erase_trained(forgotten.values())
        return actions

    def set_data(self, data: ModelData) -> None:
        self.model = TextModel(data, self.model.base)

    def set_journal(self, corrections: Sequence[Correction]) -> None:
        self.set_data(taught.with_journal(self.model, self.journal, corrections, self._jobs))
        self.journal = list(corrections)

    def erase_trained(self, corrections: Iterable[Correction]) -> None:
        """Take the messages out of the trained layer for good."""
        model, data = self.model, self.model.data
        trained = set(data.trained.digests().tolist())
        keys = {entry.digest: model.keys([entry.message()]).tokens for entry in corrections if entry.digest in trained}
        if keys:
            self.set_data(data._replace(trained=counting.without_messages(data.trained, keys)))

    def judge(self, corrections: list[Correction]) -> dict[int, Verdict]:
        """The verdicts of the model as it is now, by digest."""

        def judge_chunk(positions: list[int]) -> list[Verdict]:
            return self.model.judge([corrections[position].message() for position in positions])

        verdicts = chain.from_iterable(ordered_map(judge_chunk, in_chunks(list(range(len(corrections)))), self._jobs))
        return dict(zip((correction.digest for correction in corrections), verdicts, strict=True))

    def now(self) -> float:
        """The time for new entries. It is part of their ids, so no two commands share one."""
        taken = {entry.time for entry in self.journal} | {rule.time for rule in self.model.data.rules}
        now = round(time(), 3)
        while now in taken:
            now = round(now + 0.001, 3)
        return now

    def _adopt_identities(self, corrections: list[Correction]) -> None:
        """A model from an earlier version may know the messages by other digests. That alone is no change to save."""
        if aliases := self.model.data.aliases:
            is_unchanged = self.model is self.original
            self.set_data(with_identities(self.model.data, [(c.digest, *aliases(c.message())) for c in corrections]))
            self.journal = journal.from_columns(self.model.data.journal)
            self.original = self.model if is_unchanged else self.original

    def _plan(self, corrections: list[Correction]) -> tuple[list[str], list[Correction]]:
        """What happens to each message, and the corrections that are new. Of two for one message the later wins."""
        now = self.now()
        in_force, trained, base = journal.in_force(self.journal), self.model.data.trained.labels(), self.model.base
        in_base = base.data.trained.labels() | base.data.taught.labels() if base else {}
        actions, new = [], {}
        for correction in corrections:
            last = in_force.get(digest := correction.digest)
            held = last.label if last else trained.get(digest)
            if correction.label is None:
                action = "forgotten" if held else "unknown"
            elif correction.kind == OBSERVED:
                action = "known" if last or held or digest in in_base else "learned"
            elif last and last.kind != OBSERVED and held == correction.label:
                action = "known"
            else:
                action = "learned" if (held or in_base.get(digest)) in (None, correction.label) else "moved"
            if action not in ("known", "unknown"):
                in_force[digest] = new[digest] = correction._replace(time=now)
            actions.append(action)
        return actions, [new[digest] for digest in sorted(new)]

    def _add_contacts(self, events: list[senders.Contact]) -> None:
        data = self.model.data
        if events and (contacts := senders.with_contacts(data.contacts, events)).as_dict() != data.contacts.as_dict():
            self.set_data(data._replace(contacts=contacts))


def _read_all(label: str | None, messages: Iterable[Input]) -> list[Packed]:
    """Raises for the first message that cannot be learned, so that a program's call saves all or nothing."""
    contents = (one.encode(errors="ignore") if isinstance(one, str) else one for one in map(content_of, messages))
    lessons, skipped = read_lessons(label, [Item(f"message {n}", content) for n, content in enumerate(contents, 1)])
    if skipped:
        raise skipped[0].error or DataError(f"{skipped[0].source} is {skipped[0].reason}, so nothing was changed.")
    return lessons


def _class_name(model: TextModel, label: str, new_class: bool) -> str:
    """The model's own name for a label. Any name for spam means the spam class, and "ham" the other of two."""
    number = resolve(model.classes, model.settings.spam_label, label)
    if number is not None:
        return model.classes[number]
    if class_key(label) == "ham" and model.spam is not None and len(model.classes) == 2 and not new_class:
        return model.classes[1 - model.spam]
    if len(model.classes) >= 2 and not new_class:
        raise UsageError(f'"{label}" is not among the classes, {listed(model.classes)}. Add it with --new-class.')
    check_is_no_path(label)
    name = name_classes([label])[label]
    return (model.settings.spam_label or "spam") if class_key(name) == "spam" else name


def _without_stale(corrections: list[Correction]) -> list[Correction]:
    """Each class keeps its newest observed messages, so that a flood of one never ages the other out."""
    stale = set()
    for label in {correction.label for correction in corrections}:
        observed = [entry.id for entry in corrections if entry.kind == OBSERVED and entry.label == label]
        if len(observed) > _MOST_OBSERVED:
            stale.update(observed[: -_MOST_OBSERVED * 3 // 4])
    return [correction for correction in corrections if correction.id not in stale] if stale else corrections
