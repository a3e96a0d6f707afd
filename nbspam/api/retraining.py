"""What `train` takes over from the model that it replaces, and when it must not replace it."""

from collections.abc import Sequence

from nbspam.api.formats import Knowledge
from nbspam.api.loading import load_knowledge
from nbspam.api.saving import holds_model
from nbspam.errors import DataError, ModelError, WriteError, listed
from nbspam.model.classes import find_class, identity, spam_class
from nbspam.model.settings import Settings
from nbspam.training.corpus import Entry
from nbspam.training.state import Correction, State


def carried_over(path: str, settings: Settings, classes: list[str], entries: Sequence[Entry] = ()) -> list[Correction]:
    """The old model's corrections under the new classes' names. Refuses where a live filter would be lost."""
    if not holds_model(path):
        return []
    try:
        old = load_knowledge(path)
    except ModelError as error:
        raise DataError(f"{error} Its corrections cannot be carried over; --fresh drops them.") from None
    corrections = list(old.corrections) if isinstance(old, State) else []
    corrected = {correction.digest for correction in corrections}
    # A class whose every message was moved or forgotten is still in the corpus, but in neither model.
    emptied = set(classes) - {entry.label for entry in entries if entry.digest not in corrected} if entries else set()
    kept = [name for name in classes if name not in emptied or find_class(old.classes, name) is not None]
    _refuse_experiment(old, corrections, settings, kept, path)

    def renamed(label: str | None) -> str | None:
        return label if label is None or (number := find_class(classes, label)) is None else classes[number]

    return [correction._replace(label=renamed(correction.label)) for correction in corrections]


def _refuse_experiment(
    old: Knowledge, corrections: list[Correction], settings: Settings, classes: list[str], path: str
) -> None:
    held, dropped = (f" and corrections ({len(corrections):,})", ", which drops them") if corrections else ("", "")
    way_out = f"Train into another file with -m, or replace it with --fresh{dropped}."
    if (old.settings.method == "gaussian") != (settings.method == "gaussian"):
        raise WriteError(f"{path} holds a {old.settings.method} model{held}, for another kind of input. {way_out}")
    before, after = set(map(identity, old.classes)), set(map(identity, classes))
    taught = {identity(correction.label) for correction in corrections if correction.label is not None}
    # A model that `learn` has given only one class so far is no filter yet, and may gain more.
    if not (before == after | taught or (len(before) < 2 and before <= after)):
        raise WriteError(f"{path} has the classes {listed(old.classes)}{held}, not {listed(classes)}. {way_out}")
    old_spam, new_spam = spam_class(old.classes, old.settings.spam_label), spam_class(classes, settings.spam_label)
    from_corpus = old_spam is not None and identity(old.classes[old_spam]) in after
    if old_spam is not None and from_corpus and new_spam != find_class(classes, old.classes[old_spam]):
        raise WriteError(f'{path} takes "{old.classes[old_spam]}" for spam. Repeat --spam-label, or use --fresh.')
