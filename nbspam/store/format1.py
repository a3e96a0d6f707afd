"""Open a text model of format 1. Its counts become the trained layer as they are, corrections included."""

from collections import UserList
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

from nbspam.bayes.data import NO_LAYER, Column, Knowledge, Layer, Table
from nbspam.mail.headers import sole_address
from nbspam.mail.tokens import FAMILIES
from nbspam.store import journal, npz
from nbspam.store.journal import KEPT_TEXT, MERGED, Correction
from nbspam.store.npz import read_header

_FAMILIES = FAMILIES[:12]


class _Journal(UserList[Column]):
    """Converted on first use, since a verdict does not need it."""

    def __init__(self, corrections: Callable[[], Iterable[Correction]]) -> None:
        self._corrections = corrections

    @cached_property
    def data(self) -> list[Column]:  # type: ignore[override]
        return journal.to_columns(list(map(_described, self._corrections())))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return list, (self.data,)


def from_members(header: Mapping[str, Any], members: Mapping[str, Column], name: str) -> Knowledge:
    knowledge, classes = _without_counts(header, name)

    def corrections() -> Iterable[Correction]:
        digests, numbers, times, offsets = (
            members[f"correction_{name}"].tolist() for name in ("digests", "classes", "times", "offsets")
        )
        packed = bytes(members["correction_messages"].read())
        for digest, number, time, (start, end) in zip(digests, numbers, times, pairwise(offsets), strict=True):
            label, text = (classes[number], KEPT_TEXT + packed[start:end]) if number >= 0 else (None, b"")
            yield Correction(digest, label, time, packed=text)

    return knowledge._replace(
        trained=_with_totals(npz.with_members(knowledge.trained, members, ""), members["calibration"].tolist()),
        journal=_Journal(corrections),
        pinned=Table(members["taught_digests"], members["taught_classes"]),
        user_dict=bytes(members["user_dict"].read()).decode(),
        lexicon=Table(members["lexicon_keys"], members["lexicon_counts"]),
        lexicon_total=header["lexicon_total"],
    )


def from_document(document: Mapping[str, Any], name: str) -> Knowledge:
    import numpy as np

    from nbspam.store.document import read_correction, with_rows

    knowledge, classes = _without_counts(document, name)
    trained = with_rows(knowledge.trained, classes, document["tokens"], document["messages"], np.uint32)
    corrections = list(map(read_correction, document["corrections"]))
    pinned = {
        entry.digest: classes.index(entry.label) for entry in corrections if entry.label and document["calibration"]
    }
    return knowledge._replace(
        trained=_with_totals(trained, document["calibration"]),
        journal=_Journal(lambda: corrections),
        pinned=Table.of(pinned, "i"),
        user_dict="\n".join(document["user_dict"]),
    )


def _without_counts(header: Mapping[str, Any], name: str) -> tuple[Knowledge, list[str]]:
    settings, classes = read_header(header, name)
    trained = NO_LAYER._replace(classes=classes)
    older = {"tokenizer_version": 1, "format_version": 1, "has_text_digests": True}
    return Knowledge(settings, trained, pinned_labels=classes, **older), classes  # type: ignore[arg-type]


def _with_totals(layer: Layer, calibration: list[float]) -> Layer:
    """`calibration` is a scale for each family and then a bias for each class, or empty for a textbook method."""
    if not layer.classes:
        return NO_LAYER
    messages, weights = [0] * len(layer.classes), [0] * len(layer.classes)
    for label, copies, weight in zip(*(layer.ledger[n].tolist() for n in ("labels", "copies", "weights")), strict=True):
        messages[label] += copies
        weights[label] += weight
    parameters = calibration and {
        "smoothing": 1 / max(sum(messages), 1),
        "emphasis_power": 0,
        "scales": dict(zip(_FAMILIES, calibration, strict=False)),
        "bias": dict(zip(layer.classes, calibration[len(_FAMILIES) :], strict=True)),
    }
    return layer._replace(messages=messages, weights=weights, parameters=parameters or {})


def _described(correction: Correction) -> Correction:
    if correction.label is None:
        return correction
    message = correction.message()
    sender = next((line[5:] for line in message.headers.split("\n") if line.startswith("from:")), "")
    return correction._replace(kind=MERGED, sender=sole_address(sender), subject=journal.title(message))
