"""Look inside a model: its summary, or one token."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple, cast

import numpy as np

from nbspam.bayes import counting
from nbspam.bayes.arrays import Keys, Matrix, find_keys
from nbspam.bayes.gaussian import GaussianModel
from nbspam.bayes.model import Model, TextModel
from nbspam.bayes.weighted import MESSAGE_WEIGHT
from nbspam.errors import UsageError
from nbspam.mail import tokens
from nbspam.mail.spelling import normalize, simplified
from nbspam.mail.tokens import keys_of
from nbspam.store import journal
from nbspam.store.journal import OBSERVED

_TELLING_TOKENS = 15


class TokenFacts(NamedTuple):
    token: str
    counts: dict[str, float]
    likelihood: dict[str, float]
    """Empty if the token is ignored."""
    messages: dict[str, int] | None = None
    """How many had it. Only the default method notes that, and only for words."""


class Summary(NamedTuple):
    classes: dict[str, int]
    """The number of messages in each."""
    spam_class: str | None
    settings: dict[str, Any]
    format_version: int | None
    tokenizer_version: int = tokens.VERSION
    would_gain_from_training: bool = False
    base: str | None = None
    tokens: int = 0
    user_words: int = 0
    corrections: int = 0
    last_correction: str | None = None
    contacts: int = 0
    """The addresses that the user wrote to, and the messages that they sent."""
    giveaways: list[str] | None = None
    scales: dict[str, float] | None = None
    telling: dict[str, list[TokenFacts]] | None = None
    columns: list[dict[str, Any]] | None = None


def summarise(model: Model) -> Summary:
    spam, settings = None if model.spam is None else model.classes[model.spam], model.settings.in_use()
    if isinstance(model, GaussianModel):
        columns = [column._asdict() for column in model.columns]
        return Summary(model.sizes, spam, settings, model.format_version, columns=columns)
    model = cast(TextModel, model)
    data, trained = model.data, (model.base or model).data
    entries = journal.from_columns(data.journal, with_messages=False)
    times = [correction.time for correction in journal.in_force(entries).values() if correction.kind != OBSERVED]
    return Summary(
        model.sizes,
        spam,
        settings,
        data.format_version,
        trained.tokenizer_version,
        would_gain_from_training=trained.tokenizer_version < tokens.VERSION,
        base=data.base.path if data.base else None,
        tokens=counting.count_tokens(data),
        user_words=len(trained.user_dict.splitlines()),
        corrections=len(times),
        last_correction=datetime.fromtimestamp(max(times)).astimezone().isoformat("T", "seconds") if times else None,
        contacts=sum(time > 0 for time in data.contacts.values.tolist()),
        giveaways=model.counts.parameters.get("giveaways"),
        scales=model.counts.parameters.get("scales"),
        telling=_most_telling(model),
    )


def token_facts(model: Model, name: str) -> TokenFacts:
    """A word as a user types it, or any token as `inspect` prints it. An unknown one has counts of 0."""
    if not isinstance(model, TextModel):
        raise UsageError("a Gaussian model has no tokens. Run nbspam inspect without --token for its parameters.")
    family, token = tokens.parse_name(name)
    if family == tokens.WORD:
        token = simplified(normalize(token)).casefold()
    keys = np.array(list(keys_of([token.encode(errors="ignore")], family)), np.uint64)
    (facts,) = _facts(model, keys, [tokens.token_name(family, token)])
    return facts._replace(messages=_messages_with(model, token, keys) if family == tokens.WORD else None)


def _messages_with(model: TextModel, word: str, key: Keys) -> dict[str, int] | None:
    """Training has noted its own. The corrections are read again."""
    trained, messages = model.layers_below[0], Counter[str]()
    if not model.settings.is_calibrated or (trained.classes and not trained.seen):
        return None
    if trained.seen and (position := find_keys(trained.seen["keys"].array(), key)[0]) >= 0:
        messages.update(dict(zip(trained.classes, trained.seen["messages"].array()[:, position].tolist(), strict=True)))
    labels = trained.labels()
    for file in [model.base.data, model.data] if model.base else [model.data]:
        for entry in journal.in_force(journal.from_columns(file.journal)).values():
            if entry.label and word.encode(errors="ignore") in model.tokens(entry.message())[tokens.WORD]:
                messages[entry.label] += 1
                messages[labels.get(entry.digest, "")] -= file.trained is trained
    return {name: max(messages[name], 0) for name in model.classes}


def _most_telling(model: TextModel) -> dict[str, list[TokenFacts]]:
    """For each class, the words that are common in it and rare in every other."""
    if len(model.classes) < 2:
        return {}
    vocabularies = [counting.vocabulary_of(layer) for layer in model.counts.layers]
    keys = np.unique(np.concatenate([words.keys[words.families == tokens.WORD] for words in vocabularies]))
    keys = keys[model.counts.of_many(keys).any(axis=0)]
    shares = model.token_weights(_one_each(keys)).likelihoods
    second, first = np.sort(shares, axis=0)[-2:]
    strength = np.sqrt(first) * np.log(first / second)
    telling = {}
    for number, name in enumerate(model.classes):
        candidates = np.flatnonzero((shares[number] == first) & (strength > 0))
        best = keys[candidates[np.argsort(-strength[candidates], kind="stable")[:_TELLING_TOKENS]]]
        names: dict[int, str] = {}
        for vocabulary in vocabularies:
            positions = find_keys(vocabulary.keys, best)
            found = vocabulary.take(positions[positions >= 0])
            names.update(zip(found.keys.tolist(), found.names(), strict=True))
        telling[name] = _facts(model, best, [names[key] for key in best.tolist()])
    return telling


def _facts(model: TextModel, keys: Keys, names: list[str]) -> list[TokenFacts]:
    counts = model.counts.of_many(keys)
    shares = model.token_weights(_one_each(keys)).likelihoods
    in_messages = counts / (MESSAGE_WEIGHT if model.settings.is_calibrated else 1)
    facts = []
    for name, count, share in zip(names, in_messages.T.tolist(), shares.T.tolist(), strict=True):
        likelihood = dict(zip(model.classes, share, strict=True)) if any(share) else {}
        facts.append(TokenFacts(name, dict(zip(model.classes, count, strict=True)), likelihood))
    return facts


def _one_each(keys: Keys) -> Matrix:
    """Each token as a message of its own."""
    return Matrix(keys, np.ones((len(keys), 1), np.int32))
