"""Results as Markdown tables, ready for docs/."""

from collections.abc import Iterable


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def numbers(title: str, values: Iterable[float], form: str = ".3f") -> None:
    row(title, *(format(value, form) for value in values))
