"""All that a text model knows, in columns that can be searched where they lie in its file.

Its counts lie in layers, which are added up at look-up. `train` makes the trained layer, and `learn` counts into the
taught one above it. So a correction is quick to make and to take back, and a personal model is a taught layer alone
that rests on the layers of another file.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from nbspam.bayes.settings import Settings
from nbspam.mail import tokens
from nbspam.mail.message import Message
from nbspam.mail.tokens import key_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nbspam.bayes.arrays import Ints, KeyIndex, Keys


# The width of a C long depends on the platform.
_FIXED_WIDTH = str.maketrans("lL", "qQ" if array("l").itemsize == 8 else "iI")
# A binary search is as quick as an index on a table that fits the processor's cache.
_FEWEST_TOKENS_TO_INDEX = 2**14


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


def find_positions(column: Column, keys: Sequence[int]) -> dict[int, int]:
    """The position in a sorted column of each key that it has."""
    if not len(column):
        return {}
    values = column.unchecked()
    places = list(map(bisect_left, repeat(values), keys, repeat(0), repeat(len(column) - 1)))
    # A search that damage led astray ends beside a damaged key, so the two neighbours are all that needs checking.
    column.check(places + [place - 1 for place in places if place])
    return {key: place for key, place in zip(keys, places, strict=True) if values[place] == key}


def find_value(keys: Column, values: Column, key: int) -> Any:
    """The value of a key in a table of two columns, or None."""
    if not len(keys):
        return None
    place = bisect_left(listed := keys.unchecked(), key, 0, len(listed) - 1)
    keys.check((max(place - 1, 0), place))
    return values.at([place])[0] if listed[place] == key else None


Aliases = Callable[[Message], Sequence[int]]
Parameters = dict[str, Any]
"""What a method has fitted beside the counts, as JSON values."""


class Layer(NamedTuple):
    classes: list[str]
    messages: list[int]
    """By class. Like its weights and counts, those of a taught layer are below 0 where it took trained mail out."""
    weights: list[int]
    """By class: what its messages weigh together."""
    parameters: Parameters
    """For the layers up to this one. Empty if those of the layer below still hold."""
    keys: Column = Column.listing("Q")  # (tokens,), sorted
    families: Column = Column.listing("B")  # (tokens,)
    text: Column = Column.listing("B")
    counts: Column = Column(b"", "I", (0, 0))  # (classes, tokens)
    ledger: Mapping[str, Column] = {}
    """The columns of a `Ledger`, which has a row for each message."""
    sample: Mapping[str, Column] = {}
    """The keys of a few messages of each class, by which the ledger's scores are kept up to date."""
    seen: Mapping[str, Column] = {}
    """The sorted `keys` of words, and by class the number of `messages` that had each. Only `inspect` needs these."""

    def can_subtract(self) -> bool:
        """Whether its counts have a sign, as a taught layer's do."""
        return self.counts.typecode.islower()

    def digests(self) -> Column:
        return self.ledger.get("digests") or Column.listing("Q")

    def labels(self) -> dict[int, str]:
        """The class of each of its messages, by digest."""
        numbers = self.ledger["labels"].tolist() if self.ledger else []
        return dict(zip(self.digests().tolist(), map(self.classes.__getitem__, numbers), strict=True))


NO_LAYER = Layer([], [], [], {})


class Table(NamedTuple):
    """Values by key."""

    keys: Column  # (entries,), sorted
    values: Column  # (entries,)

    @staticmethod
    def of(entries: Mapping[int, Any], typecode: str) -> "Table":
        keys = sorted(entries)
        return Table(Column.listing("Q", keys), Column.listing(typecode, map(entries.__getitem__, keys)))

    def as_dict(self) -> dict[int, Any]:
        return dict(zip(self.keys.tolist(), self.values.tolist(), strict=True))


class Base(NamedTuple):
    """The model that a personal model rests on."""

    path: str
    fingerprint: int
    """The base's, as it was when the personal model was last weighed against it."""
    classes: list[str]
    """The base's, when the personal model was made."""


class Rule(NamedTuple):
    """What `allow` or `block` was told. A later one for the same entry overrules it."""

    time: float
    action: str
    entry: str
    """An address or an @domain."""


class ModelData(NamedTuple):
    settings: Settings
    trained: Layer = NO_LAYER
    taught: Layer = NO_LAYER
    journal: Sequence[Column] = ()
    """The corrections, as the store packs them."""
    weighed_together: int = 0
    """How many of the taught messages, from the first on, were weighed against each other."""
    pinned: Table = Table.of({}, "i")
    """By digest, the messages that must get the label that they were taught: its number in `pinned_labels`."""
    pinned_labels: Sequence[str] = ()
    contacts: Table = Table.of({}, "d")
    """Records, as `senders.py` describes them, of whom the user writes to. Training again keeps them."""
    trained_senders: Table = Table.of({}, "d")
    taught_senders: Table = Table.of({}, "d")
    """Records that follow from the corpus, and from the journal."""
    rules: Sequence[Rule] = ()
    user_dict: str = ""
    lexicon: Table = Table.of({}, "I")
    """jieba's dictionary with the user's words, if the model knows Chinese."""
    lexicon_total: int = 0
    base: Base | None = None
    tokenizer_version: int = tokens.VERSION
    """The one that the trained layer was counted with."""
    format_version: int | None = None
    """That of the file that it was read from."""
    aliases: Aliases | None = None
    """Set where an earlier version has given some of its messages other digests than their identities."""

    def tables(self) -> dict[str, Table]:
        return {name: value for name, value in self._asdict().items() if isinstance(value, Table)}

    def fingerprint(self) -> int:
        """Changes whenever the model is calibrated or trained again."""
        return key_of(repr((*self.trained[:4], self.taught.parameters, self.user_dict)))


class Counts:
    """The sum of some layers. A class lasts as long as it has a message, unless the `classes` are given."""

    def __init__(self, layers: Sequence[Layer], classes: list[str] | None = None) -> None:
        self.layers = [layer for layer in layers if layer.classes]
        totals = {name: [0, 0] for name in classes or sorted({name for layer in layers for name in layer.classes})}
        for layer in self.layers:
            for name, messages, weight in zip(layer.classes, layer.messages, layer.weights, strict=True):
                if name in totals:
                    totals[name] = [totals[name][0] + messages, totals[name][1] + weight]
        self.classes = classes or [name for name, (messages, _) in totals.items() if messages > 0]
        self.messages = [totals[name][0] for name in self.classes]
        self.weights = [totals[name][1] for name in self.classes]
        self.parameters: Parameters = next((layer.parameters for layer in layers[::-1] if layer.parameters), {})
        self.indexes: dict[int, KeyIndex] = {}
        """By the id of a layer's keys. Personal models share their base's."""

    def _rows(self, layer: Layer) -> list[tuple[int, int]]:
        """For each class that a layer has: its number here, and its row in the layer's counts."""
        return [(self.classes.index(name), row) for row, name in enumerate(layer.classes) if name in self.classes]

    def of_few(self, keys: Sequence[int]) -> dict[int, tuple[int, ...]]:
        """The counts by class of each key that has any. This reads next to nothing of a model's file."""
        total: dict[int, tuple[int, ...]] = {}
        for layer in self.layers:
            found = find_positions(layer.keys, keys)
            by_class = [[0] * len(found)] * len(self.classes)
            for number, row in self._rows(layer):
                start = row * len(layer.keys)
                by_class[number] = layer.counts.at([start + position for position in found.values()])
            counts = dict(zip(found, zip(*by_class, strict=True), strict=False))
            if layer.can_subtract() or total:
                before = (0,) * len(self.classes)
                for key, added in counts.items():
                    total[key] = tuple([max(a + b, 0) for a, b in zip(total.get(key, before), added, strict=True)])
            else:
                total.update(counts)
        return {key: counts for key, counts in total.items() if any(counts)}

    def of_many(self, keys: "Keys") -> "Ints":
        """The counts by class and key."""
        import numpy as np

        from nbspam.bayes.arrays import find_keys

        total = np.zeros((len(self.classes), len(keys)), np.int64)
        for layer in (layer for layer in self.layers if len(layer.keys)):
            index = self.indexes.get(id(layer.keys))
            positions = index.find(keys) if index else find_keys(layer.keys.array(), keys)
            counts = layer.counts.array().take(positions, axis=1) * (positions >= 0)
            for number, row in self._rows(layer):
                total[number] += counts[row]
            if layer.can_subtract():
                # A token that was dropped at the bound has less to give back than it was given.
                np.maximum(total, 0, out=total)
        return total

    def of_all(self) -> "Ints":
        """The counts by class of every token, in no particular order."""
        import numpy as np

        from nbspam.bayes.arrays import find_keys

        keys = np.zeros(0, np.uint64)
        for layer in self.layers:
            added = layer.keys.array()
            added = added[find_keys(keys, added) < 0]
            keys = np.insert(keys, np.searchsorted(keys, added), added) if len(keys) else added
        return self.of_many(keys)

    def warm(self) -> None:
        """Read the counts into memory, and index them for `of_many`."""
        from nbspam.bayes.arrays import KeyIndex

        for layer in self.layers:
            layer.keys.hold()
            layer.counts.hold()
            if len(layer.keys) >= _FEWEST_TOKENS_TO_INDEX and id(layer.keys) not in self.indexes:
                self.indexes[id(layer.keys)] = KeyIndex(layer.keys.array())
