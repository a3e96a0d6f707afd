import click

from nbspam.api.inspecting import explain_message, summarise, token_facts
from nbspam.api.loading import load, model_path
from nbspam.cli import inputs, options
from nbspam.errors import UsageError
from nbspam.model.classifier import Model
from nbspam.report import inspection, model_plot
from nbspam.report.canvas import check_target
from nbspam.report.plain import json_line
from nbspam.text.message import read


@click.command("inspect")
@click.argument("message", required=False, type=options.PATH)
@options.model
@click.option("--token", metavar="WORD", help="Show one token's counts and likelihoods.")
@click.option("--text", is_flag=True, help="Print what was read from MESSAGE. Needs no model.")
@options.as_json
@options.plot
@click.option("--data", type=options.PATH, metavar="TABLE", help="Rows to draw on a Gaussian model's --plot.")
def command(
    message: str | None,
    model: str | None,
    token: str | None,
    text: bool,
    as_json: bool,
    plot: str | None,
    data: str | None,
) -> None:
    """Show what the model knows, or why MESSAGE gets its verdict.

    MESSAGE is a file, or - for standard input.

    \b
    Examples:
      nbspam inspect
      nbspam inspect --token 发票
      nbspam inspect message.eml
    """
    _check_combination(message, token, text, plot, data)
    if message is not None and text:
        parsed = read(inputs.one_message(message))
        return print(json_line(inspection.text_fields(parsed))) if as_json else inspection.show_text(parsed)

    loaded = load(model)
    if token is not None:
        facts = token_facts(loaded, token)
        return print(json_line(facts)) if as_json else inspection.show_token(facts)
    if message is not None:
        raw = inputs.one_message(message)
        explanation = explain_message(loaded, read(raw)) if isinstance(loaded, Model) else loaded.explain(raw)
        if plot:
            model_plot.plot_explanation(explanation, plot)
        return print(json_line(explanation)) if as_json else inspection.show_explanation(explanation)

    summary = summarise(loaded)
    if plot and not isinstance(loaded, Model):
        model_plot.plot_regions(loaded, data, plot)
    elif data:
        raise UsageError("--data is for a Gaussian model.")
    elif plot:
        model_plot.plot_tokens(summary, plot)
    return print(json_line(summary)) if as_json else inspection.show_summary(summary, model_path(model))


def _check_combination(message: str | None, token: str | None, text: bool, plot: str | None, data: str | None) -> None:
    if text and (message is None or plot):
        raise UsageError("--text needs a MESSAGE, or - for standard input, and draws no picture.")
    if token is not None and (message is not None or plot):
        raise UsageError("--token cannot be combined with a MESSAGE or --plot.")
    if data and (not plot or message is not None):
        raise UsageError("--data goes with --plot, and with no MESSAGE.")
    if plot:
        check_target(plot)
