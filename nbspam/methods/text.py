"""What the methods for text share, and the few steps in which they differ."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from nbspam.model.counts import Counts
from nbspam.model.knowledge import Knowledge, Parameters
from nbspam.model.score import Scorer
from nbspam.model.settings import Settings
from nbspam.model.text_model import TextModel
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.text.tokens import Tokens

if TYPE_CHECKING:
    from nbspam.methods.batch import Batch
    from nbspam.methods.corpus import Corpus
    from nbspam.methods.interface import Reading, Source
    from nbspam.methods.ledger import Ledger
    from nbspam.methods.tally import Tally
    from nbspam.model.arrays import Flags
    from nbspam.model.vocabulary import Vocabulary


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
        from nbspam.methods.reading import read_corpus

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
