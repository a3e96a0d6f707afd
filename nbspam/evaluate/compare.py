"""The methods that `eval --compare` sets side by side."""

from collections.abc import Callable

from nbspam.evaluate.folds import Learner, naive_bayes
from nbspam.evaluate.logistic import logistic
from nbspam.model.settings import Settings
from nbspam.training.corpus import Corpus


def every_method(tokenized: Callable[[Settings], Corpus]) -> dict[str, Learner]:
    """Each with its default settings. The corpus is tokenised twice: for the default method, and as plain words."""
    rich, words = tokenized(Settings()), tokenized(Settings("multinomial"))
    presence = words._replace(batch=words.batch._replace(matrix=words.batch.matrix.distinct()))
    return {
        "weighted": naive_bayes(rich, Settings()),
        "multinomial": naive_bayes(words, Settings("multinomial")),
        "mixed": naive_bayes(words, Settings("mixed")),
        "bernoulli": naive_bayes(presence, Settings("bernoulli")),
        "multinomial-katz": naive_bayes(words, Settings("multinomial", smoothing="katz")),
        "mixed-katz": naive_bayes(words, Settings("mixed", smoothing="katz")),
        "logistic": logistic(rich),
    }
