"""A model, ready to classify."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, SupportsBytes

from nbspam.bayes.data import Aliases, Counts, ModelData, find_value
from nbspam.bayes.senders import Senders
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import BEYOND_DOUBT, Score, TokenWeights, Verdict, decide
from nbspam.bayes.weighted import WeightedScorer
from nbspam.errors import UsageError
from nbspam.items import Item
from nbspam.labels import spam_class
from nbspam.mail.message import Message, read_any
from nbspam.mail.spelling import Lexicon, Segmenter
from nbspam.mail.tokens import FAMILIES, READ_CHARACTERS, Tokens, key_of, rich_tokens, textbook_tokens

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Keys, Matrix
    from nbspam.bayes.counting import Tally
    from nbspam.bayes.explanation import Explanation
    from nbspam.bayes.textbook import Multinomial

TAUGHT = "taught with learn"
# numpy takes as long to load as the tokens of this much text take to look up without it.
_CHARACTERS_BEFORE_NUMPY = 100_000
_CHARACTERS_PER_MESSAGE = 400

Input = bytes | str | os.PathLike[str]
"""A mail, a text or a row of a table; or, as a `pathlib.Path`, the file that holds one. A string is never a path."""


class Model(ABC):
    """What `nbspam.load` returns."""

    settings: Settings
    classes: list[str]
    spam: int | None
    """The number of the spam class, if there is one."""
    sizes: dict[str, int]
    """The number of messages in each class."""

    def classify(self, message: Input, min_confidence: float | None = 0) -> Verdict:
        """The label is "unsure" if no class reaches `min_confidence`. With None, it is the one that `filter` gives."""
        return self.classify_many([message], min_confidence)[0]

    @abstractmethod
    def classify_many(self, messages: Iterable[Input], min_confidence: float | None = 0) -> list[Verdict]:
        """The same as `classify` on each, but faster."""

    @abstractmethod
    def explain(self, message: Input) -> "Explanation":
        """The terms that add up to the verdict."""

    @abstractmethod
    def digests(self) -> "Keys":
        """Of the messages that it was trained on, which `eval` leaves out."""

    def hold(self) -> None:  # noqa: B027
        """Read all that a verdict needs into memory, so that the model outlives any change to its file."""


def contents_of(messages: Iterable[Input]) -> Iterable[bytes | str]:
    if isinstance(messages, str | bytes | bytearray | os.PathLike) or not isinstance(messages, Iterable):
        raise UsageError(f"several messages go in a list, and this is a {type(messages).__name__}.")
    return map(content_of, messages)


def content_of(message: Input) -> bytes | str:
    if isinstance(message, str | bytes):
        return message
    if isinstance(message, os.PathLike):
        from nbspam.sources.files import read_paths

        return only_content(read_paths([os.fspath(message)]), os.fspath(message))
    if isinstance(message, SupportsBytes | bytearray | memoryview):
        return bytes(message)
    if message is None or (isinstance(message, float) and message != message):
        raise UsageError(f"a message is missing: this is a {type(message).__name__}. Drop the rows that have no text.")
    hint = " Pass a list's items one by one, as in f(*messages)." if isinstance(message, list | tuple) else ""
    raise UsageError(f"a message must be bytes, a string or a Path, and this is a {type(message).__name__}.{hint}")


def only_content(items: Iterable[object], name: str) -> bytes | str:
    """The one message that a path or a stream holds."""
    pending = iter(items)
    first = next(pending, None)
    if next(pending, None):
        raise UsageError(f"{name} holds several messages. Give one, or send it to standard input.")
    if error := getattr(first, "error", None):
        raise error
    return first.content if isinstance(first, Item) else b""


def tokenize(settings: Settings, message: Message, segmenter: Segmenter) -> Tokens:
    if settings.is_calibrated:
        return rich_tokens(message, segmenter)
    words = textbook_tokens(message, segmenter)
    return [dict.fromkeys(words) if settings.method == "bernoulli" else words]


def groups_of(settings: Settings) -> int:
    """The number of groups that `tokenize` returns."""
    return len(FAMILIES) if settings.is_calibrated else 1


def make_scorer(settings: Settings, counts: "Counts | Tally", spam: int | None) -> "WeightedScorer | Multinomial":
    if settings.is_calibrated:
        return WeightedScorer(counts.classes, spam, list(counts.weights), counts.parameters)
    from nbspam.bayes.textbook import Bernoulli, Multinomial

    return (Bernoulli if settings.method == "bernoulli" else Multinomial)(settings, counts)


class TextModel(Model):
    """It starts at once whatever its size, and warms itself up if it is kept busy."""

    path = ""
    """Where it lies, if it serves as a base."""

    def __init__(self, data: ModelData, base: "TextModel | None" = None) -> None:
        self.data, self.base = data, base
        self.settings = data.settings
        self._files = [data, base.data] if base else [data]
        self.fits_base = not (base and data.base) or data.base.fingerprint == base.data.fingerprint()
        """False once the base has been calibrated again, whose new parameters then win over the personal model's."""
        self.taught_layer = data.taught if self.fits_base else data.taught._replace(parameters={})
        self.layers_below = [base.data.trained, base.data.taught] if base else [data.trained]
        self.counts = Counts([*self.layers_below, self.taught_layer])
        self.classes = self.counts.classes
        self.sizes = dict(zip(self.classes, self.counts.messages, strict=True))
        self.spam = spam_class(self.classes, self.settings.spam_label)
        self.scorer = make_scorer(self.settings, self.counts, self.spam)
        self.segmenter: Segmenter = base.segmenter if base else _segmenter(data)
        self._senders = Senders(self._files)
        self._characters_seen: int = base._characters_seen if base else 0
        if base:
            self.counts.indexes = dict(base.counts.indexes)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return TextModel, (self.data, self.base)

    def classify_many(self, messages: Iterable[Input], min_confidence: float | None = 0) -> list[Verdict]:
        from nbspam.workers import in_chunks

        chunks = in_chunks(list(contents_of(messages)))
        return [verdict for chunk in chunks for verdict in self.judge(list(map(read_any, chunk)), min_confidence)]

    def explain(self, message: Input) -> "Explanation":
        from nbspam.bayes.explanation import explain_message

        parsed = read_any(content_of(message))
        return explain_message(parsed, self.scores([parsed])[0], self)

    def digests(self) -> "Keys":
        import numpy as np

        return np.concatenate([np.zeros(0, np.uint64), *(layer.digests().array() for layer in self.counts.layers)])

    def judge(self, messages: Sequence[Message], min_confidence: float | None = 0) -> list[Verdict]:
        """Classify messages that are already read. Many at once is faster than one by one."""
        return [decide(score.totals, self.classes, self.spam, min_confidence) for score in self.scores(messages)]

    def scores(self, messages: Sequence[Message]) -> list[Score]:
        if len(self.classes) < 2:
            return [Score([0.0] * len(self.classes), [], [[]] * len(self.classes)) for _ in messages]
        for message in messages:
            self._characters_seen += min(len(message.body), READ_CHARACTERS) + _CHARACTERS_PER_MESSAGE
        if self._characters_seen < _CHARACTERS_BEFORE_NUMPY and isinstance(self.scorer, WeightedScorer):
            scores = [self.scorer.score_without_numpy(self.tokens(message), self.counts) for message in messages]
        else:
            scores = self.scores_of_keys(self.keys(messages))
        for message, score in zip(messages, scores, strict=True):
            self._apply_overrides(message, score)
        return scores

    def tokens(self, message: Message) -> Tokens:
        return tokenize(self.settings, message, self.segmenter)

    def keys(self, messages: Iterable[Message]) -> "Matrix":
        from nbspam.bayes.arrays import Matrix

        return Matrix.of_keys(map(self.tokens, messages), groups_of(self.settings))

    def token_weights(self, keys: "Matrix") -> TokenWeights:
        return self.scorer.token_weights(keys, self.counts.of_many(keys.tokens))

    def scores_of_keys(self, matrix: "Matrix") -> list[Score]:
        blocks = (block for _, block in matrix.blocks())
        return [score for block in blocks for score in self.scorer.scores(block, self.counts.of_many(block.tokens))]

    def _apply_overrides(self, message: Message, score: Score) -> None:
        """A message that was taught gets its label, and some senders settle a verdict, whatever the tokens say."""
        if (label := self._pinned_label(message)) in self.classes:
            score.keep_within(TAUGHT, self.classes.index(label), low=BEYOND_DOUBT)
        elif self.spam is not None and (standing := self._senders.standing(message)):
            reason, is_spam = standing
            score.keep_within(reason, self.spam, *((BEYOND_DOUBT, inf) if is_spam else (-inf, -BEYOND_DOUBT)))

    def _pinned_label(self, message: Message) -> str:
        for file in self._files:
            for digest in digests_of(message, file.aliases) if len(file.pinned.keys) else ():
                if (number := find_value(*file.pinned, digest)) is not None:
                    return str(file.pinned_labels[number])
        return ""

    def hold(self) -> None:
        for file in self._files:
            counted = [(layer.keys, layer.counts) for layer in (file.trained, file.taught)]
            for column in chain(*counted, *file.tables().values()):
                column.hold()

    def warm(self) -> None:
        """Load what bulk work needs. Forked workers then share it."""
        self.hold()
        self.counts.warm()
        self.segmenter.warm()
        self._characters_seen = _CHARACTERS_BEFORE_NUMPY


def digests_of(message: Message, aliases: Aliases | None) -> tuple[int, ...]:
    """The digests under which a model may know a message: its identity, and then any others."""
    return (message.identity, *aliases(message)) if aliases else (message.identity,)


def _segmenter(data: ModelData) -> Segmenter:
    keys, counts = data.lexicon
    if not len(keys):
        return Segmenter()
    lexicon = Lexicon(lambda word: find_value(keys, counts, key_of(word)), data.lexicon_total, bool(data.user_dict))
    return Segmenter(lexicon)
