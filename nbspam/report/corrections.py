"""What `learn` and `forget` print."""

import os

from nbspam.api.learning import Change
from nbspam.report.plain import after_saving, complain, printable
from nbspam.report.skipped import skipped_lines
from nbspam.sources.item import Skipped


def show_changes(changes: list[Change], skipped: list[Skipped]) -> int:
    """Returns the exit code: that of the first message that could not be read, if any."""
    after_saving("".join(map(_line, changes)))
    errors = [skip.error for skip in skipped if skip.error]
    for error in errors:
        complain(error)
    for line in skipped_lines(skip for skip in skipped if not skip.error):
        complain(line[0].lower() + line[1:])
    return errors[0].exit_code if errors else os.EX_OK


def _line(change: Change) -> str:
    before, after = (f"{printable(verdict.label)}\t{verdict.log_odds:.4f}" for verdict in (change.before, change.after))
    return f"{change.action}\t{before}\t{after}\t{printable(change.source)}\n"
