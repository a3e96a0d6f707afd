"""When taught messages are weighed against each other again.

That gives the best weights and a fresh calibration, but takes a pass over all of them. In between, each new message
is weighed by itself. The schedule is worked out from the journal, so taking a correction back restores the model.
"""

from collections.abc import Sequence
from itertools import groupby

from nbspam.model.journal import CORRECTION, Correction
from nbspam.workers import has_little_address_space

# It is due when the model has grown by this share.
GROWTH = 1 / 8
# Past this many taught messages a single correction never causes it, so that one is always quick, and fits the
# memory that a mail server allows.
QUICK_MESSAGES = 512 if has_little_address_space() else 2_048


def is_due(trained: int, together: int, taught: int) -> bool:
    """`together` is the number of messages that had been taught when they were last weighed."""
    return taught - together >= max(1, int(GROWTH * (trained + together)))


def has_time(taught: int, in_command: int) -> bool:
    return taught <= QUICK_MESSAGES or in_command >= GROWTH * taught


def weighed_together(lessons: Sequence[Correction], trained: int, classes: Sequence[str]) -> int:
    """How many of the lessons, from the first on, are weighed together on top of `trained` messages."""
    together, taught, seen = 0, 0, set(classes)
    for _, group in groupby(lessons, lambda lesson: lesson.time):
        command = list(group)
        taught += len(command)
        labels = {str(lesson.label) for lesson in command}
        is_unhurried = has_time(taught, len(command)) or any(lesson.kind != CORRECTION for lesson in command)
        if (is_unhurried and is_due(trained, together, taught)) or not labels <= seen:
            together = taught
        seen |= labels
    return together
