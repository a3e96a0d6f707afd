"""All the mail of an account, labelled by the roles of its folders, for `train` and `eval`."""

import os
from collections.abc import Iterator, Mapping

from nbspam.errors import MissingError
from nbspam.sources.item import Item, Skipped
from nbspam.sources.mailboxes.account import Credentials
from nbspam.sources.mailboxes.interface import Flag, Folder, Mailbox, Stat, find_folder, with_junk
from nbspam.sources.mailboxes.maildir import Maildir
from nbspam.sources.mailboxes.opening import mailbox_name, open_mailbox
from nbspam.sources.paths import Labelling, skipped_folder
from nbspam.sources.roles import Role


def read_account(
    url: str, credentials: Credentials, labelling: Labelling, junk_folders: Mapping[str, str]
) -> Iterator[Item | Skipped]:
    with open_mailbox(url, credentials) as mailbox:
        junk = junk_folders.get(mailbox_name(url))
        folders = sorted(with_junk(mailbox.folders(), junk), key=lambda folder: folder.role is Role.ALL)
        has_views = folders[-1].role is Role.ALL
        elsewhere: set[Stat] = set()
        for folder in folders:
            if mailbox.status(folder) is None or (keys := mailbox.keys(folder)) is None:
                yield Skipped(folder.name, "unreadable", MissingError(f"the server cannot open {folder.name}."))
                continue
            stats = mailbox.stats(folder, keys) if has_views else {}
            if folder.role is Role.ALL:
                # Of All Mail only the archived mail is new. The rest may be junk, trash or drafts.
                drafts = mailbox.flagged(folder, keys, Flag.DRAFT)
                keys = {key for key, stat in stats.items() if stat not in elsewhere} - drafts
            elsewhere.update(stats.values())
            yield from _labelled(mailbox, folder, keys, labelling.label_for(folder.role))


def named_junk(path: str, junk_folders: Mapping[str, str]) -> list[str]:
    """The path of a Maildir's junk folder, if `sort` was given its name."""
    name = junk_folders.get(mailbox_name(path))
    folder = find_folder(Maildir(path).folders(), name) if name else None
    return [os.path.realpath(folder.location)] if folder else []


def _labelled(mailbox: Mailbox, folder: Folder, keys: set[str], label: str | None) -> Iterator[Item | Skipped]:
    if label is not None:
        for _, item in mailbox.read(folder, keys):
            yield item._replace(label=label, is_sent=folder.role is Role.SENT) if isinstance(item, Item) else item
    elif keys:
        yield skipped_folder(folder.name, folder.role, len(keys))
