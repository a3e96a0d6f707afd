"""Why a message gets its verdict: the terms of its score, and the same grouped so that a person can read them."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from nbspam.bayes.arrays import Matrix
from nbspam.bayes.verdict import Score, TokenWeights, decide, log_sum_exp
from nbspam.mail import tokens
from nbspam.mail.message import Message, sender_address
from nbspam.mail.tokens import token_name

# A phrase ends with a clause, or else after ten words or twenty Han characters.
_CLAUSE_END = r"(?<=[.,:;!?]) |(?<=[\u3400-\u9fff][,:;!?])|(?<=[。、])"
_FEW_WORDS = r"(?:(?:[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]{1,60}) ?){1,10}"
_PHRASES_SHOWN = 8
_MOST_PHRASES = 5_000
_HOSTS_SHOWN = 3

# The first that matches a token's name gives its kind. Any other token comes from the text.
_KINDS = {
    "sender": r"sender:|header:(?:from|sender|reply-to|return-path)\b|layout:(?:reply-to|return-path):",
    "route": r"route:",
    "links": r"markup:link:|layout:links:",
    "layout": r"(?:markup|attribute|layout|hidden|length|alt):",
    "header": r"header:|order:",
}


class Judge(Protocol):
    """What an explanation asks of a text model."""

    classes: list[str]
    spam: int | None

    def tokens(self, message: Message) -> tokens.Tokens: ...

    def token_weights(self, keys: Matrix) -> TokenWeights: ...


class Term(NamedTuple):
    """What one token or column adds to each class's score."""

    name: str
    scores: Sequence[float]
    likelihoods: Sequence[float]
    times: int = 1


class Clue(NamedTuple):
    token: str
    times: int
    contribution: float
    likelihood: dict[str, float]


class Reason(NamedTuple):
    """Some tokens' contributions together, named for a person."""

    kind: str
    text: str
    contribution: float


class Explanation(NamedTuple):
    label: str
    log_odds: float
    probability: float
    odds_of: str | None
    """The class whose odds these are."""
    bias: float
    tokens: list[Clue]
    """The strongest first. Their contributions and the bias add up to the log-odds."""
    reasons: Sequence[Reason] = ()
    """For a message, the same contributions in groups."""


def explain(bias: Sequence[float], terms: Sequence[Term], classes: Sequence[str], spam: int | None) -> Explanation:
    scores = [math.fsum([own, *(term.scores[index] for term in terms)]) for index, own in enumerate(bias)]
    verdict = decide(scores, classes, spam)
    if len(classes) < 2:
        return Explanation(verdict.label, verdict.log_odds, verdict.probability, None, 0.0, [])
    subject = classes.index(verdict.label) if spam is None else spam
    # "The rest" are the other classes, each as far as it is the likely rival. With r as those shares,
    # log-odds = score[subject] − Σ r·score + Σ r·log r, which is again a sum over the terms.
    rest = log_sum_exp([*scores[:subject], *scores[subject + 1 :]])
    shares = {index: math.exp(score - rest) for index, score in enumerate(scores) if index != subject}

    def lead(values: Sequence[float]) -> float:
        return values[subject] - sum(share * values[index] for index, share in shares.items())

    clues = [
        Clue(term.name, term.times, lead(term.scores), dict(zip(classes, term.likelihoods, strict=True)))
        for term in terms
    ]
    clues.sort(key=lambda clue: (-abs(clue.contribution), clue.token))
    constant = lead(bias) + sum(share * (scores[index] - rest) for index, share in shares.items())
    return Explanation(verdict.label, verdict.log_odds, verdict.probability, classes[subject], constant, clues)


def explain_message(message: Message, score: Score, model: Judge) -> Explanation:
    if len(model.classes) < 2:
        return explain(score.bias, [], model.classes, model.spam)
    terms = list(_token_terms(model, message, score))
    for reason, subject, amount in score.adjustments:
        only = [float(number == subject) for number in range(len(model.classes))]
        terms.append(Term(f"({reason})", [amount * share for share in only], only))
    explanation = explain(score.bias, terms, model.classes, model.spam)

    left = {clue.token: clue.contribution for clue in explanation.tokens}
    adjustments = [Reason("rule", reason, left.pop(f"({reason})")) for reason, _, _ in score.adjustments]
    groups = [
        Reason(kind, text, sum(left.pop(name) for name in names))
        for kind, text in _descriptions(message).items()
        if (names := [name for name in left if re.match(_KINDS[kind], name)])
    ]
    phrases = sorted(_phrase_reasons(model, message, left), key=lambda reason: -abs(reason.contribution))
    shown, weaker = phrases[:_PHRASES_SHOWN], [reason.contribution for reason in phrases[_PHRASES_SHOWN:]]
    rest = [Reason("text", "its weaker phrases", sum([*weaker, *left.values()]))] if weaker or left else []
    return explanation._replace(reasons=[*adjustments, *shown, *rest, *groups])


def _token_terms(model: Judge, message: Message, score: Score) -> Iterator[Term]:
    groups = model.tokens(message)
    matrix = Matrix.of_keys([groups], len(groups))
    weights, likelihoods = model.token_weights(matrix)
    weights = weights * np.array(score.factors)[matrix.groups()]
    names = [token_name(family, token.decode()) for family, group in enumerate(groups) for token in group]
    counted = np.flatnonzero(likelihoods.any(axis=0)).tolist()
    times = Counter(names[entry] for entry in counted)
    for name, entry in {names[entry]: entry for entry in counted}.items():
        yield Term(name, (times[name] * weights[:, entry]).tolist(), likelihoods[:, entry].tolist(), times[name])


def _phrase_reasons(model: Judge, message: Message, left: dict[str, float]) -> Iterator[Reason]:
    """Each token is taken out of `left` by the phrase in which it first ends."""

    def take(part: Message) -> list[float]:
        groups = enumerate(model.tokens(part))
        names = (token_name(family, token.decode()) for family, group in groups for token in group)
        return [left.pop(name) for name in names if name in left]

    text, since = tokens.shown_text(message), 0
    end = len(tokens.shown_text(Message(message.subject)))
    if shares := take(Message(message.subject)):
        yield Reason("subject", message.subject, sum(shares))
    phrases = (words for clause in re.split(_CLAUSE_END, text[end:]) for words in re.findall(_FEW_WORDS, clause))
    for phrase in islice(phrases, _MOST_PHRASES):
        if not left:
            return
        start = text.index(phrase, end)
        end = start + len(phrase)
        # A token may start in the phrase before, and those of single characters are made from the start of the text.
        if shares := take(Message(body=text[since:end])):
            yield Reason("phrase", phrase.strip(), sum(shares))
        since = start if end > tokens.OPENING_CHARACTERS else 0


def _descriptions(message: Message) -> dict[str, str]:
    """A few words on each kind of evidence outside the text."""
    relays = re.findall(r"(?m)^received: from (\S+)", message.headers)
    hosts = [token.removeprefix("link:") for token in message.markup.split() if token.startswith("link:")]
    built = ["HTML" if "type:text/html" in message.markup else "plain text", f"{len(message.body):,} characters"]
    unshown = len(" ".join(message.doubtful.split()))
    return {
        "sender": f"{message.sender_name} {sender_address(message)}".strip(),
        "route": _some(relays[::-1]),
        "links": _some(hosts) or "none",
        "layout": ", ".join(built + [f"{unshown:,} more not shown"] * bool(unshown)),
        "header": "its other fields",
    }


def _some(names: list[str]) -> str:
    shown, more = ", ".join(names[:_HOSTS_SHOWN]), len(names) - _HOSTS_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
