"""Turn the held-out scores in a ledger into the parameters that make probabilities believable."""

import numpy as np

from nbspam.methods.ledger import Ledger
from nbspam.methods.weighted import regression
from nbspam.methods.weighted.formulas import OUTSIDE_THE_BODY, spam_lead
from nbspam.methods.weighted.regression import Fit
from nbspam.model.arrays import Flags, Floats, Ints
from nbspam.model.knowledge import Parameters
from nbspam.text.tokens import FAMILIES

PASSAGES, HAM_LIKENESS, COVERAGE, TRUST = slice(0, 2), 2, 3, 4
"""The columns of a ledger's traits. A row that lacks them has a coverage of 0."""
TRAITS = 5

# Filed mail may have come by another way than new mail will. So a share of the fit is to the messages without these
# families, and the text has to carry a verdict by itself.
_FROM_DELIVERY = [FAMILIES.index(name) for name in ("header", "route", "order", "layout")]
_SHARE_WITHOUT_DELIVERY = 0.3

# A few dozen parameters are settled long before this many messages, shared among the classes.
_MOST_MESSAGES = 16_000

# Mail is unfamiliar below both this share of the usual ham's likeness and this quantile of the ham's coverage.
_FAMILIAR_LIKENESS = 0.25
_FAMILIAR_COVERAGE = 0.1


def fit_families(ledger: Ledger, spam: int | None, families: Flags, start: Fit | None) -> Fit:
    """The scale of each of the given families, and the bias of each class."""
    ledger, importance = _chosen(ledger, spam)
    from_delivery = np.isin(np.flatnonzero(families), _FROM_DELIVERY)
    return _fit(ledger.scores[:, families], ledger.evidence, ledger.labels, importance, from_delivery, start)


def fit_spam_checks(ledger: Ledger, spam: int) -> Parameters:
    """The parameters of the search for a passage of spam, and the bars below which mail is unfamiliar."""
    ledger, importance = _chosen(ledger, spam)
    is_ham = (ledger.labels != spam) & (ledger.traits[:, TRUST] > 0.5)
    if not ledger.traits[:, COVERAGE].all() or not is_ham.any() or not (ledger.labels == spam).any():
        return {}
    leads = spam_lead(ledger.scores[:, OUTSIDE_THE_BODY].transpose(2, 0, 1), spam)
    inputs = np.hstack([ledger.traits[:, PASSAGES], leads])
    from_delivery = np.append([False] * PASSAGES.stop, np.isin(OUTSIDE_THE_BODY, _FROM_DELIVERY))
    is_spam = (ledger.labels == spam).astype(int)
    fit = _fit(inputs[:, :, None] * [0, 1], ledger.evidence, is_spam, importance, from_delivery, None)
    likeness = _FAMILIAR_LIKENESS * float(np.median(ledger.traits[is_ham, HAM_LIKENESS]))
    coverage = float(np.quantile(ledger.traits[is_ham, COVERAGE], _FAMILIAR_COVERAGE))
    return {
        "passage": [*fit.scales.tolist(), round(float(fit.bias[1] - fit.bias[0]), 6)],
        "familiar": [round(likeness, 6), round(coverage, 6)] if likeness > 1e-3 else [],
    }


def _fit(
    inputs: Floats, evidence: Floats, labels: Ints, importance: Floats, from_delivery: Flags, start: Fit | None
) -> Fit:
    if inputs[:, from_delivery].any():
        inputs = np.concatenate([inputs, inputs * ~from_delivery[:, None]])
        evidence, labels = np.tile(evidence, 2), np.tile(labels, 2)
        importance = np.outer([1 - _SHARE_WITHOUT_DELIVERY, _SHARE_WITHOUT_DELIVERY], importance).ravel()
    return regression.fit(inputs, evidence, labels, importance, start)


def _chosen(ledger: Ledger, spam: int | None) -> tuple[Ledger, Floats]:
    """The rows to fit to, in an order that is not the files', and how much each matters."""
    classes = ledger.scores.shape[2]
    order = np.lexsort((ledger.digests, ledger.labels))
    order = order[ledger.evidence[order] > 0]
    sizes = np.bincount(ledger.labels[order], minlength=classes)
    strides = 1 + sizes * classes // _MOST_MESSAGES
    by_class = np.split(order, sizes.cumsum()[:-1])
    ledger = ledger.take(np.concatenate([rows[::stride] for rows, stride in zip(by_class, strides, strict=True)]))
    return ledger, (strides * _class_importance(sizes, spam))[ledger.labels]


def _class_importance(sizes: Ints, spam: int | None) -> Floats:
    """The share of spam in someone's folders says little about their new mail, least of all while a class is scarce.

    So each side counts for at most a multiple of the other, which grows as the other becomes plentiful.
    """
    importance = np.ones(len(sizes))
    if spam is not None and 0 < (spams := int(sizes[spam])) < sizes.sum():
        hams = int(sizes.sum()) - spams
        importance *= min(1, max(2, spams / 25) * spams / hams)
        importance[spam] = min(1, (0.6 + 1.6 * hams / (hams + 400)) * hams / spams)
    return importance
