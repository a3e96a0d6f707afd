"""What `inspect` prints."""

from collections.abc import Iterator
from typing import Any

from nbspam.api.inspecting import Summary, TokenFacts
from nbspam.model.explanation import Explanation
from nbspam.report.console import say, table
from nbspam.report.training import show_if_little_is_known
from nbspam.text.message import Message

_CLUES_SHOWN = 25
_CLASSES_SHOWN = 4
_TOKEN_WIDTH = 60


def show_summary(summary: Summary, path: str) -> None:
    say(f"Model: {path} (format {summary.format_version}, tokenizer {summary.tokenizer_version})")
    say("Settings: " + ", ".join(f"{name} {value}" for name, value in summary.settings.items() if value is not None))
    if summary.columns is None:
        say(f"Tokens: {summary.tokens:,}" + (f", and {summary.user_words:,} user words" if summary.user_words else ""))
        say(
            f"Corrections: {summary.corrections:,}"
            + (f", the last at {summary.last_correction}" if summary.corrections else "")
        )
        show_if_little_is_known(summary.classes)
    rows = ([name, "yes" if name == summary.spam_class else "", f"{size:,}"] for name, size in summary.classes.items())
    table("Classes", ["class", "is spam", "messages"], rows, left=2)
    for name, tokens in (summary.telling or {}).items():
        rows = (_telling_row(facts, name) for facts in tokens)
        table(f"Most telling tokens of {name}", ["token", "count", "likelihood", "highest elsewhere"], rows)
    if summary.columns:
        rows = (row for column in summary.columns for row in _parameter_rows(column))
        table("Parameters", ["column", "parameter", *summary.classes], rows, left=2)


def _telling_row(facts: TokenFacts, name: str) -> list[str]:
    elsewhere = max(share for other, share in facts.likelihood.items() if other != name)
    return [_short(facts.token), f"{facts.counts[name]:,.6g}", f"{facts.likelihood[name]:.4g}", f"{elsewhere:.4g}"]


def _parameter_rows(column: dict[str, Any]) -> Iterator[list[str]]:
    if "means" in column:
        parameters = {"mean": column["means"], "variance": column["variances"]}
    else:
        parameters = {f"P({word})": shares for word, shares in column["likelihoods"].items()}
    return ([column["name"], name, *(f"{value:.6g}" for value in values)] for name, values in parameters.items())


def show_token(facts: TokenFacts) -> None:
    if not any(facts.counts.values()):
        say(f'The model has never seen "{facts.token}". "nbspam inspect MESSAGE" shows how a text is cut up.')
    rows = (
        [name, f"{count:,.8g}", f"{facts.likelihood[name]:.6g}" if facts.likelihood else "ignored"]
        for name, count in facts.counts.items()
    )
    table(facts.token, ["class", "count", "likelihood"], rows)


def show_explanation(explanation: Explanation) -> None:
    label, log_odds, probability, odds_of, bias, clues = explanation
    if odds_of is None:
        say(f"{label}: the model has fewer than two classes.")
        return
    say(f"{label}: the log-odds of {odds_of} are {log_odds:.4f}, and its probability is {probability:.6f}.")
    shown, rest = clues[:_CLUES_SHOWN], clues[_CLUES_SHOWN:]
    classes = list(shown[0].likelihood) if shown else []
    classes = classes if len(classes) <= _CLASSES_SHOWN else list(dict.fromkeys([odds_of, label]))
    rows = [
        [
            _short(clue.token) + (f" ×{clue.times}" if clue.times > 1 else ""),
            f"{clue.contribution:+.4f}",
            *(f"{clue.likelihood[name]:.4g}" for name in classes),
        ]
        for clue in shown
    ]
    if rest:
        rows.append([f"({len(rest):,} weaker tokens)", f"{sum(clue.contribution for clue in rest):+.4f}"])
    rows += [["(bias)", f"{bias:+.4f}"], ["(log-odds)", f"{log_odds:+.4f}"]]
    table("Reasons", ["token", "contribution", *(f"P(token|{name})" for name in classes)], rows)


def text_fields(message: Message) -> dict[str, str]:
    names = ("subject", "body", "attachments", "markup", "headers", "alt")
    return {name: getattr(message, name) for name in names} | {"unshown": message.doubtful}


def show_text(message: Message) -> None:
    for title, text in (("Subject", message.subject), ("Attachments", message.attachments)):
        if text:
            say(f"{title}: {text}")
    if message.subject or message.attachments:
        say()
    say(message.body)
    if message.alt:
        say(f"In place of images: {message.alt}")
    if message.doubtful:
        say()
        say(f"Perhaps not shown by a mail reader: {message.doubtful}")


def _short(token: str) -> str:
    return token if len(token) <= _TOKEN_WIDTH else token[: _TOKEN_WIDTH - 1] + "…"
