"""What `train` says when it is done."""

from collections.abc import Iterable, Sequence

from nbspam.api.training import Trained
from nbspam.errors import listed
from nbspam.methods import choose
from nbspam.methods.interface import Suspect
from nbspam.model.settings import Settings
from nbspam.report.console import say
from nbspam.report.plain import json_line
from nbspam.report.skipped import skipped_lines
from nbspam.sources.item import Skipped, count_by_reason

_FEW_MESSAGES = 50
_SUSPECTS_SHOWN = 10


def show_trained(trained: Trained, as_json: bool = False) -> None:
    if as_json:
        print(json_line(trained._asdict() | {"skipped": count_by_reason(trained.skipped)}))
        return
    method = choose(Settings(trained.method))
    sizes = ", ".join(f"{name} {size:,}" for name, size in trained.messages.items())
    say(f"Trained the {trained.method} method on {sum(trained.messages.values()):,} {method.unit}: {sizes}.")
    show_skipped(trained.skipped)
    if trained.corrections:
        say(f"Corrections carried over: {trained.corrections:,}.")
    if method.is_calibrated:
        show_if_little_is_known(trained.messages)
    say(f"Wrote {trained.path}" + (f" with {trained.tokens:,} tokens." if trained.tokens else "."))
    if trained.giveaways:
        say(f"Set aside, since it gives the folder away and new mail will not have it: {listed(trained.giveaways)}.")
    show_suspects(
        "An earlier correction overrules the folder of these (see nbspam history)", "taught as", trained.overruled
    )
    show_suspects("These look misfiled, and count for next to nothing", "looks like", trained.misfiled)


def show_suspects(title: str, verb: str, suspects: Sequence[Suspect]) -> None:
    if suspects:
        say(f"{title}:")
    for source, label, likely, sender, subject in suspects[:_SUSPECTS_SHOWN]:
        say(f'  {source}: filed as {label}, {verb} {likely}: {sender or "no sender"}, "{subject[:70]}"')
    if len(suspects) > _SUSPECTS_SHOWN:
        say(f"  and {len(suspects) - _SUSPECTS_SHOWN:,} more, which --json lists.")


def show_if_little_is_known(sizes: dict[str, int]) -> None:
    if len(sizes) < 2:
        say("Every verdict is unsure until the model has two classes.")
    elif min(sizes.values()) < _FEW_MESSAGES:
        say(f"With fewer than {_FEW_MESSAGES} messages in a class, expect cautious verdicts.")


def show_skipped(skipped: Iterable[Skipped]) -> None:
    for line in skipped_lines(skipped):
        say(line)
