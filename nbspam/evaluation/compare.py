"""The methods that `eval --compare` sets side by side."""

from collections.abc import Callable
from dataclasses import replace

from nbspam.evaluation.folds import Learner
from nbspam.evaluation.logistic import logistic
from nbspam.methods.corpus import Corpus
from nbspam.methods.textbook import Textbook
from nbspam.model.settings import Settings


def every_method(read: Callable[[Settings], Corpus]) -> dict[str, Learner]:
    """Each with its default settings. The methods that count the same words share one reading of the corpus."""
    rich, words, presence = (read(Settings(name)) for name in ("weighted", "multinomial", "bernoulli"))

    def on_words(name: str, smoothing: str = "laplace") -> Learner:
        return replace(
            words, method=Textbook(words.method.settings._replace(method=name, smoothing=smoothing))
        ).held_out_scores

    return {
        "weighted": rich.held_out_scores,
        "multinomial": on_words("multinomial"),
        "mixed": on_words("mixed"),
        "bernoulli": presence.held_out_scores,
        "multinomial-katz": on_words("multinomial", "katz"),
        "mixed-katz": on_words("mixed", "katz"),
        "logistic": logistic(rich),
    }
