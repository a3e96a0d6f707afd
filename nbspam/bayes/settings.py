"""The choices that a model is trained with and keeps, and the bars at which its verdicts are acted on."""

from typing import NamedTuple

from nbspam.errors import UsageError

# From these probabilities of spam, mail goes to Junk, or is unsure. A good message in Junk is far worse than a spam in
# the inbox, so the first is high. docs/accuracy.md has what each costs.
JUNK_BAR, UNSURE_BAR = 0.99, 0.9

TEXT_METHODS = ("weighted", "multinomial", "mixed", "bernoulli")
METHODS = (*TEXT_METHODS, "gaussian")
SMOOTHINGS = ("laplace", "katz")
UNSEEN = ("ignore", "smooth")

_APPLIES_TO = {
    "alpha": ("multinomial", "mixed", "bernoulli", "gaussian"),
    "prior": ("multinomial", "mixed", "bernoulli", "gaussian"),
    "unseen": ("multinomial", "mixed", "bernoulli"),
    "smoothing": ("multinomial", "mixed"),
    "max_tokens": TEXT_METHODS,
}


class Settings(NamedTuple):
    method: str = "weighted"
    alpha: float = 1.0
    prior: str = "empirical"
    unseen: str = "ignore"
    smoothing: str = "laplace"
    max_tokens: int = 2_000_000
    spam_label: str | None = None

    @property
    def is_calibrated(self) -> bool:
        """Whether messages are weighed against each other, and probabilities can be believed."""
        return self.method == "weighted"

    @property
    def unit(self) -> str:
        """What the method learns from."""
        return "rows" if self.method == "gaussian" else "messages"

    def checked(self) -> "Settings":
        """Refuse what cannot work, and what would be ignored in silence."""
        for name, choices in (("method", METHODS), ("unseen", UNSEEN), ("smoothing", SMOOTHINGS)):
            if getattr(self, name) not in choices:
                raise UsageError(f"--{name} must be one of {', '.join(choices)}.")
        for name, methods in _APPLIES_TO.items():
            if getattr(self, name) != self._field_defaults[name] and self.method not in methods:
                option = name.replace("_", "-")
                raise UsageError(f"--{option} does not apply to the {self.method} method. Add --method {methods[0]}.")
        if not 1e-100 <= self.alpha <= 1e100:
            raise UsageError("--alpha must be above 0, from 1e-100 to 1e100.")
        if self.max_tokens < 1:
            raise UsageError("--max-tokens must be 1 or more.")
        if self.smoothing == "katz" and (self.unseen != "ignore" or self.alpha != 1):
            raise UsageError("--alpha and --unseen smooth belong to Laplace smoothing. Drop them, or --smoothing katz.")
        return self

    def in_use(self) -> dict[str, object]:
        """The settings that bear on this method."""
        return {name: value for name, value in self._asdict().items() if self.method in _APPLIES_TO.get(name, METHODS)}
