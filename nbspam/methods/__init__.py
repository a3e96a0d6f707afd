"""The weighted, textbook and Gaussian methods, behind the interface in `interface.py`."""

from typing import TYPE_CHECKING

from nbspam.model.settings import Settings

if TYPE_CHECKING:
    from nbspam.methods.interface import Method


def choose(settings: Settings) -> "Method":
    """The one place where a method's name becomes its code. Only that method is imported."""
    if settings.method == "weighted":
        from nbspam.methods.weighted import Weighted

        return Weighted(settings)
    if settings.method == "gaussian":
        from nbspam.methods.gaussian import Gaussian

        return Gaussian(settings)
    from nbspam.methods.textbook import Textbook

    return Textbook(settings)
