"""Teach a model single messages, list what it was taught, and take that back."""
