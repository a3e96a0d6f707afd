"""A text model's knowledge to and from the header and members of an npz file."""

from collections.abc import Mapping
from typing import Any

from nbspam.model.column import Column
from nbspam.model.knowledge import NO_LAYER, Base, Knowledge, Layer, Table
from nbspam.store.header import make_header, read_header

_LAYER_FACTS = ("classes", "messages", "weights", "parameters")
_LAYER_MEMBERS = ("keys", "families", "tokens", "counts")
_TABLES = ("pinned", "contacts", "junked", "lexicon")
_JOURNAL = ("correction_facts", "correction_offsets", "correction_messages")
_PLAIN_FIELDS = ("weighed_together", "pinned_labels", "junked_in_training", "has_text_digests")


def to_members(knowledge: Knowledge) -> tuple[dict[str, Any], dict[str, Column]]:
    members = layer_members(knowledge.trained, "") | layer_members(knowledge.taught, "taught_")
    for name in _TABLES:
        members[f"{name}_keys"], members[f"{name}_values"] = getattr(knowledge, name)
    members |= dict(zip(_JOURNAL, knowledge.journal, strict=False))
    members["user_dict"] = Column.of_bytes(knowledge.user_dict.encode())
    return to_header(knowledge) | {"lexicon_total": knowledge.lexicon_total}, members


def from_members(header: Mapping[str, Any], members: Mapping[str, Column], name: str) -> Knowledge:
    knowledge = from_header(header, name)
    tables: dict[str, Any] = {name: Table(members[f"{name}_keys"], members[f"{name}_values"]) for name in _TABLES}
    return knowledge._replace(
        trained=with_members(knowledge.trained, members, ""),
        taught=with_members(knowledge.taught, members, "taught_"),
        journal=[members[name] for name in _JOURNAL if name in members],
        user_dict=bytes(members["user_dict"].read()).decode(),
        lexicon_total=header["lexicon_total"],
        **tables,
    )


def to_header(knowledge: Knowledge) -> dict[str, Any]:
    """All but the columns. A JSON model starts with the same."""
    classes = sorted({*knowledge.trained.classes, *knowledge.taught.classes})
    return make_header(knowledge.settings, classes, knowledge.tokenizer_version) | {
        "base": knowledge.base and knowledge.base._asdict() | {"fingerprint": f"{knowledge.base.fingerprint:016x}"},
        "trained": dict(zip(_LAYER_FACTS, knowledge.trained, strict=False)),
        "taught": dict(zip(_LAYER_FACTS, knowledge.taught, strict=False)),
        **{name: getattr(knowledge, name) for name in _PLAIN_FIELDS},
    }


def from_header(header: Mapping[str, Any], name: str) -> Knowledge:
    base = header["base"]
    return Knowledge(
        read_header(header, name)[0],
        NO_LAYER._replace(**{fact: header["trained"][fact] for fact in _LAYER_FACTS}),
        NO_LAYER._replace(**{fact: header["taught"][fact] for fact in _LAYER_FACTS}),
        base=base and Base(str(base["path"]), int(base["fingerprint"], 16), base["classes"]),
        tokenizer_version=header["tokenizer_version"],
        format_version=header["format_version"],
        **{name: header[name] for name in _PLAIN_FIELDS},
    )


def layer_members(layer: Layer, prefix: str) -> dict[str, Column]:
    members = dict(zip(_LAYER_MEMBERS, (layer.keys, layer.families, layer.text, layer.counts), strict=True))
    members |= {f"message_{name}": column for name, column in layer.ledger.items()}
    members |= {f"sample_{name}": column for name, column in layer.sample.items()}
    return {prefix + name: column for name, column in members.items()}


def with_members(layer: Layer, members: Mapping[str, Column], prefix: str) -> Layer:
    keys, families, text, counts = (members[prefix + name] for name in _LAYER_MEMBERS)
    ledger, sample = (
        {name.removeprefix(start): column for name, column in members.items() if name.startswith(start)}
        for start in (f"{prefix}message_", f"{prefix}sample_")
    )
    return layer._replace(keys=keys, families=families, text=text, counts=counts, ledger=ledger, sample=sample)
