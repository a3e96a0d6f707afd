"""Accuracy and speed beside the peers. `make bench` runs them, and docs/ holds the results."""
