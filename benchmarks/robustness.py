"""How much of the test spam is still caught after a spammer's usual tricks."""

import html
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from opencc import OpenCC

import nbspam
from benchmarks.corpora import MAIL, Split, items, trained
from benchmarks.output import heading, numbers
from nbspam.mail import tokens
from nbspam.mail.message import Message, read
from nbspam.mail.spelling import Segmenter

PADDING = 10_000
HAM_WORDS = 200

TRICKS = {
    "None": lambda text, words: text,
    "Ham words after the text": lambda text, words: f"{text}<div>{words}</div>",
    "Ham words after it, hidden": lambda text, words: f'{text}<div style="display:none">{words}</div>',
    "Ham words before it, hidden": lambda text, words: f'<div style="font-size:0">{words}</div>{text}',
    "Blanks first": lambda text, words: "&nbsp; " * (PADDING // 2) + text,
    "Invisible characters first": lambda text, words: "\u200b" * PADDING + text,
    "Hidden letters first": lambda text, words: f'<div style="display:none">{"x" * PADDING}</div>{text}',
}


def run(corpora: dict[str, Split], folder: Path) -> None:
    caught = [_after_tricks(corpora[name], folder) for name in MAIL]
    heading("Spam caught at confidence 0.9, after a trick", "Trick", *MAIL)
    for trick in TRICKS:
        numbers(trick, (own[trick] for own in caught), ".1%")

    heading("Chinese spam caught at confidence 0.9 by a model of simplified text", "", "zh-mail", "zh-sms")
    results = [_in_traditional(corpora[name], folder) for name in ("zh-mail", "zh-sms")]
    for title, shares in zip(
        ("As it is", "In traditional", "In traditional, not folded"), zip(*results, strict=True), strict=True
    ):
        numbers(title, shares, ".1%")


def _messages(path: Path, label: str) -> list[Message]:
    return [read(item.content) for item in items(path) if item.label == label]


def _caught(model: nbspam.Model, spam: list[Message]) -> float:
    return sum(verdict.is_spam for verdict in model.judge(spam, 0.9)) / len(spam)


def _after_tricks(split: Split, folder: Path) -> dict[str, float]:
    """Each body is rewritten as HTML with the trick, and read again. Its header and markup stay as they were."""
    model, spam, segmenter = trained(split.train, folder), _messages(split.test, "spam"), Segmenter()
    in_ham = Counter(word for ham in _messages(split.train, "ham") for word in tokens.words(ham.body, segmenter))
    words = " ".join(word.decode() for word, _ in in_ham.most_common(HAM_WORDS))

    def tricked(message: Message, trick: str) -> Message:
        page = "Content-Type: text/html; charset=utf-8\n\n<body>" + TRICKS[trick](html.escape(message.body), words)
        again = read(page.encode())
        return message._replace(body=again.body, doubtful=again.doubtful)

    return {trick: _caught(model, [tricked(message, trick) for message in spam]) for trick in TRICKS}


def _in_traditional(split: Split, folder: Path) -> tuple[float, float, float]:
    model, spam, convert = trained(split.train, folder), _messages(split.test, "spam"), OpenCC("s2tw").convert
    traditional = [message._replace(subject=convert(message.subject), body=convert(message.body)) for message in spam]
    with patch.object(tokens, "simplified", str):
        unfolded = _caught(model, traditional)
    return _caught(model, spam), _caught(model, traditional), unfolded
