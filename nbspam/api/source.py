"""The options that say where labelled messages lie."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from nbspam.api.loading import Path
from nbspam.errors import UsageError
from nbspam.sources.corpus import read_corpus
from nbspam.sources.folders import is_url
from nbspam.sources.item import Item, Skipped
from nbspam.sources.mailboxes.account import Credentials


class Source(NamedTuple):
    corpora: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    lines: bool = False
    label_column: str | None = None
    text_column: str | None = None
    password_command: str | None = None
    oauth: bool = False
    junk_folders: Mapping[str, str] | None = None

    def items(self, spam_label: str | None = None) -> Iterable[Item | Skipped]:
        if not (self.corpora or self.spam or self.ham):
            raise UsageError("name a corpus, or mail with --spam and --ham.")
        labelled = [(spam_label or "spam", path) for path in _paths(self.spam)] + [("ham", p) for p in _paths(self.ham)]
        return read_corpus(
            _paths(self.corpora),
            labelled,
            lines=self.lines,
            label_column=self.label_column,
            text_column=self.text_column,
            spam_label=spam_label,
            credentials=Credentials(self.password_command, self.oauth),
            junk_folders=self.junk_folders,
        )

    def tables(self) -> list[str]:
        if self.spam or self.ham or self.lines or self.text_column:
            raise UsageError("--spam, --ham, --lines and --text-column do not apply to the Gaussian method.")
        if any(map(is_url, _paths(self.corpora))):
            raise UsageError("the Gaussian method reads tables, not an IMAP account.")
        if folders := list(filter(os.path.isdir, _paths(self.corpora))):
            raise UsageError(f"{folders[0]} is a folder, and the Gaussian method reads tables.")
        return _paths(self.corpora)


class Given(NamedTuple):
    """Messages that are already at hand, with their labels."""

    labelled: Iterable[Item | Skipped]
    label_column: None = None

    def items(self, spam_label: str | None = None) -> Iterable[Item | Skipped]:
        return self.labelled

    def tables(self) -> list[str]:
        raise UsageError("the Gaussian method reads tables, not texts.")


def _paths(paths: Sequence[Path]) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if strays := [type(path).__name__ for path in listed if not isinstance(path, str | os.PathLike)]:
        raise UsageError(f"a corpus is a path, and this is a {strays[0]}. For texts in memory, use nbspam.Classifier.")
    return [os.fspath(path) for path in listed]
