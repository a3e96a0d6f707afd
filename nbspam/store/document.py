"""A model as a JSON file: readable, with one token or message a line, and a checksum."""

import json
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64_hexdigest

from nbspam.bayes.arrays import Ints, has_count, unpack_keys
from nbspam.bayes.counting import Ledger, filled, joined, vocabulary_of
from nbspam.bayes.data import Column, Layer, ModelData, Table
from nbspam.bayes.senders import Origin
from nbspam.bayes.vocabulary import Vocabulary, as_text
from nbspam.mail.message import Message
from nbspam.mail.tokens import keys_of, parse_name
from nbspam.store import journal, npz
from nbspam.store.journal import Correction
from nbspam.store.npz import check_versions, damaged

_TABLES = {"pinned": "i", "contacts": "d", "trained_senders": "d", "taught_senders": "d"}
_encode = json.JSONEncoder(ensure_ascii=False).encode
_ONE_A_LINE = ("tokens", "messages", "taught_tokens", "taught_messages", "sample", "seen", "corrections", "columns")


def to_document(data: ModelData) -> dict[str, Any]:
    header, trained, taught = npz.to_header(data), data.trained, data.taught
    tokens, taught_tokens = (_tokens(layer, header["classes"]) for layer in (trained, taught))
    for name, added in taught_tokens.items():
        tokens[name] = [a + b for a, b in zip(tokens[name], added, strict=True)] if name in tokens else added
    return header | {
        "user_dict": data.user_dict.splitlines(),
        "tokens": tokens,
        "messages": _messages(trained),
        "sample": _sample(trained),
        "seen": _seen(trained),
        "taught_tokens": taught_tokens,
        "taught_messages": _messages(taught),
        "corrections": list(map(_correction, journal.from_columns(data.journal))),
        **{name: {f"{key:016x}": value for key, value in getattr(data, name).as_dict().items()} for name in _TABLES},
    }


def from_document(document: Mapping[str, Any]) -> ModelData:
    data, classes = npz.from_header(document), document["classes"]
    tokens = dict(document["tokens"])
    for token, added in document["taught_tokens"].items():
        tokens[token] = [a - b for a, b in zip(tokens[token], added, strict=True)]
    trained = with_rows(data.trained, classes, tokens, document["messages"], np.uint32)
    tables: dict[str, Any] = {
        name: Table.of({int(key, 16): value for key, value in document[name].items()}, typecode)
        for name, typecode in (_TABLES | {"junked": "d"}).items()
        if name in document
    }
    if "junked" in tables:
        tables |= npz.senders_of_format_2(document, tables.pop("junked"))
    return data._replace(
        trained=trained._replace(sample=_sample_columns(document["sample"]), seen=_seen_columns(document.get("seen"))),
        taught=with_rows(data.taught, classes, document["taught_tokens"], document["taught_messages"], np.int32),
        journal=journal.to_columns(list(map(read_correction, document["corrections"]))),
        user_dict="\n".join(document["user_dict"]),
        **tables,
    )


def with_rows(
    layer: Layer, classes: list[str], tokens: Mapping[str, list[int]], messages: list[dict[str, Any]], kind: type
) -> Layer:
    """The layer with these tokens, whose counts are by `classes`, and with this ledger."""
    if not layer.classes:
        return layer
    parsed = [(family, token.encode()) for family, token in map(parse_name, tokens)]
    keys = np.array([next(keys_of([token], family)) for family, token in parsed], np.uint64)
    families = np.array([family for family, _ in parsed], np.uint8)
    counts: Ints = np.array(list(tokens.values()), kind).reshape(len(keys), len(classes))
    counts = counts[:, list(map(classes.index, layer.classes))].T
    order = keys.argsort()
    order = order[has_count(counts)[order]]
    vocabulary = Vocabulary(keys, families, as_text([token for _, token in parsed])).take(order)
    return filled(layer, vocabulary, counts[:, order], _ledger(messages, layer.classes))


def read_correction(row: Mapping[str, Any]) -> Correction:
    facts = {name: row[name] for name in ("kind", "sender", "subject") if name in row}
    correction = Correction(int(row["digest"], 16), row["class"], float(row["time"]), **facts)
    if "message" in row:
        correction = correction._replace(packed=journal.pack(Message(**row["message"])))
    elif row["class"]:
        content = row["mail"].encode(row["mail_encoding"]) if "mail" in row else row["text"]
        correction = correction._replace(packed=journal.pack(content))
    if "origin" not in row:
        return journal.with_origin(correction)
    sender, owner, *cites = (int(key, 16) for key in row["origin"]["keys"])
    origin = Origin(sender, owner, cites, row["origin"]["date"])
    return correction._replace(origin=origin, overruled=row["overruled"] and tuple(row["overruled"]))


def _correction(correction: Correction) -> dict[str, Any]:
    row: dict[str, Any] = {"digest": f"{correction.digest:016x}", "class": correction.label}
    row |= {name: getattr(correction, name) for name in ("time", "kind", "sender", "subject", "overruled")}
    # Other programs may not keep a number of 64 bits exact.
    sender, owner, cites, date = correction.origin
    row["origin"] = {"keys": [f"{key:016x}" for key in (sender, owner, *cites)], "date": date}
    if not correction.packed:
        return row
    content = correction.content()
    if isinstance(content, Message):
        return row | {"message": dict(zip(Message._fields[: journal.TEXT_FIELDS], content, strict=False))}
    if isinstance(content, str):
        return row | {"text": content}
    # Latin-1 carries any bytes through JSON unchanged.
    encoding = "utf-8" if content.decode(errors="ignore").encode() == content else "latin-1"
    return row | {"mail": content.decode(encoding), "mail_encoding": encoding}


def _tokens(layer: Layer, classes: list[str]) -> dict[str, list[int]]:
    counts = np.zeros((len(classes), len(layer.keys)), np.int64)
    counts[list(map(classes.index, layer.classes))] = layer.counts.array()
    return dict(zip(vocabulary_of(layer).names(), counts.T.tolist(), strict=True))


def _messages(layer: Layer) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in Ledger.of(layer, layer.classes)), strict=True)
    return [
        {"digest": f"{digest:016x}", "class": layer.classes[label], "copies": copies, "weight": weight}
        | ({"scores": scores, "evidence": evidence, "traits": traits} if scores else {})
        for digest, label, copies, weight, scores, evidence, traits in rows
    ]


def _ledger(rows: list[dict[str, Any]], classes: list[str]) -> Ledger:
    families, traits = (len(rows[0].get(name, [])) if rows else 0 for name in ("scores", "traits"))
    ledger = Ledger(
        np.array([int(row["digest"], 16) for row in rows], np.uint64),
        np.array([classes.index(row["class"]) for row in rows], np.int64),
        np.array([row["copies"] for row in rows], np.int64),
        np.array([row["weight"] for row in rows], np.int64),
        np.array([row.get("scores", []) for row in rows], np.float32).reshape(len(rows), families, len(classes)),
        np.array([row.get("evidence", 0) for row in rows], np.float32),
        np.array([row.get("traits", []) for row in rows], np.float32).reshape(len(rows), traits),
    )
    return joined([ledger], len(classes))


def _seen(layer: Layer) -> dict[str, list[int]]:
    if not layer.seen:
        return {}
    rows = zip(layer.seen["keys"].tolist(), layer.seen["messages"].array().T.tolist(), strict=True)
    return {f"{key:016x}": messages for key, messages in rows}


def _seen_columns(rows: Mapping[str, list[int]] | None) -> dict[str, Column]:
    if not rows:
        return {}
    messages = np.array(list(rows.values()), np.int32).T.copy()
    return {"keys": Column.listing("Q", (int(key, 16) for key in rows)), "messages": Column.of(messages)}


def _sample(layer: Layer) -> list[dict[str, Any]]:
    if not layer.sample:
        return []
    digests, keys, sizes = (layer.sample[name].array() for name in ("digests", "keys", "sizes"))
    by_message = np.split(keys.astype(">u8"), sizes.sum(axis=1).cumsum())
    return [
        {"digest": f"{digest:016x}", "sizes": groups, "keys": message.tobytes().hex()}
        for digest, groups, message in zip(digests.tolist(), sizes.tolist(), by_message, strict=False)
    ]


def _sample_columns(rows: list[dict[str, Any]]) -> dict[str, Column]:
    if not rows:
        return {}
    return {
        "digests": Column.listing("Q", (int(row["digest"], 16) for row in rows)),
        "keys": Column.of(unpack_keys([bytes.fromhex(row["keys"]) for row in rows])),
        "sizes": Column.of(np.array([row["sizes"] for row in rows], np.int32)),
    }


def read_document(data: bytes, name: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(data)
    check_versions(document, name)
    if document.pop("checksum") != checksum(document):
        raise damaged(name, "its checksum does not match")
    return document


def write_document(file: BinaryIO, document: dict[str, Any]) -> None:
    fields = (f"{_encode(key)}: {_laid_out(key, value)}" for key, value in document.items())
    file.write(("{\n" + ",\n".join(fields) + f',\n"checksum": "{checksum(document)}"\n}}\n').encode())


def _laid_out(key: str, value: Any) -> str:
    if key not in _ONE_A_LINE or not value:
        return _encode(value)
    if not isinstance(value, dict):
        return "[\n  " + ",\n  ".join(map(_encode, value)) + "\n]"
    # A list of whole numbers prints as JSON does, and much faster.
    lines = map("{}: {}".format, map(json.encoder.encode_basestring, value), value.values())
    return "{\n  " + ",\n  ".join(lines) + "\n}"


def checksum(document: dict[str, Any]) -> str:
    """Of the values, not of the bytes, so that other line ends or indentation, or 1 for 1.0, do no harm."""
    text = re.sub(r"\.0(?=[,\]}])", "", json.dumps(document))
    return xxh3_64_hexdigest(text.replace("-0,", "0,").replace("-0]", "0]").encode())
