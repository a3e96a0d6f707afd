"""What `classify` does with its options. It lies apart from them so that `shortcut.py` can run it without click."""

import os
import stat
import sys
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, cast

from nbspam.api.classifying import Judged, Results, classify_chunk, classify_items
from nbspam.api.loading import model_path, open_model
from nbspam.cli import inputs
from nbspam.errors import DataError, UsageError, listed
from nbspam.model.classes import UNSURE
from nbspam.model.text_model import TextModel
from nbspam.report.plain import complain, verdict_json, verdict_line
from nbspam.sources.item import Item

if TYPE_CHECKING:
    from nbspam.model.gaussian_model import GaussianModel
    from nbspam.model.verdicts import Verdicts
    from nbspam.sources.tables.features import FeatureTable

_SPAM, _NOT_SPAM, _UNSURE = range(3)


def classify(
    paths: tuple[str, ...] = (),
    model: str | None = None,
    base: str | None = None,
    lines: bool = False,
    mbox: bool = False,
    as_json: bool = False,
    min_confidence: float = 0,
    quiet: bool = False,
    jobs: int | None = None,
) -> int:
    loaded = open_model(model_path(model), base)
    if quiet and loaded.spam is None and len(loaded.classes) > 1:
        raise UsageError(f"-q needs a spam class, and the model has {listed(loaded.classes)}. Train with --spam-label.")
    with_source = not inputs.uses_stdin(paths)
    results: Iterable[Results]
    if not isinstance(loaded, TextModel):
        rows = cast("GaussianModel", loaded)
        judged = ((table.sources, rows.judge(table, min_confidence)) for table in _tables(rows, paths, lines))
        if not quiet:
            return _print_rows(judged, as_json, with_source)
        results = (list(map(Judged, sources, verdicts.each())) for sources, verdicts in judged)
    elif lines and not with_source and not stat.S_ISREG(os.fstat(inputs.stdin().fileno()).st_mode):
        # The other end may be waiting for each answer before it sends the next line, for as long as it likes.
        loaded.hold()
        results = (
            classify_chunk(loaded, [item], min_confidence) for item in inputs.items(paths, lines=True, mbox=mbox)
        )
    else:
        results = classify_items(loaded, inputs.items(paths, lines=lines, mbox=mbox), min_confidence, jobs)
    return _exit_code(results) if quiet else _print(results, as_json, with_source)


def _tables(model: "GaussianModel", paths: tuple[str, ...], lines: bool) -> "Iterable[FeatureTable]":
    from nbspam import charsets
    from nbspam.sources.tables.cells import load_table

    if not inputs.uses_stdin(paths):
        return (model.read(load_table(path), path) for path in paths)
    if lines:
        return (
            model.read(str(row.content), row.source) for row in inputs.items(paths, lines=True) if isinstance(row, Item)
        )
    return [model.read(charsets.decode(inputs.stdin().read()), inputs.STDIN)]


def _print_rows(judged: "Iterable[tuple[Iterable[str], Verdicts]]", as_json: bool, with_source: bool) -> int:
    from nbspam.report.rows import verdict_lines

    for sources, verdicts in judged:
        print(verdict_lines(verdicts, sources, as_json, with_source), end="", flush=True)
    return os.EX_OK


def _print(results: Iterable[Results], as_json: bool, with_source: bool) -> int:
    code = os.EX_OK
    for chunk in results:
        lines = []
        for result in chunk:
            if isinstance(result, Judged):
                source, verdict = result
                shown = source if with_source else None
                lines.append((verdict_json(verdict, source) if as_json else verdict_line(verdict, shown)) + "\n")
            elif result.error:
                complain(result.error)
                code = code or result.error.exit_code
        sys.stdout.write("".join(lines))
        sys.stdout.flush()
    return code


def _exit_code(results: Iterable[Results]) -> int:
    found = list(islice((r for chunk in results for r in chunk if isinstance(r, Judged) or r.error), 2))
    if len(found) > 1:
        raise UsageError("-q answers for one message, and there are several.")
    if not found:
        raise DataError("there is no message to classify.")
    (result,) = found
    if not isinstance(result, Judged):
        raise result.error or DataError(result.reason)
    return _SPAM if result.verdict.is_spam else _UNSURE if result.verdict.label == UNSURE else _NOT_SPAM
