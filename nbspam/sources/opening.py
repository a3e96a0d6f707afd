"""From what the user typed to a mailbox."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from nbspam.sources.folders import is_url
from nbspam.sources.mailbox import Account, Credentials, Mailbox
from nbspam.sources.maildir import Maildir


def mailbox_name(address: str) -> str:
    """One name for a mailbox, however its address is spelled."""
    return Account.from_url(address).name if is_url(address) else os.path.realpath(address)


@contextmanager
def open_mailbox(address: str, credentials: Credentials) -> Iterator[Mailbox]:
    mailbox: Mailbox
    if is_url(address):
        from nbspam.sources.imap import Imap

        mailbox = Imap(Account.from_url(address), credentials)
    else:
        mailbox = Maildir(address)
    with closing(mailbox):
        yield mailbox
