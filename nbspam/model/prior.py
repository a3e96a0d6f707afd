"""P(class), as --prior asks for it."""

import math
from collections.abc import Sequence

import numpy as np

from nbspam.errors import UsageError, listed
from nbspam.model.arrays import Floats
from nbspam.model.classes import resolve
from nbspam.model.settings import Settings

# Lets 0.33, 0.33 and 0.33 pass.
_SLACK = 0.011


def log_prior(settings: Settings, classes: Sequence[str], messages: Sequence[float]) -> Floats:
    if settings.prior == "empirical":
        # Only a fold or the start of an online run has a class with no message.
        shares = np.maximum(messages, 1e-9)
    elif settings.prior == "uniform":
        shares = np.ones(len(classes))
    else:
        shares = _given(settings, classes)
    logs: Floats = np.log(shares / shares.sum())
    return logs


def check_prior(settings: Settings, classes: Sequence[str]) -> None:
    log_prior(settings, classes, [1] * len(classes))


def _given(settings: Settings, classes: Sequence[str]) -> Floats:
    try:
        pairs = [(label, float(share)) for label, share in (part.rsplit("=", 1) for part in settings.prior.split(","))]
    except ValueError:
        raise UsageError("--prior must be empirical, uniform, or shares such as spam=0.2,ham=0.8.") from None
    shares = {resolve(classes, settings.spam_label, label): share for label, share in pairs}
    if missing := [name for index, name in enumerate(classes) if index not in shares]:
        raise UsageError(
            f"--prior {settings.prior} gives no share to {listed(missing)}. Train with one for each class."
        )
    if not all(share > 0 for _, share in pairs) or not math.isclose(sum(s for _, s in pairs), 1, abs_tol=_SLACK):
        raise UsageError("the shares in --prior must be above 0 and add up to 1.")
    return np.array([shares[index] for index in range(len(classes))])
