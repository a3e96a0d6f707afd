"""What `inspect` prints."""

from collections.abc import Iterator
from typing import Any

from nbspam.api.inspecting import Summary, TokenFacts
from nbspam.errors import listed
from nbspam.report.console import say, shortened, table
from nbspam.report.training import show_if_little_is_known
from nbspam.text.message import Message


def show_summary(summary: Summary, path: str) -> None:
    say(f"Model: {path} (format {summary.format_version}, tokenizer {summary.tokenizer_version})")
    if summary.base:
        say(f"It is a personal model, which rests on {summary.base}.")
    if summary.would_gain_from_training:
        say("An older nbspam trained it. Training again would gain better reading, and checks for padded mail.")
    say("Settings: " + ", ".join(f"{name} {value}" for name, value in summary.settings.items() if value is not None))
    if summary.columns is None:
        say(f"Tokens: {summary.tokens:,}" + (f", and {summary.user_words:,} user words" if summary.user_words else ""))
        say(
            f"Corrections: {summary.corrections:,}"
            + (f", the last at {summary.last_correction}" if summary.corrections else "")
        )
        if summary.contacts:
            say(f"Addresses written to, and messages sent: {summary.contacts:,}")
        if summary.giveaways:
            say(f"Set aside as giveaways: {listed(summary.giveaways)}")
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
    return [shortened(facts.token), f"{facts.counts[name]:,.6g}", f"{facts.likelihood[name]:.4g}", f"{elsewhere:.4g}"]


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
