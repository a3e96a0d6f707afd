"""Bring a model's taught layer, and all else that follows from its corrections, in line with a new journal."""

from collections.abc import Sequence

from nbspam.methods import bound, schedule
from nbspam.methods.lessons import Lessons
from nbspam.methods.text import TextMethod
from nbspam.model import contacts, journal
from nbspam.model.classes import spam_class, spam_name
from nbspam.model.counts import Counts
from nbspam.model.journal import CORRECTION, MERGED, Correction
from nbspam.model.knowledge import NO_LAYER, Knowledge, Table
from nbspam.model.settings import Settings
from nbspam.model.text_model import TextModel


def with_journal(
    model: TextModel, method: TextMethod, old: Sequence[Correction], new: Sequence[Correction], jobs: int | None
) -> Knowledge:
    """What the model would know if its journal were `new` in place of `old`."""
    knowledge, base = model.knowledge, model.base
    below = [base.knowledge.trained, base.knowledge.taught] if base else [knowledge.trained]
    counts = Counts(below)
    before, after = _counted(old), _counted(new)
    classes = sorted({*counts.classes, *(str(lesson.label) for lesson in after)})
    knowledge = knowledge._replace(settings=_keeping_spam_class(model, classes), journal=journal.to_columns(new))

    together = schedule.weighed_together(after, sum(counts.messages), counts.classes) if method.is_calibrated else 0
    lessons = Lessons(model, method, below, classes, spam_class(classes, knowledge.settings.spam_label), jobs)
    if not after:
        knowledge = knowledge._replace(taught=NO_LAYER, weighed_together=0)
    elif _must_start_over(model, before, after, together, classes):
        knowledge = knowledge._replace(taught=lessons.from_the_start(after, together), weighed_together=together)
    else:
        staying = len({lesson.id for lesson in before[: knowledge.weighed_together]} & {lesson.id for lesson in after})
        knowledge = knowledge._replace(taught=lessons.changed(before, after), weighed_together=staying)
    if base and knowledge.base:
        knowledge = knowledge._replace(base=knowledge.base._replace(fingerprint=base.knowledge.fingerprint()))
    knowledge = bound.bounded(knowledge, lessons.newest_keys)
    return _with_verdicts(knowledge, journal.in_force(new), pins=method.is_calibrated)


def _counted(corrections: Sequence[Correction]) -> list[Correction]:
    """The lessons: those corrections that have a row in the taught layer."""
    return [correction for correction in corrections if correction.label is not None and correction.kind != MERGED]


def _must_start_over(
    model: TextModel, before: list[Correction], after: list[Correction], together: int, classes: list[str]
) -> bool:
    """Whether to rebuild the taught layer. A long journal is rebuilt only when a weighing is due, or much changes."""
    knowledge = model.knowledge
    if not before or knowledge.taught.classes != classes:
        return True
    old, new = [lesson.id for lesson in before], [lesson.id for lesson in after]
    if len(new) <= schedule.QUICK_MESSAGES:
        # Whatever came after a lesson that goes was weighed against it.
        shorter = min(len(old), len(new))
        return together != knowledge.weighed_together or old[:shorter] != new[:shorter] or not model.fits_base
    is_large_change = len(set(old) ^ set(new)) >= schedule.GROWTH * len(new)
    is_due_now = together == len(new) > knowledge.weighed_together and new[-1] != old[-1]
    return is_due_now or (is_large_change and old[: knowledge.weighed_together] != new[:together])


def _keeping_spam_class(model: TextModel, classes: list[str]) -> Settings:
    """1 is spam only beside 0 alone, so it has to be named once a third class joins them."""
    if model.spam is not None and spam_class(classes, model.settings.spam_label) is None:
        return model.settings._replace(spam_label=model.classes[model.spam])
    return model.settings


def _with_verdicts(knowledge: Knowledge, in_force: dict[int, Correction], pins: bool) -> Knowledge:
    """Note the messages whose verdict is settled, and the senders whose mail the user has junked."""
    taught = [
        correction for correction in in_force.values() if correction.label and correction.kind in (CORRECTION, MERGED)
    ]
    labels = sorted({str(correction.label) for correction in taught})
    pinned = {correction.digest: labels.index(str(correction.label)) for correction in taught if pins}
    names = sorted({*labels, *knowledge.trained.classes, *knowledge.taught.classes})
    spam = spam_name(names, knowledge.settings.spam_label)
    junked = [(key, time) for digest, key, time in knowledge.junked_in_training if digest not in in_force]
    junked += [
        contacts.junking(correction.sender, correction.time)
        for correction in taught
        if correction.label == spam and correction.sender and not correction.is_forged
    ]
    return knowledge._replace(
        pinned=Table.of(pinned, "i"), pinned_labels=labels, junked=Table.of(contacts.latest_events(junked), "d")
    )
