"""What `inspect MESSAGE` prints."""

from nbspam.delivery.stamp import MIN_CONFIDENCE, Stamp
from nbspam.model.explanation import Explanation
from nbspam.report.console import say, shortened, table

_CLUES_SHOWN = 25
_CLASSES_SHOWN = 4
_REASON_WIDTH = 110


def show_explanation(explanation: Explanation, stamp: Stamp | None, as_tokens: bool) -> None:
    """`stamp` is what `filter` would put on the message, if the model is one that it takes."""
    label, log_odds, probability, odds_of, bias, *_ = explanation
    if odds_of is None:
        say(f"{label}: the model has fewer than two classes.")
        return
    say(f"{label}: the log-odds of {odds_of} are {log_odds:.4f}, and its probability is {probability:.6f}.")
    if stamp:
        fate = "go to Junk" if stamp.is_spam else "stay in the inbox"
        say(f'At a confidence of {MIN_CONFIDENCE}, filter would mark it "{stamp.label}", and it would {fate}.')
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
