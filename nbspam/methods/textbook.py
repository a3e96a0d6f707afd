"""Multinomial, mixed and Bernoulli naive Bayes."""

import numpy as np

from nbspam.methods.batch import Batch
from nbspam.methods.katz import Katz
from nbspam.methods.ledger import Ledger
from nbspam.methods.tally import Tally
from nbspam.methods.text import TextMethod
from nbspam.model.arrays import Flags, Floats, Ints, laplace
from nbspam.model.counts import Counts
from nbspam.model.matrix import Matrix
from nbspam.model.prior import log_prior
from nbspam.model.score import Score, TokenWeights
from nbspam.model.settings import Settings
from nbspam.text.chinese import Segmenter
from nbspam.text.message import Message
from nbspam.text.tokens import Tokens, textbook_tokens


class Textbook(TextMethod):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._scorer = {"multinomial": Multinomial, "mixed": Mixed, "bernoulli": Bernoulli}[settings.method]

    def tokens(self, message: Message, segmenter: Segmenter) -> Tokens:
        words = textbook_tokens(message, segmenter)
        return [words if self._scorer.counts_repeats else dict.fromkeys(words)]

    def scorer(self, counts: Counts | Tally, spam: int | None) -> "Multinomial":
        return self._scorer(self.settings, counts)

    def add_together(self, tally: Tally, batch: Batch) -> Ledger:
        tally.add(batch, batch.copies)
        return Ledger.unscored(batch, batch.copies, len(tally.classes))


class Multinomial:
    counts_repeats = True

    def __init__(self, settings: Settings, counted: Counts | Tally) -> None:
        counts = counted.of_all()
        self._alpha, self._smooths_unseen = settings.alpha, settings.unseen == "smooth"
        self._messages = np.array(counted.messages).reshape(-1, 1)
        self._words = counts.sum(axis=1, keepdims=True)
        self._vocabulary_size = np.count_nonzero(counts.any(axis=0))
        self._katz = Katz(counts) if settings.smoothing == "katz" and len(counts) else None
        self._bias = log_prior(settings, counted.classes, list(counted.messages)) + self._if_all_absent(counts)

    def token_weights(self, matrix: Matrix, counts: Ints) -> TokenWeights:
        is_known = counts.any(axis=0)
        counts_here = self._entries_that_count(matrix) & (is_known | self._smooths_unseen)
        new_words = matrix.per_entry(matrix.sums(~is_known & matrix.is_first())[:, 0]) if self._smooths_unseen else 0
        with np.errstate(divide="ignore", invalid="ignore"):
            likelihoods = self._likelihoods(counts, new_words)
            weights = np.log(likelihoods) - self._log_absent(counts) * is_known
        return TokenWeights(np.where(counts_here, weights, 0), np.where(counts_here, likelihoods, 0))

    def scores(self, matrix: Matrix, counts: Ints) -> list[Score]:
        sums, bias = matrix.sums(self.token_weights(matrix, counts).weights), self._bias.tolist()
        return [Score(bias, [1.0], by_class) for by_class in sums.transpose(1, 0, 2).tolist()]

    def score_without_numpy(self, tokens: Tokens, counts: Counts) -> None:
        return None

    def _likelihoods(self, counts: Ints, new_words: Floats | int) -> Floats:
        """A message's new words join the vocabulary while it is scored, which leaves less for every other word."""
        if self._katz:
            return self._katz.likelihoods(counts)
        return laplace(counts, self._words, self._alpha, self._vocabulary_size + new_words)

    def _entries_that_count(self, matrix: Matrix) -> Flags:
        return np.ones(len(matrix.tokens), bool)

    def _log_absent(self, counts: Ints) -> Floats | int:
        """What a word adds to a score by not being there."""
        return 0

    def _if_all_absent(self, counts: Ints) -> Floats | int:
        return 0


class Mixed(Multinomial):
    def _entries_that_count(self, matrix: Matrix) -> Flags:
        return matrix.is_first()


class Bernoulli(Multinomial):
    """The bias scores every word as absent, and a present word's weight takes that back."""

    counts_repeats = False

    def _likelihoods(self, counts: Ints, new_words: Floats | int) -> Floats:
        return laplace(counts, self._messages, self._alpha, 2)

    def _log_absent(self, counts: Ints) -> Floats:
        return np.log(self._likelihoods(np.maximum(self._messages - counts, 0), 0))

    def _if_all_absent(self, counts: Ints) -> Floats:
        total: Floats = self._log_absent(counts[:, counts.any(axis=0)]).sum(axis=1)
        return total
