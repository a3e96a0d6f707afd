"""A scikit-learn estimator over the code that the commands use. scikit-learn itself is not needed."""

import sys
from collections.abc import Iterable
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbspam.bayes.arrays import Floats, log_softmax
from nbspam.bayes.corpus import Reading, read_corpus
from nbspam.bayes.data import ModelData
from nbspam.bayes.explanation import Explanation
from nbspam.bayes.lexicon import read_user_dict, with_table
from nbspam.bayes.model import Input, TextModel, contents_of
from nbspam.bayes.settings import Settings
from nbspam.bayes.verdict import winner
from nbspam.corrections import learning
from nbspam.corrections.learning import Edit
from nbspam.errors import DataError, NbspamError, UsageError, listed
from nbspam.items import Item
from nbspam.labels import name_classes, resolve, spam_class
from nbspam.mail.message import read_any, read_messages
from nbspam.store import writing
from nbspam.store.files import Path, model_path
from nbspam.store.journal import TRAINING
from nbspam.training import check_classes, with_corrections_of
from nbspam.workers import in_chunks, ordered_map

_DEFAULT = Settings()
# The score of a class that has no message yet, beside the best of the others.
_UNSEEN_CLASS = -100.0
_MANY_CLASSES = 50


class NotFittedError(NbspamError, ValueError, AttributeError):
    """It has the bases that scikit-learn's error of this name has."""


class Classifier:
    """Naive Bayes on texts or mail. The parameters are the options of `nbspam train`."""

    model_: TextModel
    classes_: NDArray[Any]

    def __init__(
        self,
        method: str = _DEFAULT.method,
        alpha: float = _DEFAULT.alpha,
        prior: str = _DEFAULT.prior,
        unseen: str = _DEFAULT.unseen,
        smoothing: str = _DEFAULT.smoothing,
        max_tokens: int = _DEFAULT.max_tokens,
        spam_label: object = None,
        user_dict: Path | None = None,
        jobs: int | None = None,
    ) -> None:
        self.method, self.alpha, self.prior, self.unseen, self.smoothing = method, alpha, prior, unseen, smoothing
        self.max_tokens, self.spam_label, self.user_dict, self.jobs = max_tokens, spam_label, user_dict, jobs

    def fit(self, X: Iterable[Input], y: Iterable[Any]) -> Self:
        settings, (contents, labels) = self._settings(), _paired(X, y)
        classes = np.unique(labels)
        if len(classes) > max(_MANY_CLASSES, 0.9 * len(labels)):
            raise DataError("nearly every message has a label of its own. The messages come first, as in fit(X, y).")
        items = _items(contents, labels, _names(classes))
        corpus = read_corpus(settings, items, Reading(self.jobs, user_dict=read_user_dict(self.user_dict)))
        check_classes(corpus)
        self.model_, self.classes_ = TextModel(corpus.fit()), classes
        return self

    def partial_fit(self, X: Iterable[Input], y: Iterable[Any], classes: Iterable[Any] | None = None) -> Self:
        """Learn more messages. A message that it already has counts once, under its newest label."""
        contents, labels = _paired(X, y)
        known = [*getattr(self, "classes_", ()), *(() if classes is None else classes)]
        all_classes = np.unique(np.concatenate([np.unique(known), labels]) if known else labels)
        names = _names(all_classes)
        edit = Edit(self.model_ if hasattr(self, "model_") else self._untrained(), self.jobs)
        messages, _ = read_messages(_items(contents, labels, names))
        lessons = (learning.Lesson(item, message, item.label) for item, message in messages)
        edit.record([lesson.packed(TRAINING) for lesson in lessons], {}, new_class=True)
        self.model_, self.classes_ = edit.model, all_classes
        return self

    def predict(self, X: Iterable[Input]) -> NDArray[Any]:
        rows = self.predict_log_proba(X).tolist()
        spam = spam_class(list(_names(self.classes_).values()), self.model_.settings.spam_label)
        return self.classes_[[winner(row, spam) for row in rows]]

    def predict_proba(self, X: Iterable[Input]) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Iterable[Input]) -> Floats:
        """By message, and by class in the order of `classes_`."""
        model, chunks = self._fitted(), in_chunks(list(_contents(X)))
        if len(chunks) > 1:
            model.warm()

        def scores(chunk: list[bytes | str]) -> list[list[float]]:
            return [score.totals for score in model.scores(list(map(read_any, chunk)))]

        rows = [row for part in ordered_map(scores, chunks, self.jobs) for row in part]
        totals = np.array(rows).reshape(len(rows), len(model.classes))
        totals = np.hstack([totals, totals.max(axis=1, keepdims=True, initial=-1e300) + _UNSEEN_CLASS])
        columns = [resolve(model.classes, model.settings.spam_label, name) for name in _names(self.classes_).values()]
        return log_softmax(totals[:, [-1 if column is None else column for column in columns]])

    def decision_function(self, X: Iterable[Input]) -> Floats:
        """With two classes the log-odds of the second, and with more the log posteriors."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def score(self, X: Iterable[Input], y: Iterable[Any], sample_weight: Any = None) -> float:
        """The accuracy."""
        contents, labels = _paired(X, y)
        return float(np.average(self.predict(contents) == labels, weights=sample_weight))

    def explain(self, message: Input) -> Explanation:
        return self._fitted().explain(message)

    def save(self, path: Path, *, fresh: bool = False) -> str:
        """Write a model that the commands can open. As with `train`, the corrections of one that is there stay."""
        data = self._fitted().data
        return writing.save(lambda: data if fresh else with_corrections_of(model_path(path), data), path)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := sorted(parameters.keys() - self.get_params().keys()):
            raise ValueError(f"Classifier has no parameter {listed(unknown)}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        changed = (f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name])
        return f"Classifier({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(one_d_array=True, two_d_array=False, string=True)
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    # scikit-learn before 1.6 reads this in place of the tags.
    _estimator_type = "classifier"

    def _settings(self) -> Settings:
        spam = None if self.spam_label is None else _name(self.spam_label)
        alpha, max_tokens = float(self.alpha), int(self.max_tokens)
        settings = Settings(self.method, alpha, self.prior, self.unseen, self.smoothing, max_tokens, spam)
        if settings.checked().unit == "rows":
            raise UsageError("Classifier is for texts and mail. For rows of numbers, use nbspam.train on a table.")
        return settings

    def _untrained(self) -> TextModel:
        data = ModelData(self._settings(), user_dict=read_user_dict(self.user_dict))
        return TextModel(with_table(data) if data.user_dict else data)

    def _fitted(self) -> TextModel:
        if not hasattr(self, "model_"):
            # Whoever catches scikit-learn's error has imported it.
            theirs = sys.modules.get("sklearn.exceptions")
            kind = type("NotFittedError", (NotFittedError, theirs.NotFittedError), {}) if theirs else NotFittedError
            raise kind("this Classifier is not fitted yet. Call fit or partial_fit first.")
        return self.model_


def _contents(messages: Iterable[Input]) -> Iterable[bytes | str]:
    """Iterating a table would give its columns' names, in silence."""
    if getattr(messages, "ndim", 1) != 1:
        raise UsageError("the messages must be one list or column, such as frame['text'], and not a table.")
    return contents_of(messages)


def _paired(messages: Iterable[Input], labels: Iterable[Any]) -> tuple[list[bytes | str], NDArray[Any]]:
    """A string counts each time that it is given, as a table's row does, unless it is a whole mail."""
    contents = [_as_item_content(content) for content in _contents(messages)]
    array = np.asarray(labels if hasattr(labels, "ndim") else list(labels))
    if array.shape != (len(contents),) or not contents:
        raise DataError(
            f"there must be one label for each message: {len(contents):,} messages, labels of shape {array.shape}."
        )
    if any(label is None or label != label for label in set(array.tolist())):
        raise DataError("some labels are missing. Drop those messages, or label them.")
    return contents, array


def _items(contents: list[bytes | str], labels: NDArray[Any], names: dict[Any, str]) -> list[Item]:
    pairs = zip(contents, labels.tolist(), strict=True)
    return [Item(f"message {n}", content, names[label]) for n, (content, label) in enumerate(pairs, 1)]


def _as_item_content(content: bytes | str) -> bytes | str:
    """An item that is a string is never taken for a mail."""
    may_be_mail = isinstance(content, str) and (":" in content[:100] or content.startswith("From "))
    return content.encode(errors="ignore") if may_be_mail and read_any(content).raw_fields else content  # type: ignore[union-attr]


def _name(label: object) -> str:
    """True and False are the classes 1 and 0, of which 1 is spam."""
    if isinstance(label, bool | np.bool_):
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


def _names(classes: NDArray[Any]) -> dict[Any, str]:
    """The model's name for each label."""
    names = name_classes(map(_name, classes.tolist()))
    if len(set(names.values())) < len(classes):
        raise DataError(f"some of the labels {listed(names)} name one class. Spell each class in one way.")
    return {label: names[_name(label)] for label in classes.tolist()}
