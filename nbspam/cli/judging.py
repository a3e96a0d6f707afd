"""What `classify` and `filter` do with their options. It lies apart from those so that it can run without click."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, cast

from nbspam import charsets
from nbspam.bayes.model import TextModel
from nbspam.bayes.verdict import Verdict
from nbspam.cli import inputs
from nbspam.cli.output import complain, verdict_json, verdict_line
from nbspam.errors import DataError, UsageError, listed
from nbspam.items import EMPTY, Item, Skipped, chunks
from nbspam.labels import UNSURE
from nbspam.mail.message import Message, read_item
from nbspam.store.files import model_path
from nbspam.store.loading import load_text_model, open_model

if TYPE_CHECKING:
    from nbspam.bayes.gaussian import GaussianModel
    from nbspam.tables.features import FeatureTable

_SPAM, _NOT_SPAM, _UNSURE = range(3)


class Judged(NamedTuple):
    source: str
    verdict: Verdict


Results = list[Judged | Skipped]


def classify_items(
    model: TextModel, items: Iterable[Item | Skipped], min_confidence: float | None = 0, jobs: int | None = None
) -> Iterator[Results]:
    """Results in the order of the items, a chunk at a time, in memory that does not grow with their number."""
    pending = chunks(items)
    first = list(islice(pending, 2))
    if len(first) < 2:
        return (classify_chunk(model, chunk, min_confidence) for chunk in first)
    from nbspam.workers import ordered_map

    model.warm()
    return ordered_map(lambda chunk: classify_chunk(model, chunk, min_confidence), chain(first, pending), jobs)


def classify_chunk(model: TextModel, chunk: list[Item | Skipped], min_confidence: float | None = 0) -> Results:
    # An empty line gets a verdict too, so that a script can count on one answer for each.
    read = [Message() if isinstance(item, Skipped) and item.reason == EMPTY else read_item(item) for item in chunk]
    verdicts = iter(model.judge([message for message in read if isinstance(message, Message)], min_confidence))
    return [
        Judged(item.source, next(verdicts)) if isinstance(message, Message) else message
        for item, message in zip(chunk, read, strict=True)
    ]


def classify(
    paths: tuple[str, ...] = (),
    model: str | None = None,
    base: str | None = None,
    lines: bool = False,
    mbox: bool = False,
    as_json: bool = False,
    min_confidence: float | None = None,
    quiet: bool = False,
    jobs: int | None = None,
) -> int:
    loaded = open_model(model_path(model), base)
    if quiet and loaded.spam is None and len(loaded.classes) > 1:
        raise UsageError(f"-q needs a spam class, and the model has {listed(loaded.classes)}. Train with --spam-label.")
    # A script acts on -q, so the bars for acting hold. A label that is printed is simply the most probable.
    if min_confidence is None and not (quiet and loaded.settings.is_calibrated):
        min_confidence = 0
    with_source = not inputs.uses_stdin(paths)
    results: Iterable[Results]
    if not isinstance(loaded, TextModel):
        rows = cast("GaussianModel", loaded)
        tables = _tables(rows, paths, lines)
        results = (list(map(Judged, table.sources, rows.judge(table, min_confidence))) for table in tables)
    elif lines and not with_source and not stat.S_ISREG(os.fstat(inputs.stdin().fileno()).st_mode):
        # The other end may be waiting for each answer before it sends the next line, for as long as it likes.
        loaded.hold()
        items = inputs.items(paths, lines=True, mbox=mbox)
        results = (classify_chunk(loaded, [item], min_confidence) for item in items)
    else:
        results = classify_items(loaded, inputs.items(paths, lines=lines, mbox=mbox), min_confidence, jobs)
    return _exit_code(results) if quiet else _print(results, as_json, with_source)


def _tables(model: "GaussianModel", paths: tuple[str, ...], lines: bool) -> "Iterable[FeatureTable]":
    from nbspam.tables.cells import load_table

    if not inputs.uses_stdin(paths):
        return (model.read(load_table(path), path) for path in paths)
    if lines:
        rows = inputs.items(paths, lines=True)
        return (model.read(str(row.content), row.source) for row in rows if isinstance(row, Item))
    return [model.read(charsets.decode(inputs.stdin().read()), inputs.STDIN)]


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


def filter_message(
    model: str | None = None, base: str | None = None, min_confidence: float | None = None, header: str | None = None
) -> int:
    from nbspam.delivery.stamp import Stamp, pass_through

    def judge(raw: bytes) -> Stamp:
        return Stamp.of(load_text_model(model_path(model), base).classify(raw, min_confidence), min_confidence)

    pass_through(judge, complain, spamassassin=header is not None)
    return os.EX_OK
