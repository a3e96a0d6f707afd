"""Made-up inputs of any size, the same on every run."""

from pathlib import Path

import numpy as np

_SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]


def _word(rank: int) -> str:
    word = ""
    while rank:
        rank, digit = divmod(rank, len(_SYLLABLES))
        word += _SYLLABLES[digit]
    return word


def write_mail_corpus(folder: Path, messages: int, words: int = 400) -> Path:
    """Two mboxes of distinct mails. Words follow Zipf's law with no last rank, so the vocabulary keeps growing."""
    random = np.random.default_rng(0)
    folder.mkdir()
    for shift, label in enumerate(("ham", "spam")):
        with (folder / f"{label}.mbox").open("w") as mbox:
            for number in range(messages // 2):
                ranks = random.zipf(1.2, words)
                text = [_word(rank) for rank in (ranks + shift * (ranks % 7 == 0)).tolist()]
                mbox.write(
                    f"From {label}@example.com Mon Jan  4 09:00:00 2027\nFrom: {text[0]}{number}@example.com\n"
                    f"Subject: {' '.join(text[:6])}\n\n{' '.join(text[6:])}\n\n"
                )
    return folder


def write_table(path: Path, rows: int, columns: int = 8) -> Path:
    random = np.random.default_rng(0)
    labels = random.integers(3, size=rows)
    values = random.normal(labels[:, None], 2, (rows, columns))
    lines = (
        ",".join(f"{value:.4f}" for value in row) + f",c{label}\n" for row, label in zip(values, labels, strict=True)
    )
    path.write_text("".join(lines))
    return path
