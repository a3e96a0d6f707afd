"""The verdicts on a table of numbers as lines, which is most of the work when there are many rows."""

from collections.abc import Iterable

from nbspam.model.verdicts import Verdicts
from nbspam.report.plain import VERDICT_FORMAT, printable, verdict_json


def verdict_lines(verdicts: Verdicts, sources: Iterable[str], as_json: bool, with_source: bool) -> str:
    if as_json:
        return "".join(f"{line}\n" for line in map(verdict_json, verdicts.each(), sources))
    shown = {label: printable(label) for label in set(verdicts.labels)}
    columns = [map(shown.__getitem__, verdicts.labels), verdicts.log_odds.tolist(), verdicts.probabilities.tolist()]
    line = VERDICT_FORMAT + "\t%s" * with_source + "\n"
    return "".join(map(line.__mod__, zip(*columns, *[map(printable, sources)] * with_source, strict=True)))
