"""Where the model lies, and how a file is replaced: by one writer at a time, whole, and as private as before."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from nbspam import system
from nbspam.errors import UsageError, WriteError

Path = str | os.PathLike[str]
_PRIVATE = 0o600
_ACCESS_LIST = "system.posix_acl_access"


def model_path(path: Path | None = None) -> str:
    """The path given, else $NBSPAM_MODEL, else the model in the user's data folder."""
    if path is not None and not os.fspath(path):
        raise UsageError("the model's path is empty.")
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    if system.WINDOWS:
        from platformdirs import user_data_dir

        return os.path.join(user_data_dir("nbspam", appauthor=False), "model.npz")
    if not os.path.isabs(folder := os.environ.get("XDG_DATA_HOME", "")):
        folder = os.path.expanduser("~/.local/share")
    return os.path.join(folder, "nbspam", "model.npz")


def is_vacant(path: str) -> bool:
    """Whether there is no model yet. An empty file, as mktemp or touch leaves, counts as none."""
    return not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path))


@contextmanager
def replacing(path: str, *, like: str | None = None) -> Iterator[BinaryIO]:
    """Wait for other writers, then yield a draft that takes the place of `path` if anything is written to it.

    The draft has a fixed name, so the next writer reuses that of a killed one. On Unix it is itself the lock, and gets
    the mode and owner of `like`, which is `path` unless given.
    """
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft_path = os.path.join(folder, f".{name}.draft")
    with _explained(path):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with system.replacing(target, draft_path) if system.WINDOWS else _replacing(target, draft_path, like) as draft:
            yield draft


@contextmanager
def _replacing(target: str, draft_path: str, like: str | None) -> Iterator[BinaryIO]:
    descriptor, replaced = _lock(draft_path, like or target), False
    try:
        with open(descriptor, "wb", closefd=False) as draft:
            draft.truncate()
            mode = _copy_access(like or target, descriptor)
            yield draft
            if draft.tell():
                draft.flush()
                os.fsync(descriptor)
                _set_mode(descriptor, mode)
                os.replace(draft_path, target)
                replaced = True
                # The new file is in place, so nothing from here on may be reported as a failure to write it.
                with suppress(OSError):
                    _sync_folder(os.path.dirname(target))
    finally:
        if not replaced:
            os.unlink(draft_path)
        os.close(descriptor)


def backup_path(path: str) -> str:
    return os.path.realpath(path) + ".bak"


def back_up(path: str, copy: str) -> None:
    import shutil

    with replacing(copy, like=path) as backup, open(path, "rb") as current:
        shutil.copyfileobj(current, backup, 2**20)


def take_lock(descriptor: int, *, wait: bool) -> bool:
    """Whether the lock was free or has become so. It lasts until the file is closed, however the process ends."""
    if system.WINDOWS:
        from filelock import lock_descriptor

        return lock_descriptor(descriptor, blocking=wait)
    import fcntl

    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return True
    return False


def _lock(draft_path: str, target: str) -> int:
    while True:
        descriptor = os.open(draft_path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, _PRIVATE)
        take_lock(descriptor, wait=True)
        held = os.fstat(descriptor)
        with suppress(FileNotFoundError):
            # While this process waited, the writer before it may have renamed or removed the draft.
            if os.path.samestat(held, os.lstat(draft_path)):
                if held.st_uid == os.geteuid() or held.st_uid == _owner(target):
                    return descriptor
                # Someone else's file, as a shared folder may hold, must not receive private words.
                os.unlink(draft_path)
        os.close(descriptor)


def _owner(path: str) -> int | None:
    return os.stat(path).st_uid if os.path.exists(path) else None


def _copy_access(path: str, descriptor: int) -> int:
    """Returns the final mode. Until then the owner may write, so that the draft of a killed writer can be reused."""
    if not os.path.exists(path):
        _set_mode(descriptor, _PRIVATE)
        return _PRIVATE
    old, new = os.stat(path), os.fstat(descriptor)
    mode = stat.S_IMODE(old.st_mode)
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            # Only root may give a file away. Another member of a shared model's group keeps at least the group.
            os.fchown(descriptor, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        except PermissionError:
            # The writer is not in the old group, and the writer's own group must not inherit its access.
            mode &= ~stat.S_IRWXG
    # Where there is an access list, the mode's group bits are its mask, and without the list would open the file up.
    with suppress(OSError, AttributeError):
        os.removexattr(descriptor, _ACCESS_LIST)
    with suppress(OSError, AttributeError):
        os.setxattr(descriptor, _ACCESS_LIST, os.getxattr(path, _ACCESS_LIST))
    _set_mode(descriptor, mode | _PRIVATE)
    return mode


def _set_mode(descriptor: int, mode: int) -> None:
    # A draft that another member of the group left behind already has its mode, and only they could change it.
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != mode:
        os.fchmod(descriptor, mode)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from error
        raise WriteError(f"cannot write {path}: {error.strerror or error}.") from error
