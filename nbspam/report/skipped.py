"""What a summary says about the messages that were left out."""

from collections.abc import Iterable, Iterator

from nbspam.sources.item import DRAFTS_FOLDER, JUNK_FOLDER, Skipped


def skipped_lines(skipped: Iterable[Skipped]) -> Iterator[str]:
    """One line for each reason. It names every folder, but only the first single message."""
    by_reason: dict[str, list[Skipped]] = {}
    for skip in skipped:
        by_reason.setdefault(skip.reason, []).append(skip)
    for reason, skips in by_reason.items():
        start = f"Skipped {sum(skip.messages for skip in skips):,} ({reason})"
        if reason in (JUNK_FOLDER, DRAFTS_FOLDER):
            yield f"{start}: " + ", ".join(f"{skip.messages:,} in {skip.source}" for skip in skips)
        else:
            yield f"{start}{', the first' if len(skips) > 1 else ''}: {skips[0].error or skips[0].source}"
