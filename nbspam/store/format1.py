"""All that is particular to models of format 1. Their counts become the trained layer, corrections included."""

from collections import UserList
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from nbspam.bayes.data import NO_LAYER, Column, Layer, ModelData, Table
from nbspam.mail.headers import sole_address
from nbspam.mail.marks import without_tags
from nbspam.mail.message import Message, title
from nbspam.mail.tokens import FAMILIES, key_of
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


def from_members(header: Mapping[str, Any], members: Mapping[str, Column]) -> ModelData:
    data, classes = _without_counts(header)

    def corrections() -> Iterable[Correction]:
        names = ("digests", "classes", "times", "offsets")
        digests, numbers, times, offsets = (members[f"correction_{name}"].tolist() for name in names)
        packed = bytes(members["correction_messages"].read())
        for digest, number, time, (start, end) in zip(digests, numbers, times, pairwise(offsets), strict=True):
            label, text = (classes[number], KEPT_TEXT + packed[start:end]) if number >= 0 else (None, b"")
            yield Correction(digest, label, time, packed=text)

    return data._replace(
        trained=_with_totals(npz.with_members(data.trained, members, ""), members["calibration"].tolist()),
        journal=_Journal(corrections),
        pinned=Table(members["taught_digests"], members["taught_classes"]),
        user_dict=bytes(members["user_dict"].read()).decode(),
        lexicon=Table(members["lexicon_keys"], members["lexicon_counts"]),
        lexicon_total=header["lexicon_total"],
    )


def from_document(document: Mapping[str, Any]) -> ModelData:
    import numpy as np

    from nbspam.store.document import read_correction, with_rows

    data, classes = _without_counts(document)
    trained = with_rows(data.trained, classes, document["tokens"], document["messages"], np.uint32)
    corrections = list(map(read_correction, document["corrections"]))
    pinned = {entry.digest: classes.index(entry.label) for entry in corrections if entry.label}
    return data._replace(
        trained=_with_totals(trained, document["calibration"]),
        journal=_Journal(lambda: corrections),
        pinned=Table.of(pinned if document["calibration"] else {}, "i"),
        user_dict="\n".join(document["user_dict"]),
    )


def _without_counts(header: Mapping[str, Any]) -> tuple[ModelData, list[str]]:
    settings, classes = read_header(header)
    trained = NO_LAYER._replace(classes=classes)
    return ModelData(settings, trained, pinned_labels=classes, tokenizer_version=1, format_version=1), classes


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
    return journal.with_origin(correction._replace(kind=MERGED, sender=sole_address(sender), subject=title(message)))


def aliases_of(message: Message) -> list[int]:
    """Format 1 knew a message by the text that was read from it. That digest comes first here.

    The others are shared with the text that a correction kept, even if the header or the body now reads otherwise.
    """
    lines = message.headers.split("\n")
    sender, route = ([line for line in lines if line.startswith(name)] for name in ("from:", "received:"))
    start, texts = [*sender, without_tags(message.subject)], ["\0".join(message[:5])]
    if message.body:
        texts.append("\0".join([*start, message.attachments, message.body]))
    # Only a queue id makes a route that of one message. What lies past ASCII may have been read in another charset.
    if any(" id " in line for line in route):
        texts.append("".join([*start, *route]).encode("ascii", "ignore").decode().replace(" ", ""))
    return list(map(key_of, texts))


def with_identities(data: ModelData, messages: Iterable[Sequence[int]]) -> ModelData:
    """Replace old digests by identities. Each message is given as its identity and then its aliases."""
    corrections = journal.from_columns(data.journal)
    texts = (entry for entry in corrections if entry.packed[:1] == KEPT_TEXT)
    known = {alias: entry.digest for entry in texts for alias in aliases_of(entry.message())[1:]}
    known |= {digest: digest for digest in (*data.trained.digests().tolist(), *journal.in_force(corrections))}
    unknown = [digests for digests in messages if digests[0] not in known]
    identities = {known[alias]: identity for identity, _, *others in unknown for alias in others if alias in known}
    identities |= {exact: identity for identity, exact, *_ in unknown if exact in known}

    def renamed(layer: Layer) -> Layer:
        digests = Column.listing("Q", (identities.get(digest, digest) for digest in layer.digests().tolist()))
        return layer._replace(ledger={**layer.ledger, "digests": digests}) if layer.ledger else layer

    columns = journal.to_columns([c._replace(digest=identities.get(c.digest, c.digest)) for c in corrections])
    return data._replace(trained=renamed(data.trained), taught=renamed(data.taught), journal=columns)
