"""The result of `eval`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nbspam.evaluation.metrics import Figures, Outcome, measure
from nbspam.methods.interface import Suspect
from nbspam.plain_values import as_plain
from nbspam.sources.item import Skipped, count_by_reason


class Evaluation(NamedTuple):
    mode: str
    """One of "model", "cross-validation" and "online"."""
    description: str
    method: str
    outcome: Outcome
    skipped: list[Skipped]
    left_out: int = 0
    folds: int | None = None
    warnings: Sequence[str] = ()
    misfiled: Sequence[Suspect] = ()
    giveaways: Sequence[str] = ()
    comparison: dict[str, Figures] | None = None

    def as_dict(self) -> dict[str, Any]:
        """What `eval --json` prints, in plain dictionaries and lists."""
        fields = {name: value for name, value in self._asdict().items() if name != "outcome"}
        values: dict[str, Any] = as_plain(
            measure(self.outcome)._asdict() | fields | {"skipped": count_by_reason(self.skipped)}
        )
        return values
