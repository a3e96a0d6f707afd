"""How the methods differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from nbspam.bayes.data import Counts, Knowledge, Parameters
from nbspam.bayes.model import Model, TextModel
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import Scorer
from nbspam.bayes.weighted import WeightedScorer
from nbspam.items import Item, Skipped
from nbspam.mail.message import Message
from nbspam.mail.spelling import Segmenter
from nbspam.mail.tokens import FAMILIES, GROUP_FAMILIES, Tokens, further_tokens, rich_tokens

if TYPE_CHECKING:
    from nbspam.bayes.arrays import Flags, Floats, Ints, Keys
    from nbspam.bayes.corpus import Corpus
    from nbspam.bayes.counting import Batch, Ledger, Tally
    from nbspam.bayes.vocabulary import Vocabulary

Progress = Callable[[int], None]
"""Told how many more messages have been read."""


class Source(Protocol):
    """Where labelled examples lie."""

    @property
    def label_column(self) -> str | None: ...

    def items(self, spam_label: str | None) -> Iterable[Item | Skipped]: ...

    def tables(self) -> list[str]: ...


class Reading(NamedTuple):
    """How to read a source."""

    jobs: int | None = None
    progress: Progress | None = None
    user_dict: str = ""
    like: Model | None = None
    """A model whose dictionary or columns to use."""
    to_score: bool = False
    """Whether the examples will be scored as well as counted."""
    unconfirmed: Collection[int] = ()
    """The identities of mail that nbspam filed as spam while in doubt, and that nobody has confirmed."""


class Suspect(NamedTuple):
    """A message that is probably not what its folder says."""

    source: str
    label: str
    likely: str
    sender: str
    subject: str


class Fitted(NamedTuple):
    knowledge: Any
    """What the store writes, and `Method.model` takes."""
    tokens: int = 0
    corrections: int = 0
    misfiled: Sequence[Suspect] = ()
    overruled: Sequence[Suspect] = ()
    giveaways: Sequence[str] = ()


class Examples(Protocol):
    """Labelled messages or rows, read for one method."""

    classes: list[str]
    labels: "Ints"  # (examples,)
    digests: "Keys"  # (examples,)
    sources: Sequence[str]
    skipped: list[Skipped]

    def fit(self, replaced: Any = None) -> Fitted:
        """Train on them all, and carry over what must outlive the knowledge that this replaces."""

    def held_out_scores(self, train: "Ints", test: "Ints") -> "Floats":
        """The scores of some, by example and class, from a model of some others."""

    def scores_by(self, model: Any, test: "Ints") -> "Floats": ...

    def known_to(self, model: Model) -> "Ints":
        """Those that a model was trained on."""

    def suspects(self, positions: "Ints", likely: Sequence[str]) -> list[Suspect]: ...

    def giveaways(self) -> list[str]:
        """The marks that training sets aside."""


class Method(Protocol):
    settings: Settings
    unit: str
    """What its examples are called."""
    is_calibrated: bool
    """Whether its probabilities can be believed."""
    one_class_advice: str

    def read(self, source: Source, reading: Reading) -> Examples: ...

    def model(self, knowledge: Any, base: Any = None) -> Model: ...


class TextMethod(ABC):
    unit = "messages"
    one_class_advice = "Put each class in a folder of its own, such as corpus/ham/ and corpus/spam/."
    is_calibrated = False
    """Such a method also weighs messages against each other, and gives a taught message its label beyond doubt."""
    groups = scored_groups = 1
    """The number of groups that `tokens` and `tokens_to_score` return."""
    message_weight = 1
    """The count that stands for one whole message."""
    least_count = 1
    """A trained token is kept from this total count up."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def read(self, source: "Source", reading: "Reading") -> "Corpus":
        from nbspam.bayes.corpus import read_corpus

        return read_corpus(self, source.items(self.settings.spam_label), reading)

    def model(self, knowledge: Knowledge, base: TextModel | None = None) -> TextModel:
        return TextModel(knowledge, self, base)

    @abstractmethod
    def tokens(self, message: Message, segmenter: Segmenter) -> Tokens:
        """The tokens that are counted."""

    def tokens_to_score(self, message: Message, segmenter: Segmenter) -> Tokens:
        return self.tokens(message, segmenter)

    @abstractmethod
    def scorer(self, counts: "Counts | Tally", spam: int | None) -> Scorer: ...

    @abstractmethod
    def add_together(self, tally: "Tally", batch: "Batch") -> "Ledger":
        """Count the messages into the tally, and fit its parameters. Returns their rows."""

    def add_one(self, tally: "Tally", message: "Batch") -> "Ledger":
        """Count one more message, and leave the parameters as they are."""
        return self.add_together(tally, message)

    def countable(self, vocabulary: "Vocabulary", parameters: Parameters) -> "Flags | None":
        """The tokens that may be counted, or None if all may."""
        return None

    def giveaways(self, tally: "Tally", batch: "Batch") -> list[str]:
        """The marks that `add_together` would set aside."""
        return []


class Weighted(TextMethod):
    """Training needs numpy and a verdict does not, so the steps of training are imported when they run."""

    is_calibrated = True
    groups, scored_groups = len(FAMILIES), len(GROUP_FAMILIES)
    message_weight = 1_000
    # Most tokens occur only in a few messages that the model finds easy, and tell nothing more.
    least_count = 60

    def tokens(self, message: Message, segmenter: Segmenter) -> Tokens:
        return rich_tokens(message, segmenter)

    def tokens_to_score(self, message: Message, segmenter: Segmenter) -> Tokens:
        return rich_tokens(message, segmenter) + further_tokens(message, segmenter)

    def scorer(self, counts: "Counts | Tally", spam: int | None) -> WeightedScorer:
        return WeightedScorer(counts.classes, spam, list(counts.weights), counts.parameters)

    def add_together(self, tally: "Tally", batch: "Batch") -> "Ledger":
        from nbspam.bayes.weighing import add_together

        return add_together(tally, batch)

    def add_one(self, tally: "Tally", message: "Batch") -> "Ledger":
        from nbspam.bayes.weighing import add_one

        return add_one(tally, message)

    def countable(self, vocabulary: "Vocabulary", parameters: Parameters) -> "Flags | None":
        from nbspam.bayes.weighing import countable

        return countable(vocabulary, parameters.get("giveaways", []))

    def giveaways(self, tally: "Tally", batch: "Batch") -> list[str]:
        from nbspam.bayes.weighing import find_giveaways

        return find_giveaways(tally, batch, chosen=batch.copies > 0)


def choose(settings: Settings) -> "Method":
    """The one place where a method's name becomes its code. Only that method is imported."""
    if settings.method == "weighted":
        return Weighted(settings)
    if settings.method == "gaussian":
        from nbspam.bayes.gaussian import Gaussian

        return Gaussian(settings)
    from nbspam.bayes.textbook import Textbook

    return Textbook(settings)
