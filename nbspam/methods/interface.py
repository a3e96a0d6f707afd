"""What `train`, `eval` and `load` ask of a method."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from nbspam.model.classifier import Model
from nbspam.model.settings import Settings
from nbspam.sources.item import Item, Skipped

if TYPE_CHECKING:
    from nbspam.model.arrays import Floats, Ints, Keys

Progress = Callable[[int], None]
"""Told how many more messages have been read."""


class Source(Protocol):
    """Where labelled examples lie."""

    @property
    def label_column(self) -> str | None: ...

    def items(self, spam_label: str | None) -> Iterable[Item | Skipped]: ...

    def tables(self) -> list[str]: ...


class Reading(NamedTuple):
    """How to read a source."""

    jobs: int | None = None
    progress: Progress | None = None
    user_dict: str = ""
    like: Model | None = None
    """A model whose dictionary or columns to use."""
    to_score: bool = False
    """Whether the examples will be scored as well as counted."""
    unconfirmed: Collection[int] = ()
    """The identities of mail that nbspam filed as spam while in doubt, and that nobody has confirmed."""


class Suspect(NamedTuple):
    """A message that is probably not what its folder says."""

    source: str
    label: str
    likely: str
    sender: str
    subject: str


class Fitted(NamedTuple):
    knowledge: Any
    """What the store writes, and `Method.model` takes."""
    tokens: int = 0
    corrections: int = 0
    misfiled: Sequence[Suspect] = ()
    overruled: Sequence[Suspect] = ()
    giveaways: Sequence[str] = ()


class Examples(Protocol):
    """Labelled messages or rows, read for one method."""

    classes: list[str]
    labels: "Ints"  # (examples,)
    digests: "Keys"  # (examples,)
    sources: Sequence[str]
    skipped: list[Skipped]

    def fit(self, replaced: Any = None) -> Fitted:
        """Train on them all, and carry over what must outlive the knowledge that this replaces."""

    def held_out_scores(self, train: "Ints", test: "Ints") -> "Floats":
        """The scores of some, by example and class, from a model of some others."""

    def scores_by(self, model: Any, test: "Ints") -> "Floats": ...

    def known_to(self, model: Model) -> "Ints":
        """Those that a model was trained on."""

    def suspects(self, positions: "Ints", likely: Sequence[str]) -> list[Suspect]: ...

    def giveaways(self) -> list[str]:
        """The marks that training sets aside."""


class Method(Protocol):
    settings: Settings
    unit: str
    """What its examples are called."""
    is_calibrated: bool
    """Whether its probabilities can be believed."""
    one_class_advice: str

    def read(self, source: Source, reading: Reading) -> Examples: ...

    def model(self, knowledge: Any, base: Any = None) -> Model: ...
