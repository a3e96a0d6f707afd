"""A naive Bayes spam filter for Chinese and English mail. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbspam.bayes.model import Model as Model
    from nbspam.bayes.verdict import Verdict as Verdict
    from nbspam.corrections.history import history as history
    from nbspam.corrections.history import undo as undo
    from nbspam.corrections.learning import forget as forget
    from nbspam.corrections.learning import learn as learn
    from nbspam.errors import NbspamError as NbspamError
    from nbspam.estimator import Classifier as Classifier
    from nbspam.evaluation.run import evaluate as evaluate
    from nbspam.store.loading import load as load
    from nbspam.store.writing import export as export
    from nbspam.training import train as train

__version__ = "0.3.0"

COMMANDS = {
    "setup": "setup",
    "status": "status",
    "why": "status",
    "sort": "sort",
    "train": "train",
    "classify": "classify",
    "eval": "eval",
    "inspect": "inspect",
    "export": "train",
    "filter": "classify",
    "learn": "learn",
    "forget": "learn",
    "allow": "learn",
    "block": "learn",
    "history": "learn",
    "undo": "learn",
    "serve": "classify",
}
"""Each command, and its module in `cli`."""
_HOMES = {
    "Classifier": "estimator",
    "Model": "bayes.model",
    "NbspamError": "errors",
    "Verdict": "bayes.verdict",
    "evaluate": "evaluation.run",
    "export": "store.writing",
    "forget": "corrections.learning",
    "history": "corrections.history",
    "learn": "corrections.learning",
    "load": "store.loading",
    "train": "training",
    "undo": "corrections.history",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        # Names load on first use, so that classifying never waits for what training needs.
        if name not in _HOMES:
            raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
        return getattr(import_module(f"nbspam.{_HOMES[name]}"), name)
