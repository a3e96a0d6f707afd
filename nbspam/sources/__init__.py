"""Folders, mailboxes and tables to raw messages."""
