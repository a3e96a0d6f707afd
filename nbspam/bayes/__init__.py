"""Counts, training, calibration, the score and its explanation. One message is classified without numpy."""
