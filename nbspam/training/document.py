"""A text model's state to and from the values of a JSON file."""

from typing import Any

import numpy as np

from nbspam.model.archive import damaged
from nbspam.model.header import make_header, read_header
from nbspam.model.table import keys_of
from nbspam.text.message import Message
from nbspam.text.tokens import parse_name
from nbspam.training.state import Correction, State, pack
from nbspam.training.tally import Ledger, Tally
from nbspam.training.vocabulary import Vocabulary, as_text


def to_document(state: State) -> dict[str, Any]:
    ledger = state.tally.ledger
    return make_header(state.settings, state.classes) | {
        "calibration": state.tally.calibration.tolist(),
        "user_dict": state.user_dict.splitlines(),
        "tokens": dict(zip(state.vocabulary.names(), state.tally.counts.T.tolist(), strict=True)),
        "messages": [
            {"digest": f"{digest:016x}", "class": state.classes[label], "copies": copies, "weight": weight}
            | ({"scores": scores, "evidence": evidence} if scores else {})
            for digest, label, copies, weight, scores, evidence in zip(*(c.tolist() for c in ledger), strict=True)
        ],
        "corrections": [
            {"digest": f"{correction.digest:016x}", "class": correction.label, "time": correction.time}
            | (
                {"message": dict(zip(Message._fields[:5], correction.message(), strict=False))}
                if correction.packed
                else {}
            )
            for correction in state.corrections
        ],
    }


def from_document(document: dict[str, Any], name: str) -> State:
    settings, classes = read_header(document, name)
    vocabulary, order = _vocabulary(list(document["tokens"]))
    counts = np.array(list(document["tokens"].values()), np.int64).reshape(len(order), len(classes))[order].T
    if (counts < 0).any():
        raise damaged(name, "a count is below 0")
    ledger = _ledger(document["messages"], classes, Tally.empty(settings, len(classes), 0).ledger)
    tally = Tally(np.ascontiguousarray(counts), ledger, np.array(document["calibration"], float))
    corrections = list(map(_correction, document["corrections"]))
    return State(settings, classes, vocabulary, tally, corrections, "\n".join(document["user_dict"]))


def _correction(row: dict[str, Any]) -> Correction:
    packed = pack(Message(**row["message"])) if row["class"] else b""
    return Correction(int(row["digest"], 16), row["class"], row["time"], packed)


def _vocabulary(names: list[str]) -> tuple[Vocabulary, Any]:
    parsed = [(family, token.encode()) for family, token in map(parse_name, names)]
    keys = np.array([next(keys_of([token], family)) for family, token in parsed], np.uint64)
    order = keys.argsort()
    families = np.array([family for family, _ in parsed], np.uint8)
    return Vocabulary(keys, families, as_text([token for _, token in parsed])).take(order), order


def _ledger(rows: list[dict[str, Any]], classes: list[str], empty: Ledger) -> Ledger:
    columns = (
        [int(row["digest"], 16) for row in rows],
        [classes.index(row["class"]) for row in rows],
        [row["copies"] for row in rows],
        [row["weight"] for row in rows],
        [row.get("scores", []) for row in rows],
        [row.get("evidence", 0) for row in rows],
    )
    pairs = zip(columns, empty, strict=True)
    return Ledger(*(np.array(values, like.dtype).reshape(len(rows), *like.shape[1:]) for values, like in pairs))
