"""Train a model on a corpus, and carry the corrections of the one that it replaces over."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from nbspam.bayes import methods
from nbspam.bayes.corpus import first_fault
from nbspam.bayes.data import Counts, Knowledge
from nbspam.bayes.lexicon import read_user_dict
from nbspam.bayes.methods import Examples, Method, Progress, Reading, Suspect, choose
from nbspam.bayes.settings import Settings
from nbspam.bayes.textbook import check_prior
from nbspam.errors import DataError, ModelError, UsageError, WriteError, listed
from nbspam.items import Item, Skipped
from nbspam.labels import class_key, find_class, spam_class
from nbspam.sources.corpus import read_corpus
from nbspam.sources.folders import is_url
from nbspam.sources.mailbox import Credentials
from nbspam.store import journal, writing
from nbspam.store.files import replacing
from nbspam.store.journal import OBSERVED
from nbspam.store.loading import Path, Stored, model_of, model_path, read
from nbspam.store.state import recollect
from nbspam.store.writing import holds_model


class Source(NamedTuple):
    corpora: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    lines: bool = False
    label_column: str | None = None
    text_column: str | None = None
    password_command: str | None = None
    oauth: bool = False
    junk_folders: Mapping[str, str] | None = None

    def items(self, spam_label: str | None = None) -> Iterable[Item | Skipped]:
        if not (self.corpora or self.spam or self.ham):
            raise UsageError("name a corpus, or mail with --spam and --ham.")
        labelled = [(spam_label or "spam", path) for path in _paths(self.spam)] + [("ham", p) for p in _paths(self.ham)]
        return read_corpus(
            _paths(self.corpora),
            labelled,
            lines=self.lines,
            label_column=self.label_column,
            text_column=self.text_column,
            spam_label=spam_label,
            credentials=Credentials(self.password_command, self.oauth),
            junk_folders=self.junk_folders,
        )

    def tables(self) -> list[str]:
        if self.spam or self.ham or self.lines or self.text_column:
            raise UsageError("--spam, --ham, --lines and --text-column do not apply to the Gaussian method.")
        if any(map(is_url, _paths(self.corpora))):
            raise UsageError("the Gaussian method reads tables, not an IMAP account.")
        if folders := list(filter(os.path.isdir, _paths(self.corpora))):
            raise UsageError(f"{folders[0]} is a folder, and the Gaussian method reads tables.")
        return _paths(self.corpora)


class Given(NamedTuple):
    """Messages that are already at hand, with their labels."""

    labelled: Iterable[Item | Skipped]
    label_column: None = None

    def items(self, spam_label: str | None = None) -> Iterable[Item | Skipped]:
        return self.labelled

    def tables(self) -> list[str]:
        raise UsageError("the Gaussian method reads tables, not texts.")


def _paths(paths: Sequence[Path]) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if strays := [type(path).__name__ for path in listed if not isinstance(path, str | os.PathLike)]:
        raise UsageError(f"a corpus is a path, and this is a {strays[0]}. For texts in memory, use nbspam.Classifier.")
    return [os.fspath(path) for path in listed]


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


def _train(method: Method, source: methods.Source, reading: Reading, path: str, fresh: bool) -> Trained:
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


def model_to_replace(path: str, method: Method, examples: Examples) -> "Stored | None":
    """What is at `path`, for its corrections to be carried over. Refuses where a live filter would be lost."""
    if not holds_model(path):
        return None
    try:
        old = read(path, check_all=True)
    except ModelError as error:
        raise DataError(f"{error} Its corrections cannot be carried over; --fresh drops them.") from None
    if isinstance(old, Knowledge):
        old_classes = Counts([old.trained, old.taught]).classes
        entries = journal.from_columns(old.journal, with_messages=False)
        corrections = journal.in_force(entry for entry in entries if entry.kind != OBSERVED)
    else:
        old_classes, corrections = old.classes, {}
    held, dropped = (f" and corrections ({len(corrections):,})", ", which drops them") if corrections else ("", "")
    way_out = f"Train into another file with -m, or replace it with --fresh{dropped}."
    if isinstance(old, Knowledge) and old.base:
        raise WriteError(f"{path} is a personal model. To train its base, name {old.base.path}. {way_out}")
    if choose(old.settings).unit != method.unit:
        raise WriteError(f"{path} holds a {old.settings.method} model{held}, for another kind of input. {way_out}")

    # A class whose every message was moved or forgotten is still in the corpus, but in neither model.
    rows = zip(examples.digests.tolist(), examples.labels.tolist(), strict=True)
    in_use = {label for digest, label in rows if digest not in corrections}
    classes = [
        name for n, name in enumerate(examples.classes) if n in in_use or find_class(old_classes, name) is not None
    ]
    before, after = set(map(class_key, old_classes)), set(map(class_key, classes))
    taught = {class_key(correction.label) for correction in corrections.values() if correction.label is not None}
    # A model that `learn` has given only one class so far is no filter yet, and may gain more.
    if not (before == after | taught or (len(before) < 2 and before <= after)):
        raise WriteError(f"{path} has the classes {listed(old_classes)}{held}, not {listed(classes)}. {way_out}")
    old_spam, new_spam = (
        spam_class(old_classes, old.settings.spam_label),
        spam_class(classes, method.settings.spam_label),
    )
    from_corpus = old_spam is not None and class_key(old_classes[old_spam]) in after
    if old_spam is not None and from_corpus and new_spam != find_class(classes, old_classes[old_spam]):
        raise WriteError(f'{path} takes "{old_classes[old_spam]}" for spam. Repeat --spam-label, or use --fresh.')
    return old
