"""Keeps the history beside the running gateway."""
