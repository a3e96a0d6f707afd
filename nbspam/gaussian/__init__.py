"""Naive Bayes on rows of numbers and words, which have no tokens."""
