"""What `train` says when it is done."""

from collections.abc import Iterable

from nbspam.api.training import Trained
from nbspam.report.console import say
from nbspam.report.skipped import skipped_lines
from nbspam.sources.item import Skipped

_FEW_MESSAGES = 50


def show_trained(trained: Trained) -> None:
    unit = "rows" if trained.method == "gaussian" else "messages"
    sizes = ", ".join(f"{name} {size:,}" for name, size in trained.messages.items())
    say(f"Trained the {trained.method} method on {sum(trained.messages.values()):,} {unit}: {sizes}.")
    show_skipped(trained.skipped)
    if trained.corrections:
        say(f"Corrections carried over: {trained.corrections:,}.")
    if trained.method == "weighted":
        show_if_little_is_known(trained.messages)
    say(f"Wrote {trained.path}" + (f" with {trained.tokens:,} tokens." if trained.tokens else "."))


def show_if_little_is_known(sizes: dict[str, int]) -> None:
    if len(sizes) < 2:
        say("Every verdict is unsure until the model has two classes.")
    elif min(sizes.values()) < _FEW_MESSAGES:
        say(f"With fewer than {_FEW_MESSAGES} messages in a class, expect cautious verdicts.")


def show_skipped(skipped: Iterable[Skipped]) -> None:
    for line in skipped_lines(skipped):
        say(line)
