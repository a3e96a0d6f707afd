"""What to file, and what to learn from a mailbox's changes.

A run first notes in the state what has changed and what work that calls for, and then does the work, striking out each
piece after it is done. Every piece can be done twice without harm, so a run may be killed at any point.
"""
