"""A naive Bayes spam filter for Chinese and English mail. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbspam.bayes.model import Model
    from nbspam.bayes.verdict import Verdict
    from nbspam.corrections.history import history, undo
    from nbspam.corrections.learning import forget, learn
    from nbspam.errors import NbspamError
    from nbspam.estimator import Classifier
    from nbspam.evaluation.run import evaluate
    from nbspam.store.loading import load
    from nbspam.store.writing import export
    from nbspam.training import train

__version__ = "0.3.0"
__all__ = [
    "Classifier",
    "Model",
    "NbspamError",
    "Verdict",
    "evaluate",
    "export",
    "forget",
    "history",
    "learn",
    "load",
    "train",
    "undo",
]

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

    def __getattr__(name: str) -> object:
        # Names load on first use, so that classifying never waits for what training needs.
        if name not in _HOMES:
            raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
        return getattr(import_module(f"nbspam.{_HOMES[name]}"), name)
