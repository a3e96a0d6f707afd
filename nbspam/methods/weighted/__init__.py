"""The default method: many kinds of token, hard messages that count more, and calibrated scores."""

from typing import TYPE_CHECKING

from nbspam.methods.text import TextMethod
from nbspam.methods.weighted.scorer import WeightedScorer
from nbspam.model.counts import Counts
from nbspam.model.knowledge import Parameters
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.text.tokens import FAMILIES, GROUP_FAMILIES, Tokens, further_tokens, rich_tokens

if TYPE_CHECKING:
    from nbspam.methods.batch import Batch
    from nbspam.methods.ledger import Ledger
    from nbspam.methods.tally import Tally
    from nbspam.model.arrays import Flags
    from nbspam.model.vocabulary import Vocabulary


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
        from nbspam.methods.weighted.weighing import add_together

        return add_together(tally, batch)

    def add_one(self, tally: "Tally", message: "Batch") -> "Ledger":
        from nbspam.methods.weighted.weighing import add_one

        return add_one(tally, message)

    def countable(self, vocabulary: "Vocabulary", parameters: Parameters) -> "Flags | None":
        from nbspam.methods.weighted.giveaways import countable

        return countable(vocabulary, parameters.get("giveaways", []))

    def giveaways(self, tally: "Tally", batch: "Batch") -> list[str]:
        from nbspam.methods.weighted.giveaways import find_giveaways

        return find_giveaways(tally, batch, chosen=batch.copies > 0)
