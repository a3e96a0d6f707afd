"""Counts, look-up, the score and the verdict. One message is classified without numpy."""
