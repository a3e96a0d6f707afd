"""A stored text model, ready to classify."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from nbspam.model.archive import Archive, damaged
from nbspam.model.classes import spam_class
from nbspam.model.header import read_header
from nbspam.model.scoring import Scoring, Sums, taught_bonus
from nbspam.model.table import find_rows, find_value, keys_of, stored_lexicon
from nbspam.model.verdict import Verdict, decide
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message, read_any
from nbspam.text.tokens import Tokens

if TYPE_CHECKING:
    from nbspam.model.keys import KeyIndex
    from nbspam.model.matrix import Array, Matrix

# numpy takes as long to load as the tokens of this much text take to look up without it.
_CHARACTERS_BEFORE_NUMPY = 100_000
_CHARACTERS_PER_MESSAGE = 400


class Model:
    """What `nbspam.load` returns. It starts at once whatever its size, and warms itself up if it is kept busy."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.settings, self.classes = read_header(archive.header, archive.name)
        self.spam = spam_class(self.classes, self.settings.spam_label)
        """The index of the spam class, if there is one."""
        self.scoring = Scoring(**archive.header["scoring"])
        self.segmenter = Segmenter(stored_lexicon(archive))
        self._check_consistent()
        self._characters_seen = 0
        self._arrays: tuple[KeyIndex, Array] | None = None

    def _check_consistent(self) -> None:
        members, classes = self.archive.members, len(self.classes)
        lengths = (classes, self.settings.families, classes, classes)
        numbers = [(values, length) for values, length in zip(self.scoring, lengths, strict=True) if values is not None]
        if not (
            members["weights"].shape == [max(classes - 1, 0), len(members["keys"].values)]
            and len(members["taught_digests"].values) == len(members["taught_classes"].values)
            and (self.scoring.scales is not None) == (self.settings.method == "weighted")
            and all(len(values) == length and all(map(math.isfinite, values)) for values, length in numbers)
        ):
            raise damaged(self.archive.name, "its parts do not fit together")

    def classify(self, message: bytes | str, min_confidence: float = 0) -> Verdict:
        """Classify a mail or a plain text. The label is "unsure" if no class reaches `min_confidence`."""
        return self.judge([read_any(message)], min_confidence)[0]

    def judge(self, messages: Sequence[Message], min_confidence: float = 0) -> list[Verdict]:
        """Classify messages that are already read. Many at once is faster than one by one."""
        self._characters_seen += sum(len(message.body) + _CHARACTERS_PER_MESSAGE for message in messages)
        found = self._look_up(self.settings.tokenize_to_score(message, self.segmenter) for message in messages)
        verdicts = []
        for message, sums in zip(messages, found, strict=True):
            scores = self.scoring.scores(sums)
            if (taught := self.taught_class(message)) is not None:
                scores[taught] += taught_bonus(scores, taught)
            verdicts.append(decide(scores, self.classes, self.spam, min_confidence))
        return verdicts

    @property
    def digests(self) -> "Array":
        """Of the messages that it was trained on, which `eval` leaves out."""
        return self.archive.array("message_digests")

    def taught_class(self, message: Message) -> int | None:
        """The class that this very message must get, because `learn` taught it to the weighted method."""
        members = self.archive.members
        if not members["taught_digests"].values or len(self.classes) < 2:
            return None
        return find_value(members["taught_digests"], members["taught_classes"], message.digest())

    def warm(self) -> "tuple[KeyIndex, Array]":
        """Check the whole file and load what bulk work needs. Forked workers then share it."""
        if self._arrays is None:
            from nbspam.model.keys import KeyIndex

            self.archive.check()
            self.segmenter.warm()
            self._arrays = KeyIndex(self.archive.array("keys")), self.archive.array("weights")
        return self._arrays

    def look_up_matrix(self, matrix: "Matrix", keys: "Array") -> list[Sums]:
        from nbspam.model.keys import gather

        index, weights = self.warm()
        rows = index.find(keys)
        return matrix.look_up(gather(weights, rows), rows >= 0, count_new=bool(self.scoring.unseen))

    def _look_up(self, messages: Iterable[Tokens]) -> list[Sums]:
        if self._arrays is None and self._characters_seen < _CHARACTERS_BEFORE_NUMPY:
            return [self.look_up_in_place(tokens) for tokens in messages]
        from nbspam.model.keys import Hashed

        hashed = Hashed(self.settings.families)
        for tokens in messages:
            hashed.add(tokens)
        matrix, keys, _ = hashed.matrix()
        return self.look_up_matrix(matrix, keys)

    def look_up_in_place(self, tokens: Tokens) -> Sums:
        found = [self.rows_of(members, family) for family, members in enumerate(tokens)]
        known = [[row for row in rows if row is not None] for rows in found]
        unknown = [token for token, row in zip(tokens[0], found[0], strict=True) if row is None]
        weights = [[sum(self.weights_at(index, rows), 0.0) for rows in known] for index in range(1, len(self.classes))]
        return Sums(weights, list(map(len, known)), len(unknown), len(set(unknown)))

    def rows_of(self, tokens: Iterable[bytes], family: int) -> list[int | None]:
        return find_rows(self.archive.members["keys"], keys_of(tokens, family))

    def weights_at(self, class_index: int, rows: Sequence[int]) -> list[float]:
        """Weights are relative to the first class, which has none stored."""
        weights = self.archive.members["weights"]
        start = (class_index - 1) * weights.shape[1]
        positions = [start + row for row in rows]
        weights.check(positions)
        return list(map(weights.values.__getitem__, positions))
