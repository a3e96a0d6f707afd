"""Train a model on a corpus."""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nbspam.api.loading import Path, model_of, model_path
from nbspam.api.retraining import model_to_replace
from nbspam.api.source import Given, Source
from nbspam.errors import DataError, UsageError, listed
from nbspam.methods import choose, interface
from nbspam.methods.corpus import first_fault
from nbspam.methods.interface import Examples, Method, Progress, Reading, Suspect
from nbspam.methods.lexicon import read_user_dict
from nbspam.model.classes import spam_class
from nbspam.model.prior import check_prior
from nbspam.model.settings import Settings
from nbspam.sources.item import Item, Skipped
from nbspam.store import writing
from nbspam.store.replace import replacing
from nbspam.store.sorting.files import recollect

_DEFAULT = Settings()


class Trained(NamedTuple):
    """What `train` did."""

    path: str
    method: str
    messages: dict[str, int]
    """By class."""
    tokens: int
    corrections: int
    """How many were carried over from the model that was replaced."""
    skipped: list[Skipped]
    misfiled: Sequence[Suspect] = ()
    """The messages that look misfiled, and were given next to no weight."""
    overruled: Sequence[Suspect] = ()
    """The messages whose folder an earlier correction overrules."""
    giveaways: Sequence[str] = ()
    """The marks and header fields that were set aside, because they alone told the classes apart."""


def train(
    *corpora: Path,
    model: Path | None = None,
    spam: Sequence[Path] = (),
    ham: Sequence[Path] = (),
    method: str = _DEFAULT.method,
    alpha: float = _DEFAULT.alpha,
    prior: str = _DEFAULT.prior,
    unseen: str = _DEFAULT.unseen,
    smoothing: str = _DEFAULT.smoothing,
    max_tokens: int = _DEFAULT.max_tokens,
    spam_label: str | None = None,
    user_dict: Path | None = None,
    lines: bool = False,
    label_column: str | None = None,
    text_column: str | None = None,
    password_command: str | None = None,
    oauth: bool = False,
    fresh: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
    unconfirmed: Collection[int] = (),
) -> Trained:
    """Train a model and write it. The arguments are the options of `nbspam train`."""
    settings = Settings(method, float(alpha), prior, unseen, smoothing, max_tokens, spam_label).checked()
    filed, junk_folders = recollect(model_path(model))
    reading = Reading(
        jobs, progress, read_user_dict(os.fspath(user_dict)) if user_dict else "", unconfirmed=filed.union(unconfirmed)
    )
    source = Source(corpora, spam, ham, lines, label_column, text_column, password_command, oauth, junk_folders)
    return _train(choose(settings), source, reading, model_path(model), fresh)


def train_items(items: Iterable[Item | Skipped], path: str, *, progress: Progress | None = None) -> Trained:
    """Train the default method on messages that carry their labels."""
    return _train(choose(_DEFAULT), Given(items), Reading(progress=progress), path, fresh=False)


def check_classes(method: Method, examples: Examples) -> None:
    classes, settings = examples.classes, method.settings
    if len(classes) < 2:
        advice = method.one_class_advice + first_fault(examples.skipped)
        raise DataError(f"the {method.unit} have only one class, {listed(classes)}. {advice}")
    if settings.spam_label is not None and spam_class(classes, settings.spam_label) is None:
        raise UsageError(f'--spam-label "{settings.spam_label}" is not among the classes: {listed(classes)}.')
    check_prior(settings, classes)


def _train(method: Method, source: interface.Source, reading: Reading, path: str, fresh: bool) -> Trained:
    writing.holds_model(path)
    writing.check_name(path)
    examples = method.read(source, reading)
    check_classes(method, examples)
    # The old model is read under the lock, so that a correction made while the corpus was read is not lost.
    with replacing(path) as draft:
        knowledge, tokens, corrections, *findings = examples.fit(
            None if fresh else model_to_replace(path, method, examples)
        )
        sizes = model_of(knowledge, path).sizes
        writing.write_with_backup(draft, knowledge, path)
    return Trained(path, method.settings.method, sizes, tokens, corrections, examples.skipped, *findings)  # type: ignore[arg-type]
