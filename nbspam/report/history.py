"""What `history` and `undo` print."""

from collections.abc import Sequence

from nbspam.api.history import Event
from nbspam.report.plain import after_saving, complain, json_line, printable


def show_history(events: Sequence[Event], as_json: bool) -> None:
    print("".join(f"{json_line(event) if as_json else _line(event)}\n" for event in events), end="")


def show_undone(events: Sequence[Event]) -> None:
    after_saving("".join(f"undone\t{_line(event)}\n" for event in events))
    if not events:
        complain("there is no correction to undo.")
    if any(event.label is None for event in events):
        complain("forget erased its messages, so they count again only once they are trained or taught.")


def _line(event: Event) -> str:
    return "\t".join(map(printable, (event.id, event.time, event.label or "(forgotten)", event.sender, event.subject)))
