"""A naive Bayes spam filter for Chinese and English mail. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbspam.api.estimator import Classifier
    from nbspam.api.exporting import export
    from nbspam.api.history import history, undo
    from nbspam.api.learning import forget, learn
    from nbspam.api.loading import load
    from nbspam.api.training import train
    from nbspam.errors import NbspamError
    from nbspam.evaluation.run import evaluate
    from nbspam.model.classifier import Model
    from nbspam.model.verdict import Verdict

__version__ = "0.2.0"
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

_HOMES = {
    "Classifier": "api.estimator",
    "Model": "model.classifier",
    "NbspamError": "errors",
    "Verdict": "model.verdict",
    "evaluate": "evaluation.run",
    "export": "api.exporting",
    "forget": "api.learning",
    "history": "api.history",
    "learn": "api.learning",
    "load": "api.loading",
    "train": "api.training",
    "undo": "api.history",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Names load on first use, so that classifying never waits for what training needs.
        if name not in _HOMES:
            raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
        return getattr(import_module(f"nbspam.{_HOMES[name]}"), name)
