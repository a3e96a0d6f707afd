"""Labelled messages → counts → weights, in numpy."""
