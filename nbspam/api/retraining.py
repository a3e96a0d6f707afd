"""When `train` must not replace the model that is there."""

from nbspam.errors import DataError, ModelError, WriteError, listed
from nbspam.methods import choose
from nbspam.methods.interface import Examples, Method
from nbspam.model import journal
from nbspam.model.classes import class_key, find_class, spam_class
from nbspam.model.counts import Counts
from nbspam.model.journal import OBSERVED
from nbspam.model.knowledge import Knowledge
from nbspam.store.reading import Stored, read
from nbspam.store.writing import holds_model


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
