"""`inspect`, and what it prints."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from nbspam.bayes.explanation import Explanation
from nbspam.bayes.gaussian import GaussianModel
from nbspam.bayes.settings import JUNK_BAR
from nbspam.cli import inputs, options, plots
from nbspam.cli.output import json_line, say, shortened, table
from nbspam.cli.train import show_if_little_is_known
from nbspam.delivery.stamp import Stamp
from nbspam.errors import UsageError, listed
from nbspam.inspection import Summary, TokenFacts, summarise, token_facts
from nbspam.items import STDIN
from nbspam.mail.message import Message, read
from nbspam.mail.spelling import normalize
from nbspam.store.files import model_path
from nbspam.store.loading import open_model

_CLUES_SHOWN = 25
_CLASSES_SHOWN = 4
_REASON_WIDTH = 110


@click.command("inspect")
@click.argument("message", required=False, type=options.PATH)
@options.model
@options.base
@click.option("--token", metavar="WORD", help="Show one token's counts and likelihoods.")
@click.option("--tokens", "as_tokens", is_flag=True, help="Explain MESSAGE token by token.")
@click.option("--text", is_flag=True, help="Print what was read from MESSAGE. Needs no model.")
@options.as_json
@options.plot
@click.option("--data", type=options.PATH, metavar="TABLE", help="Rows to draw on a Gaussian model's --plot.")
def inspect_command(
    message: str | None,
    model: str | None,
    base: str | None,
    token: str | None,
    as_tokens: bool,
    text: bool,
    as_json: bool,
    plot: str | None,
    data: str | None,
) -> None:
    """Show what the model knows, or why MESSAGE gets its verdict.

    MESSAGE is a file, or comes on standard input.

    \b
    Examples:
      nbspam inspect
      nbspam inspect --token 发票
      nbspam inspect message.eml
    """
    if message is None and token is None and inputs.has_piped_input():
        message = STDIN
    if as_tokens and message is None:
        raise UsageError("--tokens needs a MESSAGE. To look one token up, use --token WORD.")
    if text and (message is None or plot):
        raise UsageError("--text needs a MESSAGE, or - for standard input, and draws no picture.")
    if token is not None and (message is not None or plot):
        raise UsageError("--token cannot be combined with a MESSAGE or --plot.")
    if data and (not plot or message is not None):
        raise UsageError("--data goes with --plot, and with no MESSAGE.")
    if plot:
        plots.check_target(plot)

    if message is not None and text:
        parsed = read(inputs.one_message(message))
        return print(json_line(text_fields(parsed))) if as_json else show_text(parsed)

    loaded = open_model(model_path(model), base, check_all=True)
    if token is not None:
        facts = token_facts(loaded, token)
        return print(json_line(facts)) if as_json else show_token(facts)
    if message is not None:
        raw = inputs.one_message(message)
        explanation = loaded.explain(raw)
        stamp = None if isinstance(loaded, GaussianModel) else Stamp.of(loaded.classify(raw, None), None)
        if plot:
            plots.plot_explanation(explanation, loaded, plot)
        values = explanation._asdict() | {"filter": stamp and stamp.label}
        return print(json_line(values)) if as_json else show_explanation(explanation, stamp, as_tokens)

    summary = summarise(loaded)
    if plot and isinstance(loaded, GaussianModel):
        plots.plot_regions(loaded, data, plot)
    elif data:
        raise UsageError("--data is for a Gaussian model.")
    elif plot:
        plots.plot_tokens(summary, plot)
    return print(json_line(summary)) if as_json else show_summary(summary, model_path(model))


def show_summary(summary: Summary, path: str) -> None:
    say(f"Model: {path} (format {summary.format_version}, tokenizer {summary.tokenizer_version})")
    if summary.base:
        say(f"It is a personal model, which rests on {summary.base}.")
    if summary.would_gain_from_training:
        say("An older nbspam trained it. Training again would gain better reading, and caution with strangers.")
    say("Settings: " + ", ".join(f"{name} {value}" for name, value in summary.settings.items() if value is not None))
    if summary.columns is None:
        say(f"Tokens: {summary.tokens:,}" + (f", and {summary.user_words:,} user words" if summary.user_words else ""))
        last = f", the last at {summary.last_correction}" if summary.corrections else ""
        say(f"Corrections: {summary.corrections:,}{last}")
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
    if not any((facts.messages or facts.counts).values()):
        say(f'The model does not know "{facts.token}". "nbspam inspect MESSAGE" shows how a text is cut up.')
    columns: dict[str, Mapping[str, float]]
    columns = {"messages": facts.messages, "weight": facts.counts} if facts.messages else {"count": facts.counts}
    likelihoods = {name: f"{share:.6g}" for name, share in facts.likelihood.items()}
    rows = (
        [name, *(f"{column[name]:,.8g}" for column in columns.values()), likelihoods.get(name, "ignored")]
        for name in facts.counts
    )
    table(facts.token, ["class", *columns, "likelihood"], rows)


def text_fields(message: Message) -> dict[str, str]:
    names = ("subject", "body", "attachments", "markup", "headers", "alt")
    return {name: getattr(message, name) for name in names} | {"unshown": normalize(message.doubtful)}


def show_text(message: Message) -> None:
    for title, text in (("Subject", message.subject), ("Attachments", message.attachments)):
        if text:
            say(f"{title}: {text}")
    if message.subject or message.attachments:
        say()
    say(message.body)
    if message.alt:
        say(f"In place of images: {message.alt}")
    if doubtful := normalize(message.doubtful):
        say()
        say(f"Perhaps not shown by a mail reader: {doubtful}")


def show_explanation(explanation: Explanation, stamp: Stamp | None, as_tokens: bool) -> None:
    """`stamp` is what `filter` would put on the message, if the model is one that it takes."""
    label, log_odds, probability, odds_of, bias, *_ = explanation
    if odds_of is None:
        say(f"{label}: the model has fewer than two classes.")
        return
    say(f"{label}: the log-odds of {odds_of} are {log_odds:.4f}, and its probability is {probability:.6f}.")
    if stamp:
        fate = "go to Junk" if stamp.is_spam else f"stay out of Junk, which needs {JUNK_BAR}"
        say(f'filter would mark it "{stamp.label}", and it would {fate}.')
    if as_tokens or not explanation.reasons:
        _show_tokens(explanation, odds_of)
        return
    rows = [[kind, shortened(text, _REASON_WIDTH), f"{amount:+.2f}"] for kind, text, amount in explanation.reasons]
    rows += [["bias", "", f"{bias:+.2f}"], ["log-odds", "", f"{log_odds:+.2f}"]]
    table(f"Reasons, where + speaks for {odds_of}", ["kind", "what", "contribution"], rows, left=2)


def _show_tokens(explanation: Explanation, odds_of: str) -> None:
    shown, rest = explanation.tokens[:_CLUES_SHOWN], explanation.tokens[_CLUES_SHOWN:]
    classes = list(shown[0].likelihood) if shown else []
    classes = classes if len(classes) <= _CLASSES_SHOWN else list(dict.fromkeys([odds_of, explanation.label]))
    rows = [
        [
            shortened(clue.token) + (f" ×{clue.times}" if clue.times > 1 else ""),
            f"{clue.contribution:+.4f}",
            *(f"{clue.likelihood[name]:.4g}" for name in classes),
        ]
        for clue in shown
    ]
    if rest:
        rows.append([f"({len(rest):,} weaker tokens)", f"{sum(clue.contribution for clue in rest):+.4f}"])
    rows += [["(bias)", f"{explanation.bias:+.4f}"], ["(log-odds)", f"{explanation.log_odds:+.4f}"]]
    table("Tokens", ["token", "contribution", *(f"P(token|{name})" for name in classes)], rows)
