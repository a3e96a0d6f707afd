import click

from nbspam.api.inspecting import summarise, token_facts
from nbspam.api.loading import model_path, open_model
from nbspam.cli import inputs, options
from nbspam.delivery.stamp import MIN_CONFIDENCE, Stamp
from nbspam.errors import UsageError
from nbspam.model.gaussian_model import GaussianModel
from nbspam.report import inspection, model_plot
from nbspam.report.canvas import check_target
from nbspam.report.explanation import show_explanation
from nbspam.report.plain import json_line
from nbspam.text.message import read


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
def command(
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

    MESSAGE is a file, or - for standard input.

    \b
    Examples:
      nbspam inspect
      nbspam inspect --token 发票
      nbspam inspect message.eml
    """
    if as_tokens and message is None:
        raise UsageError("--tokens needs a MESSAGE. To look one token up, use --token WORD.")
    _check_combination(message, token, text, plot, data)
    if message is not None and text:
        parsed = read(inputs.one_message(message))
        return print(json_line(inspection.text_fields(parsed))) if as_json else inspection.show_text(parsed)

    loaded = open_model(model_path(model), base, check_all=True)
    if token is not None:
        facts = token_facts(loaded, token)
        return print(json_line(facts)) if as_json else inspection.show_token(facts)
    if message is not None:
        raw = inputs.one_message(message)
        explanation = loaded.explain(raw)
        stamp = (
            None
            if isinstance(loaded, GaussianModel)
            else Stamp.of(loaded.classify(raw, MIN_CONFIDENCE), MIN_CONFIDENCE)
        )
        if plot:
            model_plot.plot_explanation(explanation, loaded, plot)
        values = explanation._asdict() | {"filter": stamp and stamp.label}
        return print(json_line(values)) if as_json else show_explanation(explanation, stamp, as_tokens)

    summary = summarise(loaded)
    if plot and isinstance(loaded, GaussianModel):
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
