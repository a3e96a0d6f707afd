"""A model as an npz file.

The zip comment points to an index of the members. Each member has a checksum for every page, so that a reader can
check just what it reads. docs/model.md describes the format.
"""

import json
import mmap
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from xxhash import xxh3_64_intdigest as checksum

from nbspam.bayes.data import NO_LAYER, Base, Column, Layer, ModelData, Rule, Table
from nbspam.bayes.settings import Settings
from nbspam.errors import ModelError, NewerModelError
from nbspam.mail import tokens
from nbspam.system import WINDOWS

FORMAT = "nbspam"
FORMAT_VERSION = 3

PAGE = 4_096
_BLOCK = 64 * PAGE
_HEADER = "nbspam"
_UNIX = 3
_LOCATOR = b"nbspam index %016x %016x %016x"
_LOCATOR_BYTES = len(_LOCATOR % (0, 0, 0))
# A file up to this size is checked whole, which takes about a millisecond.
_SMALL_FILE = 8 * 2**20
# Mapping a member costs more than reading this much of it.
_SMALL_MEMBER = 16 * PAGE

_LAYER_FACTS = ("classes", "messages", "weights", "parameters")
_LAYER_MEMBERS = ("keys", "families", "tokens", "counts")
_JOURNAL = ("correction_facts", "correction_offsets", "correction_messages")
_PLAIN_FIELDS = ("weighed_together", "pinned_labels")


def make_header(settings: Settings, classes: Sequence[str], tokenizer_version: int = tokens.VERSION) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokenizer_version": tokenizer_version,
        "settings": settings._asdict(),
        "classes": list(classes),
    }


def read_header(header: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    return Settings(**header["settings"]).checked(), list(map(str.strip, header["classes"]))


def check_versions(header: Mapping[str, Any], name: str) -> None:
    for part, ours in (("format", FORMAT_VERSION), ("tokenizer", tokens.VERSION)):
        if (theirs := header[f"{part}_version"]) > ours:
            raise NewerModelError(
                f"the model {name} comes from a newer nbspam ({part} version {theirs}; this one reads {ours}). "
                "Upgrade nbspam."
            )


def starts_like_archive(start: bytes) -> bool:
    """Whether a file begins as a model does, however it goes on."""
    return start.startswith(b"PK\x03\x04") and start.startswith(f"{_HEADER}.npy".encode(), 30)


def damaged(name: str, why: str) -> ModelError:
    return ModelError(f"the model {name} is damaged ({why}). Restore its backup, or run nbspam train --fresh.")


def page_count(size: int) -> int:
    return (size + PAGE - 1) // PAGE


def _checksums(data: bytes | memoryview) -> list[int]:
    view = memoryview(data)
    return [checksum(view[start : start + PAGE]) for start in range(0, len(view), PAGE)]


class _File:
    """Stays open for as long as a member needs it, so a model that is replaced meanwhile is still read whole."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.descriptor, self.name = os.dup(file.fileno()), name

    def __del__(self, close: Any = os.close) -> None:
        close(self.descriptor)

    def read(self, start: int, size: int) -> bytes:
        data = os.pread(self.descriptor, size, start) if size <= os.fstat(self.descriptor).st_size else b""
        if len(data) < size:
            raise damaged(self.name, "it is cut off")
        return data

    def map(self, start: int, size: int) -> memoryview:
        skipped = start % mmap.ALLOCATIONGRANULARITY
        try:
            mapped = mmap.mmap(self.descriptor, skipped + size, access=mmap.ACCESS_READ, offset=start - skipped)
        except ValueError:
            raise damaged(self.name, "it is cut off") from None
        return memoryview(mapped)[skipped:]


class _Copy:
    """Stands in for `_File` on Windows, where a file that stayed open or mapped could not be replaced."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        file.seek(0)
        self._data, self.name = memoryview(file.read()), name

    def read(self, start: int, size: int) -> bytes:
        return bytes(self.map(start, size))

    def map(self, start: int, size: int) -> memoryview:
        if start + size > len(self._data):
            raise damaged(self.name, "it is cut off")
        return self._data[start : start + size]


class Member(Column):
    """A column in a file. Only `unchecked` maps it, so that a large model takes little address space."""

    def __init__(self, file: _File | _Copy, start: int, typecode: str, shape: Sequence[int], sums: memoryview) -> None:
        super().__init__(b"", typecode, shape)
        self._file, self._start, self._sums = file, start, sums
        self._values: Any = None
        self._is_held = False
        self._checked: set[int] = set()

    def read(self) -> bytes | memoryview:
        return self._data if self._is_held else self._read(0, self.size)

    def blocks(self) -> Iterator[bytes | memoryview]:
        if self._is_held:
            return super().blocks()
        return (self._read(start, min(_BLOCK, self.size - start)) for start in range(0, self.size, _BLOCK))

    def hold(self) -> None:
        self._data, self._values, self._is_held = self.read(), None, True

    def unchecked(self) -> Any:
        if self._values is None:
            if self.size <= _SMALL_MEMBER:
                self.hold()
            elif not self._is_held:
                self._data = self._file.map(self._start, self.size)
            self._values = super().unchecked()
        return self._values

    def check(self, positions: Iterable[int]) -> None:
        per_page = PAGE // self.unchecked().itemsize
        if not self._is_held and len(self._checked) < len(self._sums):
            self.check_pages({position // per_page for position in positions} - self._checked)

    def check_pages(self, pages: Iterable[int]) -> None:
        self.unchecked()
        for page in pages:
            if checksum(self._data[page * PAGE : (page + 1) * PAGE]) != self._sums[page]:
                raise damaged(self._file.name, "a checksum does not match")
            self._checked.add(page)

    def _read(self, start: int, size: int) -> bytes:
        data, first_page = self._file.read(self._start + start, size), start // PAGE
        if _checksums(data) != self._sums[first_page : first_page + page_count(size)].tolist():
            raise damaged(self._file.name, "a checksum does not match")
        return data


def read_archive(opened: BinaryIO, name: str) -> tuple[dict[str, Any], dict[str, Column]]:
    """The header, and the members by name."""
    file, file_size = (_Copy if WINDOWS else _File)(opened, name), os.fstat(opened.fileno()).st_size

    def checked(start: int, size: int, expected: int) -> bytes:
        if checksum(part := file.read(start, size)) != expected:
            raise damaged(name, "its index does not match its checksum")
        return part

    try:
        locator = file.read(max(file_size - _LOCATOR_BYTES, 0), _LOCATOR_BYTES)
        start, size, expected = (int(field, 16) for field in locator.split()[2:])
    except ValueError:
        raise damaged(name, "it is cut off, or was rewritten by another program") from None
    index = json.loads(checked(abs(start), abs(size), expected))
    sums = memoryview(checked(*index["checksums"])).cast("Q")
    members: dict[str, Column] = {}
    for key, (start, size, typecode, shape, first_page) in index["members"].items():
        # Format 1 has the C long of Unix, which is twice as wide as that of Windows.
        typecode = "q" if typecode == "l" else typecode
        members[key] = member = Member(file, start, typecode, shape, sums[first_page : first_page + page_count(size)])
        if member.size != size:
            raise damaged(name, "its parts do not fit together")
        if size and file_size <= _SMALL_FILE:
            member.check_pages(range(page_count(size)))
    return json.loads(bytes(members.pop(_HEADER).read())), members


def write_archive(file: BinaryIO, header: Mapping[str, Any], columns: Mapping[str, Column]) -> None:
    import zipfile

    def add(name: str, column: Column) -> tuple[int, list[int]]:
        sums = []
        # With the date and the system fixed, equal models are equal files.
        entry = zipfile.ZipInfo(f"{name}.npy")
        entry.create_system = _UNIX
        with archive.open(entry, "w", force_zip64=column.size >= 2**30) as member:
            member.write(_npy_header(column, file.tell()))
            start = file.tell()
            for block in column.blocks():
                member.write(block)
                sums += _checksums(block)
        return start, sums

    def located(name: str, column: Column) -> tuple[int, int, int]:
        return add(name, column)[0], column.size, checksum(column.read())

    with zipfile.ZipFile(file, "w") as archive:
        members: dict[str, object] = {}
        sums: list[int] = []
        for name, column in {_HEADER: Column.of_bytes(json.dumps(header).encode()), **columns}.items():
            start, more = add(name, column)
            members[name] = [start, column.size, column.typecode, column.shape, len(sums)]
            sums += more
        index = {"members": members, "checksums": located("checksums", Column.listing("Q", sums))}
        archive.comment = _LOCATOR % located("index", Column.of_bytes(json.dumps(index).encode()))


def _npy_header(column: Column, offset: int) -> bytes:
    """Padded so that the data is aligned in the file, where numpy's own header aligns it only within the member."""
    import numpy as np

    text = repr({"descr": np.dtype(column.typecode).str, "fortran_order": False, "shape": column.shape}).encode()
    text += b" " * (-(offset + len(text) + 11) % 64) + b"\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text


def to_members(data: ModelData) -> tuple[dict[str, Any], dict[str, Column]]:
    members = layer_members(data.trained, "") | layer_members(data.taught, "taught_")
    for name, table in data.tables().items():
        members[f"{name}_keys"], members[f"{name}_values"] = table
    members |= dict(zip(_JOURNAL, data.journal, strict=False))
    members["user_dict"] = Column.of_bytes(data.user_dict.encode())
    return to_header(data) | {"lexicon_total": data.lexicon_total}, members


def from_members(header: Mapping[str, Any], members: Mapping[str, Column]) -> ModelData:
    data = from_header(header)
    stored = (name for name in data.tables() if f"{name}_keys" in members)
    tables: dict[str, Any] = {name: Table(members[f"{name}_keys"], members[f"{name}_values"]) for name in stored}
    if header["format_version"] == 2:
        tables |= senders_of_format_2(header, Table(members["junked_keys"], members["junked_values"]))
    return data._replace(
        trained=with_members(data.trained, members, ""),
        taught=with_members(data.taught, members, "taught_"),
        journal=[members[name] for name in _JOURNAL if name in members],
        user_dict=bytes(members["user_dict"].read()).decode(),
        lexicon_total=header["lexicon_total"],
        **tables,
    )


def to_header(data: ModelData) -> dict[str, Any]:
    """All but the columns. A JSON model starts with the same."""
    classes = sorted({*data.trained.classes, *data.taught.classes})
    return make_header(data.settings, classes, data.tokenizer_version) | {
        "base": data.base and data.base._asdict() | {"fingerprint": f"{data.base.fingerprint:016x}"},
        "trained": dict(zip(_LAYER_FACTS, data.trained, strict=False)),
        "taught": dict(zip(_LAYER_FACTS, data.taught, strict=False)),
        "rules": data.rules,
        "has_text_digests": bool(data.aliases),
        **{name: getattr(data, name) for name in _PLAIN_FIELDS},
    }


def from_header(header: Mapping[str, Any]) -> ModelData:
    base = header["base"]
    return ModelData(
        read_header(header)[0],
        NO_LAYER._replace(**{fact: header["trained"][fact] for fact in _LAYER_FACTS}),
        NO_LAYER._replace(**{fact: header["taught"][fact] for fact in _LAYER_FACTS}),
        base=base and Base(str(base["path"]), int(base["fingerprint"], 16), base["classes"]),
        tokenizer_version=header["tokenizer_version"],
        format_version=header["format_version"],
        rules=[Rule(float(time), str(action), str(entry)) for time, action, entry in header.get("rules", ())],
        **{name: header[name] for name in _PLAIN_FIELDS},
    )


def senders_of_format_2(header: Mapping[str, Any], junked: Table) -> dict[str, Table]:
    """Format 2 noted only when an address was last junked, in the journal and in the corpus."""
    in_corpus = {key: time for _, key, time in sorted(header["junked_in_training"], key=lambda event: -event[2])}
    return {"trained_senders": Table.of(in_corpus, "d"), "taught_senders": junked}


def layer_members(layer: Layer, prefix: str) -> dict[str, Column]:
    members = dict(zip(_LAYER_MEMBERS, (layer.keys, layer.families, layer.text, layer.counts), strict=True))
    members |= {f"message_{name}": column for name, column in layer.ledger.items()}
    members |= {f"sample_{name}": column for name, column in layer.sample.items()}
    members |= {f"seen_{name}": column for name, column in layer.seen.items()}
    return {prefix + name: column for name, column in members.items()}


def with_members(layer: Layer, members: Mapping[str, Column], prefix: str) -> Layer:
    keys, families, text, counts = (members[prefix + name] for name in _LAYER_MEMBERS)
    parts = (
        {name.removeprefix(start): column for name, column in members.items() if name.startswith(start)}
        for start in (f"{prefix}message_", f"{prefix}sample_", f"{prefix}seen_")
    )
    return Layer._make([*layer[: len(_LAYER_FACTS)], keys, families, text, counts, *parts])
