"""Train a model on a corpus, and carry the corrections of the one that it replaces over."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from nbspam.bayes.corpus import Corpus, Progress, Reading, Suspect, first_fault, read_corpus
from nbspam.bayes.counting import count_tokens
from nbspam.bayes.data import Aliases, Counts, ModelData
from nbspam.bayes.lexicon import read_user_dict
from nbspam.bayes.model import TextModel
from nbspam.bayes.settings import Settings
from nbspam.corrections.taught import with_journal
from nbspam.errors import DataError, ModelError, NbspamError, UsageError, WriteError, listed
from nbspam.items import Item, Skipped
from nbspam.labels import class_key, find_class, spam_class, spam_name
from nbspam.sources import corpus
from nbspam.sources.folders import is_url
from nbspam.sources.mailbox import Credentials
from nbspam.store import journal, writing
from nbspam.store.files import Path, model_path, replacing
from nbspam.store.format1 import aliases_of, with_identities
from nbspam.store.journal import CORRECTION, MERGED, OBSERVED, Correction
from nbspam.store.loading import Stored, read
from nbspam.store.state import recollect

if TYPE_CHECKING:
    from nbspam.bayes.gaussian import Rows

Examples: TypeAlias = "Corpus | Rows"
_DEFAULT = Settings()


class Source(NamedTuple):
    """The options that say where labelled messages lie."""

    corpora: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    lines: bool = False
    label_column: str | None = None
    text_column: str | None = None
    password_command: str | None = None
    oauth: bool = False
    junk_folders: Mapping[str, str] | None = None

    def items(self, spam_label: str | None) -> Iterable[Item | Skipped]:
        if not (self.corpora or self.spam or self.ham):
            raise UsageError("name a corpus, or mail with --spam and --ham.")
        labelled = [(spam_label or "spam", path) for path in _paths(self.spam)] + [("ham", p) for p in _paths(self.ham)]
        return corpus.read_corpus(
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


def _paths(paths: Sequence[Path]) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if strays := [type(path).__name__ for path in listed if not isinstance(path, str | os.PathLike)]:
        raise UsageError(f"a corpus is a path, and this is a {strays[0]}. For texts in memory, use nbspam.Classifier.")
    return [os.fspath(path) for path in listed]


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
) -> Trained:
    """Train a model and write it. The arguments are the options of `nbspam train`."""
    settings = Settings(method, float(alpha), prior, unseen, smoothing, max_tokens, spam_label).checked()
    filed, junk_folders = recollect(model_path(model))
    reading = Reading(jobs, progress, read_user_dict(user_dict), unconfirmed=filed)
    source = Source(corpora, spam, ham, lines, label_column, text_column, password_command, oauth, junk_folders)
    return _train(settings, source, reading, model_path(model), fresh)


def train_items(items: Iterable[Item | Skipped], path: str, *, jobs: int | None = None) -> Trained:
    """Train the default method on a mailbox's messages, which carry the labels of their folders."""
    return _train(_DEFAULT, items, Reading(jobs, is_junk_checked=False), path, fresh=False)


def _train(
    settings: Settings, source: Source | Iterable[Item | Skipped], reading: Reading, path: str, fresh: bool
) -> Trained:
    writing.holds_model(path)
    writing.check_name(path)
    examples = read_examples(settings, source, reading._replace(aliases=None if fresh else _aliases_at(path)))
    check_classes(examples)
    # The old model is read under the lock, so that a correction made while the corpus was read is not lost.
    with replacing(path) as draft:
        old = None if fresh else _model_to_replace(path, examples)
        stored: Stored
        if isinstance(examples, Corpus):
            stored, trained = _fit(examples, old if isinstance(old, ModelData) else None, path)
        else:
            stored = examples.fit()
            trained = Trained(path, settings.method, stored.sizes, 0, 0, examples.skipped)
        writing.write_with_backup(draft, stored, path)
    return trained


def _aliases_at(path: str) -> Aliases | None:
    """Those of the model that is there, if any. Asking a JSON file would take longer than working them out."""
    with suppress(NbspamError):
        return aliases_of if writing.is_json(path) else getattr(read(path), "aliases", None)
    return None


def read_examples(settings: Settings, source: Source | Iterable[Item | Skipped], reading: Reading) -> Examples:
    if settings.unit == "messages":
        items = source.items(settings.spam_label) if isinstance(source, Source) else source
        return read_corpus(settings, items, reading)
    from nbspam.bayes.gaussian import GaussianModel, Rows
    from nbspam.tables.features import load_labelled

    if reading.user_dict or not isinstance(source, Source):
        raise UsageError("--user-dict does not apply to the Gaussian method, which reads only tables.")
    layout = reading.like.layout if isinstance(reading.like, GaussianModel) and not source.label_column else None
    return Rows(settings, load_labelled(source.tables(), source.label_column, layout))


def check_classes(examples: Examples) -> None:
    classes, settings = examples.classes, examples.settings
    if len(classes) < 2:
        advice = (
            "Put each class in a folder of its own, such as corpus/ham/ and corpus/spam/."
            if isinstance(examples, Corpus)
            else "Name the labels with --label-column."
        )
        raise DataError(
            f"the {settings.unit} have only one class, {listed(classes)}. {advice}{first_fault(examples.skipped)}"
        )
    if settings.spam_label is not None and spam_class(classes, settings.spam_label) is None:
        raise UsageError(f'--spam-label "{settings.spam_label}" is not among the classes: {listed(classes)}.')
    if not settings.is_calibrated:
        from nbspam.bayes.textbook import log_prior

        log_prior(settings, classes, [1] * len(classes))


def _fit(corpus: Corpus, old: ModelData | None, path: str) -> tuple[ModelData, Trained]:
    """Train, and teach the corrections of the old model again."""
    corrections = _carried_over(old, corpus.classes, [e.digests for e in corpus.entries]) if old else []
    in_force = journal.in_force(corrections)
    data = corpus.fit({digest for digest, correction in in_force.items() if correction.label is None}, old)
    misfiled, giveaways = corpus.misfiled(data.trained, but=in_force), data.trained.parameters.get("giveaways", [])
    if old and corrections:
        data = with_journal(TextModel(data._replace(aliases=old.aliases)), [], corrections, corpus.reading.jobs)
    taught = ((entry, in_force[entry.digests[0]].label) for entry in corpus.entries if entry.digests[0] in in_force)
    overruled = [entry.suspect(label) for entry, label in taught if label and label != entry.label]
    sizes = TextModel(data).sizes, count_tokens(data), len(in_force)
    return data, Trained(path, data.settings.method, *sizes, corpus.skipped, misfiled, overruled, giveaways)


def with_corrections_of(path: str, data: ModelData) -> ModelData:
    """A model that was fitted in memory, with what the user has told the one that it will replace."""
    if not writing.holds_model(path) or not isinstance(old := read(path, check_all=True), ModelData):
        return data
    model, own = TextModel(data), journal.from_columns(data.journal)
    corrections = [entry for entry in _carried_over(old, model.classes) if entry.kind == CORRECTION]
    if old.base or not {entry.label for entry in corrections} <= {None, *model.classes}:
        raise WriteError(f"{path} has corrections that do not fit this model. Save it elsewhere, or pass fresh=True.")
    data = with_journal(model, own, own + corrections, 1) if corrections else data
    return data._replace(contacts=old.contacts, rules=old.rules)


def _carried_over(old: ModelData, classes: list[str], messages: Sequence[Sequence[int]] = ()) -> list[Correction]:
    """The corrections, under a new model's names for their classes and digests for their messages."""
    if old.aliases:
        old = with_identities(old, [digests for digests in messages if digests[1:]])

    def renamed(label: str | None) -> str | None:
        number = None if label is None else find_class(classes, label)
        return label if number is None else classes[number]

    return [
        entry._replace(label=renamed(entry.label), kind=CORRECTION if entry.kind == MERGED else entry.kind)
        for entry in journal.from_columns(old.journal)
        if entry.kind != OBSERVED
    ]


def _model_to_replace(path: str, examples: Examples) -> "Stored | None":
    """What is at `path`, for its corrections to be carried over. Refuses where a live filter would be lost."""
    if not writing.holds_model(path):
        return None
    try:
        old = read(path, check_all=True)
    except ModelError as error:
        raise DataError(f"{error} Its corrections cannot be carried over; --fresh drops them.") from None
    if isinstance(old, ModelData):
        old_classes = Counts([old.trained, old.taught]).classes
        entries = journal.from_columns(old.journal, with_messages=False)
        corrections = journal.in_force(entry for entry in entries if entry.kind != OBSERVED)
    else:
        old_classes, corrections = old.classes, {}
    held, dropped = (f" and corrections ({len(corrections):,})", ", which drops them") if corrections else ("", "")
    way_out = f"Train into another file with -m, or replace it with --fresh{dropped}."
    if isinstance(old, ModelData) and old.base:
        raise WriteError(f"{path} is a personal model. To train its base, name {old.base.path}. {way_out}")
    if old.settings.unit != examples.settings.unit:
        raise WriteError(f"{path} holds a {old.settings.method} model{held}, for another kind of input. {way_out}")

    # A class whose every message was moved or forgotten is still in the corpus, but in neither model.
    rows = zip(examples.digests.tolist(), examples.labels.tolist(), strict=True)
    in_use = {label for digest, label in rows if digest not in corrections}
    before = set(map(class_key, old_classes))
    classes = [name for number, name in enumerate(examples.classes) if number in in_use or class_key(name) in before]
    after = set(map(class_key, classes))
    taught = {class_key(correction.label) for correction in corrections.values() if correction.label is not None}
    # A model that `learn` has given only one class so far is no filter yet, and may gain more.
    if not (before == after | taught or (len(before) < 2 and before <= after)):
        raise WriteError(f"{path} has the classes {listed(old_classes)}{held}, not {listed(classes)}. {way_out}")
    spam = spam_name(old_classes, old.settings.spam_label)
    if spam and find_class(classes, spam) not in (None, spam_class(classes, examples.settings.spam_label)):
        raise WriteError(f'{path} takes "{spam}" for spam. Repeat --spam-label, or use --fresh.')
    return old
