from typing import Any

import click

from nbspam.cli import options


@click.command("eval")
@options.corpus
@options.login
@options.model
@click.option("--folds", type=click.IntRange(2), metavar="K", help="Cross-validate with K folds.")
@click.option("--compare", is_flag=True, help="Cross-validate every method on the same folds.")
@click.option("--online", is_flag=True, help="Start from nothing; classify each message and then learn it.")
@options.settings
@options.as_json
@options.plot
@options.jobs
def command(
    model: str | None,
    folds: int | None,
    compare: bool,
    online: bool,
    as_json: bool,
    plot: str | None,
    jobs: int | None,
    **given: Any,
) -> None:
    """Measure the model, or a method, on labelled messages.

    No message is scored by a model that was trained on it. If most were, or there is no model, or a training option
    is given, it cross-validates. It never changes the model.

    \b
    Examples:
      nbspam eval sample_corpus/
      nbspam eval --compare --plot eval.png sample_corpus/
    """
    from nbspam.api.loading import model_path
    from nbspam.api.source import Source
    from nbspam.evaluation.run import Plan, run
    from nbspam.report.canvas import check_target
    from nbspam.report.console import progress
    from nbspam.report.evaluation import show_evaluation
    from nbspam.report.evaluation_plot import plot_evaluation
    from nbspam.report.plain import json_line
    from nbspam.store.sorting.files import recollect

    if plot:
        check_target(plot)
    given["junk_folders"] = recollect(model_path(model)).junk_folders
    source = Source(*(given.pop(name) for name in Source._fields))
    with progress("Read") as advance:
        plan = Plan(folds, online, compare, jobs, advance)
        evaluation = run(source, model_path(model), options.given(given), plan)
    if as_json:
        print(json_line(evaluation.as_dict()))
    else:
        show_evaluation(evaluation)
    if plot:
        plot_evaluation(evaluation.outcome, evaluation.description, plot)
