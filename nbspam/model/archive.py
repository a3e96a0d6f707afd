"""The npz container: an ordinary uncompressed .npz that can also be read in place, without numpy or zipfile.

The zip comment points to an index of the members. Each member has a checksum for every page, so that a reader can
check just what it reads. docs/model.md describes the format.
"""

import json
import mmap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from xxhash import xxh3_64_intdigest as checksum

from nbspam.errors import ModelError

if TYPE_CHECKING:
    from numpy.typing import NDArray

PAGE = 4_096
_HEADER = "nbspam"
_LOCATOR = b"nbspam index %016x %016x %016x"
_LOCATOR_BYTES = len(_LOCATOR % (0, 0, 0))
# A file up to this size is checked whole, which takes about a millisecond.
_SMALL_FILE = 12 * 2**20


def starts_like_archive(start: bytes) -> bool:
    """Whether a file begins as a model does, however it goes on."""
    return start.startswith(b"PK\x03\x04") and start.startswith(f"{_HEADER}.npy".encode(), 30)


def damaged(name: str, why: str) -> ModelError:
    return ModelError(f"the model {name} is damaged ({why}). Restore its backup, or run nbspam train --fresh.")


class Member:
    """One array, flat. Whoever reads from `values` calls `check` on what they read."""

    def __init__(self, data: memoryview, typecode: str, shape: list[int], sums: memoryview, archive: str) -> None:
        self.values: Any = data.cast(typecode)  # type: ignore[call-overload]
        self.shape = shape
        self._data, self._sums, self._archive = data, sums, archive
        self._per_page = PAGE // self.values.itemsize
        self._checked: set[int] = set()

    def check(self, positions: Iterable[int]) -> None:
        per_page = self._per_page
        self._check_pages({position // per_page for position in positions})

    def whole(self) -> Any:
        self._check_pages(set(range(len(self._sums))))
        return self.values

    def _check_pages(self, pages: set[int]) -> None:
        for page in pages - self._checked:
            if checksum(self._data[page * PAGE : (page + 1) * PAGE]) != self._sums[page]:
                raise damaged(self._archive, "a checksum does not match")
        self._checked |= pages


class Archive:
    def __init__(self, data: "mmap.mmap | bytes", name: str) -> None:
        self.name = name
        view = memoryview(data)
        index = self._read_index(view)
        sums = self._checked(view, *index["checksums"]).cast("Q")
        self.members: dict[str, Member] = {}
        for member, (start, size, typecode, shape, first_sum) in index["members"].items():
            own_sums = sums[first_sum : first_sum - -size // PAGE]
            self.members[member] = Member(view[start : start + size], typecode, shape, own_sums, name)
        self.header: dict[str, Any] = json.loads(bytes(self.members[_HEADER].whole()))
        if len(view) <= _SMALL_FILE:
            self.check()

    def check(self) -> None:
        for member in self.members.values():
            member.whole()

    def array(self, name: str) -> "NDArray[Any]":
        """A read-only array over the file's own bytes."""
        import numpy as np

        member = self.members[name]
        return np.asarray(member.whole()).reshape(member.shape)

    def _read_index(self, view: memoryview) -> Any:
        try:
            start, size, expected = (int(field, 16) for field in bytes(view[-_LOCATOR_BYTES:]).split()[2:])
        except ValueError:
            raise damaged(self.name, "it is cut off, or was rewritten by another program") from None
        return json.loads(bytes(self._checked(view, start, size, expected)))

    def _checked(self, view: memoryview, start: int, size: int, expected: int) -> memoryview:
        if checksum(part := view[start : start + size]) != expected:
            raise damaged(self.name, "its index does not match its checksum")
        return part


def write_archive(file: BinaryIO, header: Mapping[str, Any], arrays: "Mapping[str, NDArray[Any]]") -> None:
    import zipfile

    import numpy as np

    def add(name: str, array: "NDArray[Any]") -> tuple[int, memoryview]:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        # ZipInfo's date is fixed, so equal models are equal files.
        with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=len(data) >= 2**30) as member:
            member.write(_npy_header(array, file.tell()))
            start = file.tell()
            member.write(data)
        return start, data

    def as_array(value: object) -> "NDArray[np.uint8]":
        return np.frombuffer(json.dumps(value).encode(), np.uint8)

    with zipfile.ZipFile(file, "w") as archive:
        members: dict[str, object] = {}
        sums: list[int] = []
        for name, array in {_HEADER: as_array(header), **arrays}.items():
            start, data = add(name, array)
            members[name] = [start, len(data), array.dtype.char.replace("L", "Q"), array.shape, len(sums)]
            sums += [checksum(data[page : page + PAGE]) for page in range(0, len(data), PAGE)]
        start, data = add("checksums", np.array(sums, np.uint64))
        start, data = add("index", as_array({"members": members, "checksums": [start, len(data), checksum(data)]}))
        archive.comment = _LOCATOR % (start, len(data), checksum(data))


def _npy_header(array: "NDArray[Any]", offset: int) -> bytes:
    """Padded so that the data is aligned in the file, where numpy's own header aligns it only within the member."""
    text = repr({"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}).encode()
    text += b" " * (-(offset + len(text) + 11) % 64) + b"\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text
