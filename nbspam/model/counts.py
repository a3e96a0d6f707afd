"""Look tokens up in a stack of layers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbspam.model.keys import find_positions
from nbspam.model.knowledge import Layer, Parameters

if TYPE_CHECKING:
    from nbspam.model.arrays import Ints, Keys
    from nbspam.model.key_index import KeyIndex

# A binary search is as quick as an index on a table that fits the processor's cache.
_FEWEST_TOKENS_TO_INDEX = 2**14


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

        from nbspam.model.key_index import find_keys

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

        from nbspam.model.key_index import find_keys

        keys = np.zeros(0, np.uint64)
        for layer in self.layers:
            added = layer.keys.array()
            added = added[find_keys(keys, added) < 0]
            keys = np.insert(keys, np.searchsorted(keys, added), added) if len(keys) else added
        return self.of_many(keys)

    def warm(self) -> None:
        """Read the counts into memory, and index them for `of_many`."""
        from nbspam.model.key_index import KeyIndex

        for layer in self.layers:
            layer.keys.hold()
            layer.counts.hold()
            if len(layer.keys) >= _FEWEST_TOKENS_TO_INDEX and id(layer.keys) not in self.indexes:
                self.indexes[id(layer.keys)] = KeyIndex(layer.keys.array())
