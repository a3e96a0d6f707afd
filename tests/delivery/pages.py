"""The recipes that the docs print."""

import re
from pathlib import Path

_PAGES = [Path(__file__).parents[2] / "docs" / name for name in ("mail-systems.md", "server.md")]


def block(title, paths=None):
    """The fenced block that has this comment for a title, with nothing changed but the given paths."""
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```$", "".join(page.read_text(encoding="utf-8") for page in _PAGES))
    (text,) = [text for text in blocks if f"# {title}" in text.splitlines()]
    return re.sub("|".join(map(re.escape, paths)), lambda found: str(paths[found[0]]), text) if paths else text
