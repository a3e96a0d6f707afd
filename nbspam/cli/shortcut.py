"""Run the plainest forms of `classify` and `filter` without click, whose import takes a third of a message's time.

Any other command line, and so every mistake and every request for help, is left to click.
"""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

_FILES = {"-m": "model", "--model": "model", "--base": "base"}
_FLAGS = {"classify": {"-q": "quiet", "--quiet": "quiet", "--json": "as_json"}, "filter": {}}


def shortcut(arguments: Sequence[str]) -> Callable[[], int] | None:
    """The command, ready to run, if it has no other options than these."""
    words = iter(arguments)
    if (name := next(words, "")) not in _FLAGS:
        return None
    given: dict[str, Any] = {"base": os.environ.get("NBSPAM_BASE") or None}
    for word in words:
        if word in _FLAGS[name]:
            given[_FLAGS[name][word]] = True
        elif word in _FILES and (path := next(words, "")):
            given[_FILES[word]] = path
        elif word == "--min-confidence" and re.fullmatch(r"0\.[0-9]+", share := next(words, "")):
            given["min_confidence"] = float(share)
        elif (name, word) == ("filter", "--header") and (style := next(words, "")) == "spamassassin":
            given["header"] = style
        else:
            return None
    if name == "filter":
        from nbspam.cli.filtering import filter_message

        return partial(filter_message, **given)
    from nbspam.cli.classifying import classify

    return partial(classify, **given)
