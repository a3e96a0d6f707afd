"""What `filter` does with its options. It lies apart from them so that `shortcut.py` can run it without click."""

import os

from nbspam.api.loading import load_text_model, model_path
from nbspam.delivery.pipe import pass_through
from nbspam.delivery.stamp import MIN_CONFIDENCE, Stamp
from nbspam.report.plain import complain


def filter_message(
    model: str | None = None, base: str | None = None, min_confidence: float = MIN_CONFIDENCE, header: str | None = None
) -> int:
    def judge(raw: bytes) -> Stamp:
        return Stamp.of(load_text_model(model_path(model), base).classify(raw, min_confidence), min_confidence)

    pass_through(judge, complain, spamassassin=header is not None)
    return os.EX_OK
