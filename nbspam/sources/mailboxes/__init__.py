"""A Maildir or an IMAP account, behind one interface."""
