"""Correct a model: teach it messages, or make it forget them."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nbspam.api import formats
from nbspam.api.loading import Path, load_text_model, model_path
from nbspam.errors import DataError, UsageError, listed
from nbspam.model.classes import identity, name_classes, resolve
from nbspam.model.classifier import Model
from nbspam.model.replace import replacing
from nbspam.model.settings import Settings
from nbspam.model.verdict import Verdict
from nbspam.sources.chunks import chunks
from nbspam.sources.item import Item, Skipped
from nbspam.text.message import Message
from nbspam.training.arrays import from_archive
from nbspam.training.corpus import read_messages
from nbspam.training.prior import check_prior
from nbspam.training.state import Correction, State, pack
from nbspam.training.tally import Tally
from nbspam.training.teaching import correct
from nbspam.training.vocabulary import EMPTY
from nbspam.workers import in_chunks, ordered_map


class Change(NamedTuple):
    source: str
    action: str
    """One of "learned", "moved" and "forgotten", or of "known" and "unknown", which change nothing."""
    before: Verdict
    after: Verdict


def learn(label: str, *messages: bytes | str, model: Path | None = None, new_class: bool = False) -> list[Change]:
    """Teach messages to a model, which is created if there is none."""
    return _raising(apply(label, _items(messages), model_path(model), new_class=new_class, jobs=1))


def forget(*messages: bytes | str, model: Path | None = None) -> list[Change]:
    """Take messages out of a model, whether they came from `train` or `learn`."""
    return _raising(apply(None, _items(messages), model_path(model), jobs=1))


def _items(messages: Sequence[bytes | str]) -> list[Item]:
    contents = (message.encode(errors="ignore") if isinstance(message, str) else message for message in messages)
    return [Item(f"message {number}", content) for number, content in enumerate(contents, 1)]


def _raising(outcome: tuple[list[Change], list[Skipped]]) -> list[Change]:
    changes, skipped = outcome
    if skipped:
        raise skipped[0].error or DataError(f"{skipped[0].source} is {skipped[0].reason}, and was left out.")
    return changes


def apply(
    label: str | None,
    items: Iterable[Item | Skipped],
    path: str,
    *,
    new_class: bool = False,
    method: str | None = None,
    max_tokens: int | None = None,
    jobs: int | None = None,
) -> tuple[list[Change], list[Skipped]]:
    """Give the messages a label or, with None, take them out."""
    form = formats.format_of(path)
    sources, messages, skipped = _read(items, jobs)
    if not messages:
        return [], skipped
    with replacing(path) as draft:
        old = load_text_model(path) if label is None or os.path.exists(path) else _new_model(method, path)
        state = from_archive(old.archive)
        if method not in (None, state.settings.method):
            raise UsageError(f"{path} uses the {state.settings.method} method. Only nbspam train can change that.")
        settings = state.settings._replace(max_tokens=max_tokens or state.settings.max_tokens)
        name = None if label is None else _class_name(state, label, new_class)
        actions, changed = _plan(state, name, messages)
        if changed or settings != state.settings:
            state = _corrected(state._replace(settings=settings), name, changed, old, jobs)
            check_prior(state.settings, state.classes)
            formats.write(draft, state, form)
    new = load_text_model(path) if changed else old
    return list(map(Change, sources, actions, _judge(old, messages, jobs), _judge(new, messages, jobs))), skipped


def _read(items: Iterable[Item | Skipped], jobs: int | None) -> tuple[list[str], list[Message], list[Skipped]]:
    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[str], list[Message], list[Skipped]]:
        read, skipped = read_messages(chunk)
        return [item.source for item, _ in read], [message for _, message in read], skipped

    sources, messages, skipped = [], [], []
    for own_sources, own_messages, own_skipped in ordered_map(read_chunk, chunks(items), jobs):
        sources += own_sources
        messages += own_messages
        skipped += own_skipped
    return sources, messages, skipped


def _new_model(method: str | None, path: str) -> Model:
    settings = Settings(method or Settings().method).checked()
    return formats.text_model(State(settings, [], EMPTY, Tally.empty(settings, 0, 0)), path)


def _class_name(state: State, label: str, new_class: bool) -> str:
    number = resolve(state.classes, state.settings.spam_label, label)
    if number is not None:
        return state.classes[number]
    if len(state.classes) >= 2 and not new_class:
        raise UsageError(f'"{label}" is not among the classes, {listed(state.classes)}. Add it with --new-class.')
    if os.sep in label or label.endswith((".eml", ".mbox")):
        raise UsageError(f'"{label}" looks like a path. The label comes first, as in: nbspam learn spam PATH')
    name = name_classes([label])[label]
    return (state.settings.spam_label or "spam") if identity(name) == "spam" else name


def _plan(state: State, name: str | None, messages: list[Message]) -> tuple[list[str], dict[int, Message]]:
    """What happens to each message, and those whose correction is new, by digest."""
    ledger = state.tally.ledger
    held = dict(zip(ledger.digests.tolist(), ledger.labels.tolist(), strict=True))
    taught = {correction.digest: correction.label for correction in state.taught()}
    actions, changed = [], {}
    for message in messages:
        digest = message.digest()
        done = digest in changed or (taught.get(digest) == name if name else digest not in held)
        if done:
            actions.append("known" if name else "unknown")
        else:
            changed[digest] = message
            moves = digest in held and state.classes[held[digest]] != name
            actions.append("forgotten" if not name else "moved" if moves else "learned")
    return actions, changed


def _corrected(state: State, name: str | None, changed: dict[int, Message], old: Model, jobs: int | None) -> State:
    now = round(time.time(), 3)
    corrections = [correction for correction in state.corrections if correction.digest not in changed]
    corrections += [Correction(digest, name, now, pack(changed[digest]) if name else b"") for digest in sorted(changed)]
    return correct(state, corrections, list(changed.values()), old.segmenter, jobs)


def _judge(model: Model, messages: list[Message], jobs: int | None) -> list[Verdict]:
    return [verdict for part in ordered_map(model.judge, in_chunks(messages), jobs) for verdict in part]
