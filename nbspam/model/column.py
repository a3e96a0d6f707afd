"""An array of a model. It may still lie in the model's file, and a few values can be read from it without numpy."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Column:
    """A column in memory. The store has a subclass for one in a file."""

    def __init__(self, data: "bytes | memoryview", typecode: str, shape: Sequence[int]) -> None:
        self._data = data
        self.typecode = typecode
        """As in the `array` module."""
        self.shape = tuple(shape)
        self.size = prod(shape) * array(typecode).itemsize
        """In bytes."""

    @staticmethod
    def of(values: "NDArray[Any]") -> "Column":
        return Column(values.ravel().view("B").data, values.dtype.char.translate(_FIXED_WIDTH), values.shape)

    @staticmethod
    def of_bytes(data: bytes) -> "Column":
        return Column(data, "B", [len(data)])

    @staticmethod
    def listing(typecode: str, values: Iterable[Any] = ()) -> "Column":
        packed = array(typecode, values)
        return Column(packed.tobytes(), typecode, [len(packed)])

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Column, (bytes(self.read()), self.typecode, self.shape)

    def read(self) -> "bytes | memoryview":
        return self._data

    def blocks(self) -> Iterator["bytes | memoryview"]:
        """Its bytes, for copying a large column in little memory."""
        yield self._data

    def array(self) -> "NDArray[Any]":
        """The whole column, read-only."""
        import numpy as np

        return np.frombuffer(self.read(), self.typecode).reshape(self.shape)

    def tolist(self) -> list[Any]:
        return array(self.typecode, bytes(self.read())).tolist()

    def unchecked(self) -> Any:
        """The values as a flat sequence, of which nothing is read yet. Whoever uses some calls `check` on them."""
        return memoryview(self._data).cast(self.typecode)  # type: ignore[call-overload]

    def check(self, positions: Iterable[int]) -> None:
        """Raise if the values at these positions are damaged."""

    def at(self, positions: Sequence[int]) -> list[Any]:
        self.check(positions)
        return list(map(self.unchecked().__getitem__, positions))

    def hold(self) -> None:
        """Keep the column in memory, where nothing that happens to its file can harm it."""


# The width of a C long depends on the platform.
_FIXED_WIDTH = str.maketrans("lL", "qQ")
