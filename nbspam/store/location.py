"""Where the model lies. Asking imports no reader of models."""

import os

from nbspam.errors import UsageError


def model_path(path: str | os.PathLike[str] | None = None) -> str:
    """The path given, else $NBSPAM_MODEL, else the model in the XDG data folder."""
    if path is not None and not os.fspath(path):
        raise UsageError("the model's path is empty.")
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    folder = os.environ.get("XDG_DATA_HOME", "")
    return os.path.join(
        folder if os.path.isabs(folder) else os.path.expanduser("~/.local/share"), "nbspam", "model.npz"
    )


def is_vacant(path: str) -> bool:
    """Whether there is no model yet. An empty file, as mktemp or touch leaves, counts as none."""
    return not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path))
