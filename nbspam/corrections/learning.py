"""Correct a model: teach it messages, or make it forget them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from os.path import abspath, realpath
from time import time
from typing import BinaryIO, NamedTuple, cast

from nbspam.bayes import counting, senders
from nbspam.bayes.arrays import Matrix
from nbspam.bayes.corpus import read_messages
from nbspam.bayes.data import Base, Knowledge, Layer, Table
from nbspam.bayes.lexicon import with_lexicon
from nbspam.bayes.methods import TextMethod, choose
from nbspam.bayes.model import Input, TextModel, content_of
from nbspam.bayes.settings import Settings
from nbspam.bayes.textbook import check_prior
from nbspam.bayes.verdict import Verdict
from nbspam.corrections import taught
from nbspam.errors import DataError, UsageError, listed
from nbspam.items import Item, Skipped, chunks
from nbspam.labels import class_key, name_classes, resolve
from nbspam.mail.message import Message, fails_dmarc, kept, sender_address
from nbspam.store import aliases, journal, writing
from nbspam.store.files import is_vacant, replacing
from nbspam.store.journal import CORRECTION, OBSERVED, Correction
from nbspam.store.loading import Path, as_text_model, model_of, model_path, open_base, read, with_base_found
from nbspam.workers import in_chunks, ordered_map


class Edit:
    """A model and its journal as they are so far."""

    def __init__(self, model: TextModel, jobs: int | None = 1) -> None:
        self.original = self.model = model
        self.journal = journal.from_columns(model.knowledge.journal)
        self.jobs = jobs

    def now(self) -> float:
        """The time for new corrections. Each command's is later than the last, since it is part of their ids."""
        return round(max(time(), self.journal[-1].time + 0.001 if self.journal else 0), 3)

    def set_knowledge(self, knowledge: Knowledge) -> None:
        self.model = self._method.model(knowledge, self.model.base)

    def set_journal(self, corrections: Sequence[Correction]) -> None:
        self.set_knowledge(taught.with_journal(self.model, self._method, self.journal, corrections, self.jobs))
        self.journal = list(corrections)
        if self.model.classes:
            check_prior(self.model.settings, self.model.classes)

    def erase_trained(self, messages: Iterable[tuple[int, Message]]) -> None:
        """Take messages, given with their digests, out of the trained layer."""
        model, method = self.model, self._method
        trained = set(model.knowledge.trained.digests().tolist())
        keys = {
            digest: Matrix.of_keys([method.tokens(message, model.segmenter)], method.groups).tokens
            for digest, message in messages
            if digest in trained
        }
        if keys:
            self.set_knowledge(
                model.knowledge._replace(trained=counting.without_messages(model.knowledge.trained, keys))
            )

    @property
    def _method(self) -> TextMethod:
        return cast(TextMethod, self.model.method)


@contextmanager
def editing(
    path: str, *, new: Settings | None = None, base: str | TextModel | None = None, jobs: int | None = 1
) -> Iterator[Edit]:
    """Yield the model at `path`, and save it if it has changed.

    Where there is none, a personal model is started if there is a `base`, and else one with the `new` settings. The
    base is its path, or a model from `open_base`.
    """
    writing.check_name(path)
    with replacing(path) as draft:
        edit = Edit(_opened(path, new, base), jobs)
        yield edit
        if edit.model is not edit.original:
            _write(draft, edit.model.knowledge, path)


def _write(draft: BinaryIO, knowledge: Knowledge, path: str) -> None:
    needs_lexicon = not writing.is_json(path) and counting.vocabulary_of(knowledge.taught).knows_chinese()
    writing.write(draft, with_lexicon(knowledge) if needs_lexicon else knowledge, path)


def _opened(path: str, new: Settings | None, base: str | TextModel | None) -> TextModel:
    base_path = base.path if isinstance(base, TextModel) else base and abspath(base)
    if base_path and realpath(base_path) == realpath(path):
        raise UsageError(f"{path} is both the model and the base. Name a file for the personal model with -m.")
    if not is_vacant(path) or not (base or new):
        stored = with_base_found(read(path), base_path)
        opened = base if isinstance(base, TextModel) else None
        if opened and isinstance(stored, Knowledge) and stored.base:
            # A base that is already open is the one that judges for this model, even if the model names another.
            stored = stored._replace(base=stored.base._replace(path=opened.path))
        return as_text_model(model_of(stored, path, opened), path)
    if not base:
        assert new
        return as_text_model(choose(new).model(Knowledge(new)), path)
    shared = base if isinstance(base, TextModel) else open_base(base, path)
    knowledge = Knowledge(shared.settings, base=Base(shared.path, shared.knowledge.fingerprint(), shared.classes))
    return as_text_model(model_of(knowledge, path, shared), path)


# Past this many observed messages the oldest go, an eighth at a time, which keeps a model that `sort` feeds fresh.
_MOST_OBSERVED = 4_000


class Change(NamedTuple):
    source: str
    action: str
    """One of "learned", "moved" and "forgotten", or of "known" and "unknown", which change nothing."""
    before: Verdict
    after: Verdict


class Lesson(NamedTuple):
    item: Item
    label: str
    is_correction: bool = True
    """If not, it is ordinary training: it is skipped for a message that the model has, and pins nothing."""


class Pending(NamedTuple):
    """A message that is read, and ready for the journal once its label and time are filled in."""

    source: str
    correction: Correction
    aliases: Sequence[int]
    """The digest that a format 1 model has for it, and then its fallback digests."""
    sending: Sequence[senders.Event]


Outcome = tuple[list[Change], list[Skipped]]


def learn(
    label: str, *messages: Input, model: Path | None = None, base: Path | None = None, new_class: bool = False
) -> list[Change]:
    """Teach messages to a model, which is created if there is none: as a personal model, if there is a `base`."""
    if not isinstance(label, str):
        raise UsageError(f"the label comes first and must be a string, and this is a {type(label).__name__}.")
    pending = _read_all(label, messages)
    with editing(model_path(model), new=Settings(), base=base and model_path(base)) as edit:  # type: ignore[arg-type]
        return _changes(edit, pending, new_class)


def forget(*messages: Input, model: Path | None = None) -> list[Change]:
    """Take messages out of a model, whether they came from `train` or `learn`."""
    pending = _read_all(None, messages)
    with editing(model_path(model)) as edit:
        return _changes(edit, pending)


def apply(
    label: str | None,
    items: Iterable[Item | Skipped],
    path: str,
    *,
    base: str | TextModel | None = None,
    new_class: bool = False,
    method: str | None = None,
    max_tokens: int | None = None,
    jobs: int | None = None,
) -> Outcome:
    """Give the messages a label or, with None, take them out."""
    pending, skipped = _read(items, label, CORRECTION, jobs)
    if not pending:
        return [], skipped
    new = None if label is None else Settings(method or Settings().method).checked()
    with editing(path, new=new, base=base, jobs=jobs) as edit:
        knowledge = edit.model.knowledge
        if method not in (None, knowledge.settings.method):
            raise UsageError(f"{path} uses the {knowledge.settings.method} method. Only nbspam train can change that.")
        if max_tokens not in (None, knowledge.settings.max_tokens):
            edit.set_knowledge(
                counting.bounded(knowledge._replace(settings=knowledge.settings._replace(max_tokens=max_tokens)))
            )
        return _changes(edit, pending, new_class), skipped


def teach(lessons: Iterable[Lesson], path: str, *, base: str | TextModel | None = None) -> Outcome:
    """Teach any mix of lessons in one write. "spam" and "ham" stand for the model's own names for those classes."""
    pending, skipped = read_lessons(lessons)
    if not pending:
        return [], skipped
    with editing(path, new=Settings(), base=base) as edit:
        classes, spam = edit.model.classes, edit.model.spam
        if spam is not None and len(classes) == 2:
            pending = [
                _relabelled(entry, classes[1 - spam]) if entry.correction.label == "ham" else entry for entry in pending
            ]
        return _changes(edit, pending), skipped


def read_lessons(lessons: Iterable[Lesson], kind: str = CORRECTION) -> tuple[list[Pending], list[Skipped]]:
    """`kind` is that of the lessons that are corrections."""
    pending, skipped = [], []
    for (label, is_correction), alike in groupby(lessons, lambda lesson: lesson[1:]):
        more, unread = _read((lesson.item for lesson in alike), label, kind if is_correction else OBSERVED, 1)
        pending += more
        skipped += unread
    return pending, skipped


def _read_all(label: str | None, messages: Iterable[Input]) -> list[Pending]:
    """Raises for the first message that cannot be learned, so that a program's call saves all or nothing."""
    contents = (
        content.encode(errors="ignore") if isinstance(content, str) else content
        for content in map(content_of, messages)
    )
    pending, skipped = _read(
        [Item(f"message {n}", content) for n, content in enumerate(contents, 1)], label, CORRECTION, 1
    )
    if skipped:
        raise skipped[0].error or DataError(f"{skipped[0].source} is {skipped[0].reason}, so nothing was changed.")
    return pending


def record(edit: Edit, pending: list[Pending], new_class: bool = False) -> list[str]:
    """Put the messages in the journal, and say what that did to each."""
    labels = {entry.correction.label for entry in pending} - {None}
    names: dict[str | None, str | None] = {label: _class_name(edit.model, str(label), new_class) for label in labels}
    pending = [_relabelled(entry, names.get(entry.correction.label)) for entry in pending]
    old_digests = _old_digests(edit, pending) if edit.model.knowledge.has_text_digests else {}
    actions, new = _plan(edit, pending, old_digests)
    _add_contacts(edit, [event for entry in pending for event in entry.sending])
    if new:
        if old_digests:
            knowledge, edit.journal = aliases.with_digests(edit.model.knowledge, edit.journal, old_digests)
            edit.set_knowledge(knowledge)
        forgotten = {correction.digest: correction for correction in new if correction.label is None}
        staying = [correction for correction in edit.journal if correction.digest not in forgotten]
        new = [entry._replace(sender="", subject="", packed=b"") if entry.label is None else entry for entry in new]
        edit.set_journal(_without_stale([*staying, *new]))
        edit.erase_trained((digest, correction.message()) for digest, correction in forgotten.items())
    return actions


def _changes(edit: Edit, pending: list[Pending], new_class: bool = False) -> list[Change]:
    """The verdicts are taken before anything is saved, so that nothing can fail after."""
    actions, verdicts = record(edit, pending, new_class), _verdicts(edit, pending)
    return [Change(entry.source, action, *pair) for entry, action, pair in zip(pending, actions, verdicts, strict=True)]


def _read(
    items: Iterable[Item | Skipped], label: str | None, kind: str, jobs: int | None
) -> tuple[list[Pending], list[Skipped]]:
    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Pending], list[Skipped]]:
        messages, unread = read_messages(chunk)
        ready = []
        for item, message in messages:
            packed = journal.pack(kept(item.content, message) if isinstance(item.content, bytes) else item.content)
            facts = sender_address(message), journal.title(message), fails_dmarc(message)
            sending = senders.sending(message, item.arrival) if item.is_sent and label else ()
            correction = Correction(message.identity, label, 0, kind, *facts, packed)
            ready.append(Pending(item.source, correction, aliases.aliases_of(message), sending))
        return ready, unread

    pending, skipped = [], []
    for more, unread in ordered_map(read_chunk, chunks(items), jobs):
        pending += more
        skipped += unread
    return pending, skipped


def _relabelled(entry: Pending, label: str | None) -> Pending:
    return entry._replace(correction=entry.correction._replace(label=label))


def check_is_no_path(label: str) -> None:
    if os.sep in label or label.endswith((".eml", ".mbox")):
        raise UsageError(f'"{label}" looks like a path. The label comes first, as in: nbspam learn spam PATH')


def _class_name(model: TextModel, label: str, new_class: bool) -> str:
    number = resolve(model.classes, model.settings.spam_label, label)
    if number is not None:
        return model.classes[number]
    if len(model.classes) >= 2 and not new_class:
        raise UsageError(f'"{label}" is not among the classes, {listed(model.classes)}. Add it with --new-class.')
    check_is_no_path(label)
    name = name_classes([label])[label]
    return (model.settings.spam_label or "spam") if class_key(name) == "spam" else name


def _old_digests(edit: Edit, pending: list[Pending]) -> dict[int, int]:
    """By identity, the digests under which a model from format 1 has some of the messages."""
    trained = edit.model.knowledge.trained.digests().tolist()
    known = dict(zip(trained, trained, strict=True)) | aliases.digests_by_alias(edit.journal)
    unknown = (entry for entry in pending if entry.correction.digest not in known)
    return {entry.correction.digest: known[key] for entry in unknown for key in entry.aliases[::-1] if key in known}


def _plan(edit: Edit, pending: list[Pending], old_digests: dict[int, int]) -> tuple[list[str], list[Correction]]:
    """What happens to each message, and the corrections that are new. Of two for one message the later wins."""
    model, now = edit.model, edit.now()
    in_force, trained = journal.in_force(edit.journal), _labels(model.knowledge.trained)
    in_base = _labels(model.base.knowledge.trained) | _labels(model.base.knowledge.taught) if model.base else {}
    actions, new = [], {}
    for correction in (entry.correction for entry in pending):
        digest = old_digests.get(correction.digest, correction.digest)
        last = in_force.get(digest)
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
            in_force[digest] = new[correction.digest] = correction._replace(time=now)
        actions.append(action)
    return actions, [new[digest] for digest in sorted(new)]


def _labels(layer: Layer) -> dict[int, str]:
    numbers = layer.ledger["labels"].tolist() if layer.ledger else []
    return dict(zip(layer.digests().tolist(), map(layer.classes.__getitem__, numbers), strict=True))


def _add_contacts(edit: Edit, events: list[senders.Event]) -> None:
    if events:
        known = edit.model.knowledge.contacts.as_dict()
        if (latest := senders.latest_events([*known.items(), *events])) != known:
            edit.set_knowledge(edit.model.knowledge._replace(contacts=Table.of(latest, "d")))


def _without_stale(corrections: list[Correction]) -> list[Correction]:
    """Each class keeps its newest observed messages, so that a flood of one never ages the other out."""
    stale = set()
    for label in {correction.label for correction in corrections}:
        observed = [entry.id for entry in corrections if entry.kind == OBSERVED and entry.label == label]
        if len(observed) > _MOST_OBSERVED // 2:
            stale.update(observed[: -_MOST_OBSERVED * 3 // 8])
    return [correction for correction in corrections if correction.id not in stale] if stale else corrections


def _verdicts(edit: Edit, pending: list[Pending]) -> list[tuple[Verdict, Verdict]]:
    def judge(positions: list[int]) -> list[tuple[Verdict, Verdict]]:
        corrections = [pending[position].correction for position in positions]
        messages = [correction.message()._replace(identity=correction.digest) for correction in corrections]
        before = edit.original.judge(messages)
        return list(zip(before, before if edit.model is edit.original else edit.model.judge(messages), strict=True))

    return [pair for part in ordered_map(judge, in_chunks(list(range(len(pending)))), edit.jobs) for pair in part]
