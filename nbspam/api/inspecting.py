"""Look inside a model: its summary, one token, or the reasons for one verdict."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from nbspam.errors import UsageError
from nbspam.gaussian.model import GaussianModel
from nbspam.model.classifier import Model
from nbspam.model.explanation import Explanation, Term, explain
from nbspam.model.header import FORMAT_VERSION
from nbspam.model.matrix import Array
from nbspam.model.scoring import Sums, taught_bonus
from nbspam.text import tokens
from nbspam.text.chinese import simplified
from nbspam.text.message import Message
from nbspam.text.normalize import normalize
from nbspam.training import methods, weighted
from nbspam.training.arrays import from_archive
from nbspam.training.state import State

_TELLING_TOKENS = 15
TAUGHT = "(taught with learn)"


class TokenFacts(NamedTuple):
    token: str
    counts: dict[str, float]
    likelihood: dict[str, float]


class Summary(NamedTuple):
    classes: dict[str, int]
    """The number of messages in each."""
    spam_class: str | None
    settings: dict[str, Any]
    format_version: int = FORMAT_VERSION
    tokenizer_version: int = tokens.VERSION
    tokens: int = 0
    user_words: int = 0
    corrections: int = 0
    last_correction: str | None = None
    scales: dict[str, float] | None = None
    telling: dict[str, list[TokenFacts]] | None = None
    columns: list[dict[str, Any]] | None = None


def summarise(model: Model | GaussianModel) -> Summary:
    spam = None if model.spam is None else model.classes[model.spam]
    settings = model.settings.in_use()
    if isinstance(model, GaussianModel):
        sizes = dict(zip(model.classes, model.sizes, strict=True))
        return Summary(sizes, spam, settings, columns=[column._asdict() for column in model.columns])
    state = from_archive(model.archive)
    last = max((datetime.fromtimestamp(correction.time) for correction in state.corrections), default=None)
    return Summary(
        dict(zip(state.classes, state.tally.messages().astype(int).tolist(), strict=True)),
        spam,
        settings,
        tokens=len(state.vocabulary.keys),
        user_words=len(state.user_dict.splitlines()),
        corrections=len(state.corrections),
        last_correction=last.astimezone().isoformat(timespec="seconds") if last else None,
        scales=dict(zip(tokens.FAMILIES, model.scoring.scales, strict=True)) if model.scoring.scales else None,
        telling=_most_telling(state),
    )


def _most_telling(state: State) -> dict[str, list[TokenFacts]]:
    """For each class, the words that are common in it and rare in every other."""
    if len(state.classes) < 2:
        return {}
    rows = np.flatnonzero(state.vocabulary.families == 0)
    shares = methods.likelihoods(state.settings, state.tally, rows)
    second, first = np.sort(shares, axis=0)[-2:]
    strength = np.sqrt(first) * np.log(first / second)
    telling = {}
    for index, name in enumerate(state.classes):
        own = np.flatnonzero((shares[index] == first) & (strength > 0))
        best = rows[own[np.argsort(-strength[own], kind="stable")[:_TELLING_TOKENS]]]
        telling[name] = _facts(state, best, state.vocabulary.take(best).names())
    return telling


def _facts(state: State, rows: Array, names: list[str]) -> list[TokenFacts]:
    counts = state.tally.counts[:, rows].T
    shares = methods.likelihoods(state.settings, state.tally, rows).T
    shown = counts / weighted.UNIT if state.settings.method == "weighted" else counts
    return [
        TokenFacts(name, *(dict(zip(state.classes, values, strict=True)) for values in by_class))
        for name, *by_class in zip(names, shown.tolist(), shares.tolist(), strict=True)
    ]


def token_facts(model: Model | GaussianModel, name: str) -> TokenFacts:
    """A word as a user types it, or any token as `inspect` prints it. An unknown one has counts of 0."""
    if isinstance(model, GaussianModel):
        raise UsageError("a Gaussian model has no tokens. Run nbspam inspect without --token for its parameters.")
    family, token = tokens.parse_name(name)
    if not family:
        token = simplified(normalize(token)).casefold()
    name = tokens.token_name(family, token)
    (row,) = model.rows_of([token.encode(errors="ignore")], family)
    if row is not None:
        return _facts(from_archive(model.archive), np.array([row]), [name])[0]
    never = dict.fromkeys(model.classes, 0.0)
    if not model.scoring.unseen:
        return TokenFacts(name, never, {})
    smoothed = np.exp(np.add(model.scoring.unseen, model.scoring.dilution(1))).tolist()
    return TokenFacts(name, never, dict(zip(model.classes, smoothed, strict=True)))


def explain_message(model: Model, message: Message) -> Explanation:
    if len(model.classes) < 2:
        return explain([0.0] * len(model.classes), [], model.classes, model.spam)
    families = model.settings.tokenize_to_score(message, model.segmenter)
    sums = model.look_up_in_place(families)
    sure, factors = model.scoring.factors(sums.known)
    state = from_archive(model.archive)
    terms = [
        term
        for family, members in enumerate(families)
        for term in _terms(model, state, family, Counter(members), factors[family], sums)
    ]
    taught = model.taught_class(message)
    if taught is not None and (bonus := taught_bonus(model.scoring.scores(sums), taught)):
        only = [float(index == taught) for index in range(len(model.classes))]
        terms.append(Term(TAUGHT, [bonus * share for share in only], only))
    return explain([sure * bias for bias in model.scoring.bias], terms, model.classes, model.spam)


def _terms(model: Model, state: State, family: int, members: Counter[bytes], factor: float, sums: Sums) -> list[Term]:
    rows = dict(zip(members, model.rows_of(members, family), strict=True))
    known = {token: row for token, row in rows.items() if row is not None}
    places = np.array(list(known.values()), int)
    dilution = np.array(model.scoring.dilution(sums.new_words))
    weights = np.pad(model.archive.array("weights")[:, places].T.astype(float), ((0, 0), (1, 0))) * factor + dilution
    shares = methods.likelihoods(state.settings, state.tally, places).T * np.exp(dilution)
    found = dict(zip(known, zip(weights, shares, strict=True), strict=True))
    if model.scoring.unseen:
        unseen = model.scoring.unseen + dilution
        found |= {token: (unseen, np.exp(unseen)) for token in rows.keys() - known.keys()}
    return [
        Term(
            tokens.token_name(family, token.decode()),
            (members[token] * weight).tolist(),
            share.tolist(),
            members[token],
        )
        for token, (weight, share) in found.items()
    ]
