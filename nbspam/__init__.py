"""A naive Bayes spam filter for Chinese and English mail. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbspam.api.learning import forget, learn
    from nbspam.api.loading import load
    from nbspam.api.saving import export
    from nbspam.api.training import train
    from nbspam.errors import NbspamError
    from nbspam.model.classifier import Model
    from nbspam.model.verdict import Verdict

__version__ = "0.1.0"
__all__ = ["Model", "NbspamError", "Verdict", "export", "forget", "learn", "load", "train"]

_HOMES = {
    "Model": "model.classifier",
    "NbspamError": "errors",
    "Verdict": "model.verdict",
    "export": "api.saving",
    "forget": "api.learning",
    "learn": "api.learning",
    "load": "api.loading",
    "train": "api.training",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Names load on first use, so that classifying never waits for what training needs.
        if name not in _HOMES:
            raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
        return getattr(import_module(f"nbspam.{_HOMES[name]}"), name)
