"""The peers that are built from scikit-learn. As a script: {mail,rows} TRAIN TEST, which trains and classifies."""

import email
import email.header
import sys
from pathlib import Path


def _decoded(data: bytes, charset: str | None) -> str:
    try:
        return data.decode("gb18030" if charset == "gb2312" else charset or "utf-8", "replace")
    except (LookupError, ValueError):
        return data.decode("latin-1")


def mail_text(raw: bytes) -> str:
    message = email.message_from_bytes(raw)
    try:
        words = email.header.decode_header(message.get("subject", ""))
    except email.errors.HeaderParseError:
        words = []
    subject = "".join(word if isinstance(word, str) else _decoded(word, charset) for word, charset in words)
    texts = (part for part in message.walk() if part.get_content_maintype() == "text")
    return "\n".join(
        [subject, *(_decoded(part.get_payload(decode=True), part.get_content_charset()) for part in texts)]
    )


def _mail(train: str, test: str) -> list[str]:
    import jieba
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    known, unknown = (sorted(Path(folder).glob("*/*")) for folder in (train, test))
    words = CountVectorizer(tokenizer=lambda text: list(filter(str.strip, jieba.cut(text))), token_pattern=None)
    model = make_pipeline(words, MultinomialNB())
    model.fit([mail_text(path.read_bytes()) for path in known], [path.parent.name for path in known])
    return model.predict([mail_text(path.read_bytes()) for path in unknown])


def _rows(train: str, test: str) -> list[str]:
    import numpy as np
    from sklearn.naive_bayes import GaussianNB

    known, unknown = (np.loadtxt(path, str, delimiter=",") for path in (train, test))
    return GaussianNB().fit(known[:, :-1].astype(float), known[:, -1]).predict(unknown[:, :-1].astype(float))


if __name__ == "__main__":
    print("\n".join({"mail": _mail, "rows": _rows}[sys.argv[1]](*sys.argv[2:])))
