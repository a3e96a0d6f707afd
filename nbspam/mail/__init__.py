"""Bytes → message → tokens."""
