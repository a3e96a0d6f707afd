"""The list of what a model was taught beside its corpus, oldest first."""

import json
import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from nbspam.bayes.data import Column
from nbspam.bayes.senders import Origin, origin_of
from nbspam.mail.message import Message, read

Content = bytes | str | Message
"""A mail, a plain text, or what was read of a mail."""


# The first byte of a packed message says which kind of content it is.
_MAIL, _PLAIN_TEXT, KEPT_TEXT = b"m", b"t", b"r"
TEXT_FIELDS = Message._fields.index("identity")

CORRECTION = "correction"
OBSERVED = "observed"
"""Ordinary training on mail that a person left where it was. It pins nothing, and a correction overrules it."""
TRAINING = "training"
"""A message that a program added to a fitted estimator. It pins nothing."""
MERGED = "merged"
"""A correction whose counts lie in the trained layer, as in a model from format 1."""


class Correction(NamedTuple):
    """What `learn`, `forget` or `sort` said of one message. A later one for the same message overrules it.

    An npz file stores the fields before `packed` in this order.
    """

    digest: int
    label: str | None
    """None if the message is forgotten."""
    time: float
    """Shared by all that one command taught."""
    kind: str = CORRECTION
    sender: str = ""
    subject: str = ""
    origin: Origin = Origin()
    overruled: tuple[str, float] | None = None
    """The label and the log-odds that the model gave the message until then."""
    packed: bytes | memoryview = b""
    """The message, kept so that it can be taken out again, weighed anew and carried over to other settings."""
    parsed: Message | None = None
    """The same as it was just read, which is not stored."""

    @property
    def id(self) -> str:
        return f"{round(self.time * 1_000):011x}{self.digest >> 28:09x}"

    def content(self) -> Content:
        form, data = self.packed[:1], zlib.decompress(self.packed[1:])
        return data if form == _MAIL else data.decode() if form == _PLAIN_TEXT else Message(*json.loads(data))

    def message(self) -> Message:
        return self.parsed or read(self.content())


def pack(content: Content) -> bytes:
    if isinstance(content, Message):
        return KEPT_TEXT + zlib.compress(json.dumps(content[:TEXT_FIELDS], ensure_ascii=False).encode())
    if isinstance(content, str):
        return _PLAIN_TEXT + zlib.compress(content.encode(errors="ignore"))
    return _MAIL + zlib.compress(content)


def in_force(corrections: Iterable[Correction]) -> dict[int, Correction]:
    """The last correction of each message, by digest."""
    return {correction.digest: correction for correction in corrections}


def to_columns(corrections: Sequence[Correction]) -> list[Column]:
    if not corrections:
        return []
    facts = json.dumps([correction[:-2] for correction in corrections]).encode()
    packed = b"".join(correction.packed for correction in corrections)
    offsets = Column.listing("q", accumulate((len(correction.packed) for correction in corrections), initial=0))
    return [Column.of_bytes(facts), offsets, Column.of_bytes(packed)]


def from_columns(columns: Sequence[Column], with_messages: bool = True) -> list[Correction]:
    if not columns:
        return []
    facts, offsets = json.loads(bytes(columns[0].read())), columns[1].tolist()
    packed = memoryview(columns[2].read() if with_messages else b"")
    corrections = []
    for row, (start, end) in zip(facts, pairwise(offsets), strict=True):
        correction = Correction(*row[:6])._replace(packed=packed[start:end])
        if row[7:]:
            corrections.append(correction._replace(origin=Origin(*row[6]), overruled=row[7] and tuple(row[7])))
        else:
            corrections.append(with_origin(correction))
    return corrections


def with_origin(correction: Correction) -> Correction:
    """Before format 3 a correction kept only its sender's address, so the rest is read from its message."""
    if not correction.packed:
        return correction
    fields = correction.message().raw_fields or (("from", correction.sender),)
    return correction._replace(origin=origin_of(Message(raw_fields=fields), None))
